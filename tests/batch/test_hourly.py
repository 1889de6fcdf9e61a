import pytest

from hitparade.batch import hourly
from hitparade.lake.counters import counter_values
from hitparade.lake.read_only import ReadOnlyLake
from support.site import NOON, SHOP, iso, sale

MIDNIGHT = NOON + 12 * 3600
COUNTERS = """
fields: {amount: integer}
windows: {all: {all_time: true}}
charts: {sales: {sum: amount, every_item: true}}
"""


def test_snapshots_carry_the_previous_rank_and_close_a_day(site):
    site.define(SHOP.replace("hour: {rolling: 1h, step: 5m}", "day: {calendar: day}"))
    site.load([sale(1, "a", 2), sale(2, "b", 1), sale(3, "b", 5, NOON + 60), sale(4, "c", 1, NOON + 60)])
    site.hourly(NOON)
    site.hourly(MIDNIGHT)
    columns = ("item_id", "score", "previous_rank", "is_final")
    assert site.snapshot(NOON, *columns, window="day") == [("a", 2, None, False), ("b", 1, None, False)]
    assert site.snapshot(MIDNIGHT, *columns, window="day") == [
        ("b", 6, 2, True),
        ("a", 2, 1, True),
        ("c", 1, None, True),
    ]
    assert site.snapshot(MIDNIGHT, "period_start", window="day")[0][0].timestamp() == MIDNIGHT - 86400
    assert site.snapshot(MIDNIGHT, "period_start", "is_final", "log_position")[0] == (None, False, 1)


@pytest.mark.slow
def test_a_rerun_replaces_its_snapshot_and_a_backfill_leaves_redis_alone(site):
    site.define(SHOP + "batch: {snapshot_top: 2}")
    site.load([sale(1, "a", 1, NOON - 7200), sale(2, "b", 2), sale(4, "c", "0.5")])
    site.hourly(NOON)
    site.load([sale(3, "a", 5)])
    site.hourly(NOON)
    assert site.snapshot(NOON, "item_id", "score") == [("a", 6), ("b", 2)]
    before = site.top("sales", "all")
    assert len(before["top"]) == 3
    assert "backfill" in site.hourly(NOON - 3600).err
    assert site.snapshot(NOON - 3600, "item_id", "score") == [("a", 1)]
    assert site.top("sales", "all") == before
    assert (before["layer"], before["as_of"]) == ("exact", NOON)


@pytest.mark.slow
def test_a_run_that_dies_before_its_record_changes_nothing(site, monkeypatch):
    site.load([sale(1, "a", 1)])
    site.hourly(NOON)
    site.load([sale(2, "a", 2), sale(2, "a", 2), sale(1, "a", 1)])
    with monkeypatch.context() as patch:
        patch.setattr(hourly, "record_run", lambda *_: 1 / 0)
        assert site.attempt("batch", "hourly", "--as-of", iso(NOON + 60)).status == 1
    assert site.scores() == {"a": 1}
    site.hourly(NOON + 120)
    assert site.scores() == {"a": 3}
    assert [row["reason"] for row in site.rows("exclusions")] == ["duplicate"] * 2


def test_a_copy_that_arrives_long_after_is_found_by_its_date(site, monkeypatch):
    site.define(SHOP + "stream: {dedupe_events: 1}")
    for hours_ago, events in [(5, [sale("x", "a", 1)]), (3, [sale("y", "b", 1), sale("z", "b", 0)])]:
        with monkeypatch.context() as patch:
            patch.setattr(
                "hitparade.ingest.deliveries.now", lambda h=hours_ago: (MIDNIGHT - h * 3600) * 10**6
            )
            site.load(events)
    site.hourly(NOON)
    site.load([sale("x", "a", 7, NOON + 3000)])
    site.hourly(MIDNIGHT)
    assert site.scores() == {"a": 1, "b": 1}


@pytest.mark.slow
def test_a_retry_with_another_ts_counts_once_until_more_events_than_the_setting_came_between(
    site, monkeypatch
):
    def load(hours, *events):
        with monkeypatch.context() as patch:
            patch.setattr("hitparade.ingest.deliveries.now", lambda: (NOON + hours * 3600) * 10**6)
            site.load([sale(name, item, amount, NOON + hours * 3600 - 60) for name, item, amount in events])

    def from_lake():
        lake = ReadOnlyLake(site.home.tables(site.name), site.deployment)
        return {item: counter_values(lake, [item], MIDNIGHT * 10**6)[item] for item in expected}

    site.define(COUNTERS + "stream: {dedupe_events: 4}")
    load(0, ("old", "forgotten", 1))
    load(2, ("new", "remembered", 10), ("e1", "other", 100))
    load(4, *((f"e{number}", "other", 100) for number in (2, 3, 4)))
    site.hourly(NOON + 4 * 3600)
    load(8, ("old", "forgotten", 1), ("new", "remembered", 10))
    site.load([sale("e1", "earlier", 5, NOON - 9 * 3600)])
    expected = {"forgotten": 2, "remembered": 10, "other": 300, "earlier": 5}
    assert from_lake() == expected
    site.hourly(MIDNIGHT)
    assert site.scores() == expected


def test_a_changed_definition_is_recomputed_and_its_old_boards_go(site):
    site.load([sale(1, "a", 4), sale(2, "b", 0)])
    site.hourly(NOON)
    site.define(SHOP.replace("sales: {sum: amount, by: [shop]", "ratio: {sum: 12 / amount"))
    site.hourly(NOON)
    assert site.published() == {("ratio", "all"): [("a", 3)], ("ratio", "hour"): [("a", 3)]}
    assert site.redis.keys(f"{site.name}:board:{{sales*") == []
    (failure,) = site.rows("exclusions")
    assert (failure["chart"], "`12 / amount` fails" in failure["reason"]) == ("ratio", True)


def test_an_empty_log_publishes_empty_boards(site):
    site.hourly(NOON)
    assert (site.published(), site.scores()) == ({}, {})
