import re
from pathlib import Path

import duckdb
import pytest

from hitparade.batch import snapshots
from hitparade.lake.tables import Lake
from support.site import NOON, SHOP, iso, sale

pytestmark = pytest.mark.release

PAGE = Path(__file__).parents[2] / "docs" / "analysts.md"
HOUR = 3600
DAY = 86400
MIDNIGHT = NOON + 12 * HOUR
DAILY = SHOP.replace("hour: {rolling: 1h, step: 5m}", "day: {calendar: day}")


def test_backfills_give_the_same_rows_in_any_order_and_never_touch_redis(site, monkeypatch):
    site.define(SHOP.replace("windows:", "windows:\n  fading: {decay: 1h}"))
    site.load([sale(n, item, 2**n, NOON - (4 - n) * HOUR - 60) for n, item in enumerate("abcab")])
    site.hourly(NOON)
    served = site.top("sales", "all")
    for hours_ago in (1, 3, 2):
        site.hourly(NOON - hours_ago * HOUR)
    assert [
        site.snapshot(NOON - ago * HOUR, "item_id", "score", "previous_rank") for ago in (3, 2, 1, 0)
    ] == [
        [("b", 2, None), ("a", 1, None)],
        [("c", 4, None), ("b", 2, 1), ("a", 1, 2)],
        [("a", 9, 3), ("c", 4, 1), ("b", 2, 2)],
        [("b", 18, 3), ("a", 9, 1), ("c", 4, 2)],
    ]
    first = sorted(map(repr, site.rows("snapshots")))
    site.load([sale(9, "z", 1, NOON + 60)])
    waiting = iter([True, False, False])  # so it makes way once, and starts anew
    monkeypatch.setattr(Lake, "is_awaited", lambda *_: next(waiting))
    result = site.run("batch", "hourly", "--from", iso(NOON - 3 * HOUR - 5), "--to", iso(NOON - HOUR))
    assert result.err.count("It is a backfill") == 3
    assert (sorted(map(repr, site.rows("snapshots"))), site.rows("restatements")) == (first, [])
    assert site.top("sales", "all") == served


def test_what_was_first_published_stays_readable_even_if_a_rerun_dies(site, monkeypatch):
    site.load([sale(1, "a", 9), sale(2, "b", 2), sale(3, "c", 1)])
    site.hourly(NOON)
    site.load([sale(4, "c", 3)])
    with monkeypatch.context() as patch:
        patch.setattr(snapshots, "_replace", lambda *_: 1 / 0)
        assert site.attempt("batch", "hourly", "--as-of", iso(NOON)).status == 1
    site.hourly(NOON)
    columns = ("rank", "item_id", "score", "revision", "log_position")
    assert site.snapshot(NOON, *columns) == [(1, "a", 9, 1, 1), (2, "c", 4, 2, 2), (3, "b", 2, 2, 2)]
    assert site.snapshot(NOON, *columns, table="restatements") == [(2, "b", 2, 1, 1), (3, "c", 1, 1, 1)]
    assert site.top("sales", "all", "--at", iso(NOON))["is_restated"]
    assert not site.top("sales", "all", "shop=x", "--at", iso(NOON))["is_restated"]
    database = duckdb.connect()
    for name in ("snapshots", "restatements"):
        database.register(name, site.lake.open(name).to_pyarrow_dataset())
    query = re.search("```sql\n([^`]*restatements[^`]*)", PAGE.read_text())[1]
    first = database.sql(query).filter("\"window\" = 'all'").order("rank").select("item_id, score")
    assert first.fetchall() == [("a", 9), ("b", 2), ("c", 1)]

    site.define(SHOP.replace(" by: [shop],", ""))
    site.hourly(NOON)
    assert site.snapshot(NOON, "item_id", "shop", "revision") == [
        ("a", None, 3),
        ("c", None, 3),
        ("b", None, 3),
    ]
    assert site.snapshot(NOON, "shop", table="restatements") == [("all",)] * 5


def test_a_day_gets_final_boards_with_no_run_at_its_end_and_late_events_restate_them(site):
    site.define("timezone: Asia/Kolkata\n" + DAILY + "  best: {max: amount, windows: [all]}")
    end = MIDNIGHT - 5.5 * HOUR
    site.load([sale(1, "a", 2), sale(2, "b", 1)])
    site.hourly(NOON)
    site.load(
        [
            sale(3, "b", 5, end - 1),
            sale(3, "b", 5, end - 1),
            sale(4, "a", 7, end),
            sale(5, "c", 1, end + DAY - 1),
        ]
    )
    site.hourly(end + 1800)
    columns = ("item_id", "score", "previous_rank", "is_final", "revision")
    assert site.snapshot(end, *columns, window="day") == [("b", 6, 2, True, 1), ("a", 2, 1, True, 1)]
    assert site.snapshot(end, *columns, window="all") == []
    assert site.snapshot(end + 1800, "item_id", "previous_rank", window="day") == [("a", 2)]

    site.load([sale(6, "a", 10, end - 60), sale(7, "d", 1, end + DAY), sale(8, "e", 1, NOON - DAY)])
    site.nightly(end + 2 * DAY + 60, "--only", "audit")
    assert site.snapshot(end, *columns, window="day") == [("a", 12, 1, True, 2), ("b", 6, 2, True, 2)]
    assert site.snapshot(end, "item_id", window="day", table="restatements") == [("b",), ("a",)]
    assert site.snapshot(end + 1800, "item_id", "previous_rank", window="day") == [("a", 1)]
    assert site.snapshot(end + DAY, "item_id", "score", window="day") == [("a", 7), ("c", 1)]
    assert site.snapshot(end + 2 * DAY, "item_id", "is_final", window="day") == [("d", True)]
    assert site.snapshot(end - DAY, "item_id", window="day") == []  # it ended before the first run
