"""A reconciliation names a cause only where that accounts for the difference."""

from datetime import UTC, datetime

import pytest
from pyspark.sql import functions as F

from hitparade.batch import hourly
from hitparade.batch.live_doubts import find_doubts
from hitparade.core.clock import SECOND
from hitparade.lake.revisions import read_log
from hitparade.ranking.standings import advance
from hitparade.schemas.marks import Mark, Revision
from support.site import NOON, sale
from support.ticks import ticking

PLAIN = """
fields: {amount: integer}
windows: {all: {all_time: true}}
charts: {sales: {sum: amount}}
"""

CAPPED = """
fields: {amount: integer}
windows: {all: {all_time: true}}
charts: {sales: {sum: amount, limits: [{per: [user_id], every: 1h}]}}
"""


@pytest.mark.release
def test_a_limit_explains_only_what_a_late_event_can_have_moved(site, spark):
    site.define(CAPPED)
    site.load([sale(1, "a", 3, user_id="u"), sale(2, "c", 1, user_id="v"), sale(3, "c", 50, user_id="v")])
    with ticking(site, spark) as (_, tick):
        tick(NOON)
        site.load([sale(4, "b", 7, NOON - 120, user_id="u")])
        tick(NOON)
    assert site.scores() == {"a": 3, "c": 1}
    site.hourly(NOON)
    assert (site.scores(), site.reconciled("live_cause")) == ({"b": 7, "c": 1}, ("limits",))
    assert "no known reason" not in site.attempt("status", "--check").err

    site.load([sale(5, "c", 50, NOON - 30, user_id="v"), sale(5, "c", 50, NOON - 30, user_id="v")])
    with ticking(site, spark) as (_, tick):
        tick(NOON + 60)
    site.redis.hset(f"{site.name}:board:{{sales:all}}", "top", '[[1,"b","7"],[2,"c","2"]]')
    site.hourly(NOON + 60)
    assert site.reconciled("live_cause") == ("unexplained",)
    assert "live boards wrong for no known reason" in site.attempt("status", "--check").err


@pytest.mark.slow
def test_an_audit_tells_a_missed_copy_from_other_drift_of_the_same_item(site, monkeypatch):
    def load(hours, *events):
        with monkeypatch.context() as patch:
            patch.setattr("hitparade.ingest.deliveries.now", lambda: (NOON + hours * 3600) * SECOND)
            site.load(events)

    def with_error(rows, lake):
        terms = [name for name in rows.columns if name.startswith("_term_")]
        return write(rows.withColumns({name: F.col(name) * 2 for name in terms}), lake)

    site.define(PLAIN + "stream: {dedupe_events: 1}")
    write = hourly.write_standings
    load(0, sale("x", "a", 1, NOON - 9000))
    load(2, sale("y", "a", 1), sale("z", "a", 1))
    with monkeypatch.context() as patch:
        patch.setattr(hourly, "write_standings", with_error)
        site.hourly(NOON)
    load(4, sale("x", "a", 1, NOON - 90_000))

    said = site.nightly(NOON + 60, "--only", "audit").err
    assert site.scores() == {"a": 3}
    assert site.reconciled("drift_cause", "counted", "displaced") == ("duplicates, unexplained", 1, 1)
    assert "Received 1: 1 counted, 0 duplicate" in said
    assert "totals that were wrong for no known reason" in site.attempt("status", "--check").err


def test_only_copies_that_were_forgotten_or_out_of_order_are_in_doubt(site, spark):
    def delivery(position, name, age=0):
        ts, arrival = (datetime.fromtimestamp(NOON + s, UTC) for s in (-60 - age, position * 3600))
        origin = {"arrived_at": arrival, "log_source": "s", "log_offset": 0, "log_position": position}
        return {"event_id": name, "item_id": name, "amount": 1, "ts": ts, **origin}

    site.define(PLAIN + "stream: {dedupe_events: 5}")
    lake = site.lake
    mark = Mark(NOON * SECOND, 3, 0)
    for rows in (
        [delivery(1, "forgotten")],
        [delivery(2, "remembered"), delivery(2, "displaced")],
        [delivery(3, "forgotten"), delivery(3, "remembered"), delivery(3, "displaced", age=1)],
    ):
        lake.add_rows("events", [row | {"log_sequence": number} for number, row in enumerate(rows)])
    events = read_log(spark, lake, Revision())
    items = ["forgotten", "remembered", "displaced"]
    step = advance(None, events, mark, lake.deployment, remembered_from=0, sealed=None)
    doubts = find_doubts(events, step.standings, step.found, None, items, lake)
    step.release()
    assert {(d.cause, d.item_id) for d in doubts} == {
        ("duplicates", "forgotten"),
        ("duplicates", "displaced"),
    }
