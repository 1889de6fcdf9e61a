"""A job under a file that is outdated, is another deployment's, or names a field otherwise."""

import json

import pytest

from hitparade.core.clock import SECOND
from hitparade.core.errors import InputError
from hitparade.lake.definitions import claim_generation
from hitparade.lake.seals import Seal, counting, record_seal
from hitparade.schemas.marks import Mark
from hitparade.streaming.live import LiveBoards
from support.site import NOON, iso, sale

ALL_TIME = "windows: {all: {all_time: true}}\n"
OLD = ALL_TIME + "fields: {amount: integer}\ncharts: {sales: {sum: amount}}"
NEW = ALL_TIME + "fields: {amount: integer}\ncharts: {orders: {sum: 1}}"
PLANS = (
    ALL_TIME + "fields: {tier: label, amount: integer}\ncharts: {sales: {sum: amount, where: tier = 'pro'}}"
)


def refusal(site, *words):
    status, _, error = site.attempt(*words)
    assert status == 2, error
    return error


def test_a_superseded_file_is_refused_until_it_is_chosen(site, spark):
    site.define(OLD)
    site.load([sale(1, "a", 3)])
    site.run("rebuild", "--as-of", iso(NOON))
    standby = site.lake
    site.define(NEW)
    site.hourly(NOON)

    site.define(OLD)
    events = site.file([sale(2, "a", 1)])
    for words in (["stream", "--once"], ["batch", "hourly"], ["rebuild"], ["load", events], ["send", events]):
        assert "--redefine" in refusal(site, *words)
    with pytest.raises(InputError, match="as it was before"):
        LiveBoards(spark, standby)
    assert "as it was before" in site.attempt("status", "--check").err
    assert site.published() == {("orders", "all"): [("a", 1)]}

    site.run("rebuild", "--redefine", "--as-of", iso(NOON))
    assert site.published() == {("sales", "all"): [("a", 3)]}


def test_another_deployment_of_the_same_name_adds_no_event(site):
    site.define(OLD)
    site.load([sale(1, "a", 3)])
    events = site.file([sale(2, "song", 1, seconds=200)])
    for other in (
        "fields: {seconds: integer}\ncharts: {plays: {sum: seconds}}",
        "fields: {seconds: integer}\ncharts: {sales: {sum: 1}}",
        "charts: {plays: {sum: 1}}",
        "fields: {amount: integer}\ncolumns: {item_id: track}\ncharts: {plays: {sum: 1}}",
    ):
        site.define(ALL_TIME + other)
        for words in (["load", events], ["send", events], ["stream", "--once"], ["batch", "hourly"]):
            assert "belongs to another deployment" in refusal(site, *words)
    site.define(OLD)
    assert len(site.rows("events")) == 1


def test_a_renamed_field_keeps_its_history(site):
    site.define(PLANS)
    site.load([sale(1, "a", 9, tier="Pro"), sale(2, "b", 4)])
    site.run("catalog", "load", site.file("item_id,tier\nb,pro\n"))

    renamed = PLANS.replace("tier", "plan")
    site.define(renamed)
    assert "`columns: {plan: tier}`" in refusal(site, "batch", "hourly")

    site.define(renamed + "\ncolumns: {plan: tier}")
    site.load([sale(3, "a", 1, tier="pro")])
    # The log remembers, so the key can go once the producers have followed.
    site.define(
        renamed.replace("amount: integer", "paid: decimal").replace("sum: amount", "sum: paid")
        + "\ncolumns: {paid: amount}"
    )
    site.hourly(NOON)
    assert site.scores() == {"a": 10, "b": 4}


def test_status_fails_while_a_charted_field_has_no_values(site):
    def problems():
        return json.loads(site.run("status", "--format", "json").out)["problems"]

    site.define(PLANS)
    site.load(
        [sale(n, "a", 1, tier="pro", type="sale") for n in range(3)]
        + [sale(3, "a", None, tier="pro", type="view")]
    )
    site.load([sale(4, "a", None, tier="pro", type="view")])
    assert problems() == []
    site.define(PLANS + "\ncolumns: {amount: amuont}")
    site.send(
        [
            {
                "event_id": 5,
                "item_id": "a",
                "total": 1,
                "amuont": None,
                "tier": "pro",
                "type": "sale",
                "ts": NOON,
            }
        ]
    )
    site.run("stream", "--once")
    (problem,) = problems()
    assert problem.startswith("no event has had amount since")
    assert "'amuont' is its column, then run `hitparade reread --from" in problem


def test_a_file_that_sealed_events_rule_out_supersedes_nothing(site):
    site.define(OLD)
    claim_generation(site.lake)
    record_seal(
        site.lake, Seal(Mark(NOON * SECOND, 1, 0), 0, {"sales": counting(site.deployment.charts["sales"])})
    )
    before = site.rows("definitions")
    site.define(OLD.replace("sum: amount", "sum: 2 * amount"))
    assert "Change it back" in refusal(site, "rebuild")
    assert site.rows("definitions") == before
