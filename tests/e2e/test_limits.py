"""Limits, means and corrections in both layers, held to a twin on plain collections."""

import json

import pytest

from support import guarded
from support.site import NOON, iso, sale
from support.ticks import ticking

pytestmark = pytest.mark.release

SUMMED = ("stars", "sales")
PINNED = "[{chart: stars}, {chart: sales}, {chart: sales, shelf: top}]"
MODES = {
    "hot": f"stream: {{max_keys: 1, pinned: {PINNED}}}",
    "whole, with a sketch": "    sketch: true",
}


def totals(site):
    found = {}
    for row in site.rows("totals"):
        assert row["chart"] == "sales"
        found[row["item_id"]] = found.get(row["item_id"], 0) + row["total"]
    return sorted(found.items(), key=lambda entry: (-entry[1], entry[0]))[:4]


def test_batch_runs_follow_late_events_voids_and_the_catalog_and_leave_the_audit_nothing(site):
    def check(as_of):
        expected = guarded.boards(delivered, as_of, **state)
        assert site.published() == expected
        return expected

    site.define(guarded.WITH_MAX)
    (first, delivered), (second, late), (third, last) = guarded.rounds(1, 3)
    state = {}
    site.load(delivered)
    site.nightly(first, "--only", "audit")
    check(first)

    site.load(late)
    delivered = delivered + late
    site.hourly(second)
    check(second)

    site.load(last)
    delivered += last
    state = {"voided": {"u", "e1", "e2"}, "shelves": {"a": "low", "b": "top"}, "hidden": {"c"}}
    site.run("catalog", "load", site.file("item_id,shelf\na,Low\nb,top\n"))
    site.run("moderate", "void", "--user", "u", "--why", "a farm")
    site.run("moderate", "void", "--event", "e1", "e2", "--why", "a test order")
    site.run("moderate", "hide", "c", "--why", "a recall")
    site.hourly(third)
    check(third)
    assert False in {row["is_over"] for row in site.rows("limited")}
    assert totals(site) == guarded.boards(delivered, third, **state | {"hidden": ()})["sales", "all", "all"]

    state |= {"voided": {"e1", "e2"}, "shelves": {"a": "top", "b": "top"}}
    site.run("catalog", "load", site.file("item_id,shelf\na,top\n"))
    site.run("moderate", "unvoid", "--user", "u", "--why", "an appeal")
    site.nightly(third + 1, "--only", "audit")
    assert ("sales", "all", "low") not in check(third + 1)
    assert site.reconciled("drifted_totals", "drift_cause") == (0, None)


@pytest.mark.parametrize("mode", MODES)
def test_ticks_judge_by_arrival_across_the_boundary_until_a_batch_run_settles_it(site, spark, mode):
    site.define(guarded.SUMMED + MODES[mode])
    rounds = guarded.rounds(2, 4)
    ticks = []
    hidden = ()
    as_of, settled = next(rounds)
    site.load(settled)
    site.hourly(as_of)
    with ticking(site, spark) as (_, tick):
        tick(as_of)
        for number, (as_of, arrived) in enumerate(rounds):
            if number == 1:
                hidden = {site.published()["sales", "all", "all"][0][0]}
                site.run("moderate", "hide", *hidden, "--why", "a recall")
            elif number == 2:
                site.hourly(as_of - 3000)
                assert "unexplained" not in site.reconciled("live_cause")
                site.run("moderate", "restore", *hidden, "--why", "mended")
                settled = [*settled, *ticks[0], *ticks[1]]
                ticks = []
                hidden = ()
            ticks.append(arrived)
            tick(as_of, arrived)
            assert site.published() == guarded.boards(settled, as_of, ticks, charts=SUMMED, hidden=hidden)


def test_retention_seals_whole_periods_and_explain_says_what_was_left_out(site):
    site.define(
        "fields: {amount: integer}\nwindows: {all: {all_time: true}}\nretention: {events: 24h}\ngates: off\n"
        "charts: {sales: {sum: amount, limits: [{per: [user_id], every: 24h}]}}"
    )
    days_ago = [2.2, 2.1, 1.1, 0.9, 0.1]  # the third and fourth share a day, which the horizon would cut
    site.load(
        [sale(n, "a", 10**n, NOON - int(d * 86400), user_id="u") for n, d in enumerate(days_ago)]
        + [sale("void", "a", 7)]
    )
    site.run("moderate", "void", "--event", "void", "--why", "fraud")
    site.nightly(NOON)
    assert (site.scores(), len(site.rows("events"))) == ({"a": 10101}, 4)
    explained = json.loads(
        site.run("explain", "sales", "all", "a", "--as-of", iso(NOON - 1), "--format", "json").out
    )
    verdicts = {name: group["count"] for name, group in explained["events"].items()}
    assert (explained["score"], verdicts) == (10101, {"counted": 2, "voided": 1, "limit": 1})
