import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from hitparade.batch.job import Job
from hitparade.batch.upkeep import retention, vacuum
from hitparade.batch.upkeep.tidy import tidy
from hitparade.core.clock import SECOND, now
from hitparade.lake.head import noted_head
from hitparade.lake.pieces import packed, pieces
from hitparade.lake.runs import Run, record_run
from hitparade.lake.seals import Seal, read_seal, record_seal
from hitparade.schemas.marks import Mark
from hitparade.streaming import reading
from hitparade.streaming.intake import Intake
from hitparade.streaming.live import LiveBoards
from support.site import NOON, SHOP, iso, sale

pytestmark = pytest.mark.release

DAY = 86400
KEPT = """
fields: {shop: label, amount: decimal}
windows:
  all: {all_time: true}
  day: {calendar: day}
  fading: {decay: 30d}
charts:
  sales: {sum: amount, by: [shop]}
  best: {max: amount, windows: [all, day]}
retention: {events: 3d, snapshots: 2d, quarantine: 1d}
"""


def files(site, table):
    return len(site.lake.open(table).file_uris())


def test_old_events_leave_the_log_and_no_recount_loses_them(site, monkeypatch):
    monkeypatch.setattr(retention, "now", lambda: now() + DAY * SECOND)  # when the rejects are a day old
    site.define(KEPT)
    old = site.file(
        [sale(1, "a", 9, NOON - 9 * DAY, shop="x"), sale(2, "b", 1, NOON - 8 * DAY), sale(3, "b", "?")]
    )
    site.run("load", old)
    site.load([sale(1, "a", 50), sale(4, "a", 2), sale(5, "b", 4, NOON - 2 * DAY)])
    site.hourly(NOON - 3 * DAY)
    site.hourly(NOON - 7.5 * DAY)
    assert "Sealed 2 events" in site.nightly(NOON).err
    boards = site.published()
    assert (boards["sales", "all", "all"], boards["best", "all"]) == (
        [("a", 11), ("b", 5)],
        [("a", 9), ("b", 4)],
    )
    assert (sorted(row["amount"] for row in site.rows("events")), site.rows("quarantine")) == ([2, 4, 50], [])
    assert {(row["as_of"].timestamp(), row["is_final"]) for row in site.rows("snapshots")} == {
        *((NOON - 7.5 * DAY, True), (NOON - 1.5 * DAY, True), (NOON, False))
    }
    assert "the first snapshot is later" in site.attempt("top", "sales", "all", "--at", iso(NOON - DAY)).err
    assert site.top("sales", "day", "--at", iso(NOON - 7 * DAY))["is_final"]

    site.define(KEPT.replace("by: [shop]", "by: [shop], top: 99"))
    assert "recounted from the log" in site.nightly(NOON, "--full").err
    assert (site.published(), site.reconciled("drift_cause")) == (boards, (None,))
    assert sum(row["total"] for row in site.rows("totals")) == 16

    site.load([sale(6, "b", 10, NOON - 20 * DAY)])
    assert "Sealed 4 events" in site.nightly(NOON + 4 * DAY).err
    site.define(KEPT)
    site.run("stream", "--once", "--redefine", "--as-of", iso(NOON + 4 * DAY))
    assert (site.rows("events"), site.scores(), site.scores(chart="best")) == (
        [],
        {"b": 15, "a": 11},
        {"b": 10, "a": 9},
    )

    among_sealed = site.file([sale(7, "c", 1, NOON - 8.5 * DAY)])
    status, _, message = site.attempt("load", old, among_sealed)
    assert (status, "would count twice" in message, site.rows("events")) == (2, True, [])
    assert "Passed over 1 file" in site.run("load", old, among_sealed, "--overlap", "keep").err
    assert [row["item_id"] for row in site.rows("events")] == ["c"]
    other = site.file(site.config.read_text().replace("sum: amount", "sum: 2 * amount"))
    result = site.run("backtest", other, "--format", "csv")
    assert "in all, fading both sides count only those that remain" in result.err
    assert "sales,all,all,c,1,1,1,2\n" in result.out
    status, _, message = site.attempt("batch", "hourly", "--as-of", iso(NOON - 5 * DAY))
    assert (status, "Retention has removed the events before" in message) == (2, True)
    site.define(KEPT.replace("sum: amount", "sum: 1"))
    status, _, message = site.attempt("batch", "hourly", "--as-of", iso(NOON + 4 * DAY))
    assert (status, "the changed chart 'sales' cannot be recounted" in message) == (2, True)


def test_a_chart_that_is_left_out_keeps_its_sealed_totals_for_a_week(offline):
    offline.define(SHOP + "retention: {events: 1d}")
    lake = offline.lake
    definition = offline.deployment.definition
    record_seal(lake, Seal(Mark(0, 1, 0), 0, {"gone": "hash"}))
    job = Job(None, lake, print)
    for number, (days, own) in enumerate([(0, "earlier"), (6, definition), (7, definition)], 1):
        record_run(lake, Run(number, Mark((NOON + days * DAY) * SECOND, 1, 0), own, 0))
        assert (retention._horizon(job, read_seal(lake)) is not None) == (days == 7)


def test_an_unset_time_stops_no_nightly_run(site):
    site.define("timezone: America/New_York" + KEPT)
    site.load([sale(1, "a", 1, "0001-01-01T00:00:00Z"), sale(3, "a", 9, "0001-01-01T00:00:00+01:00")])
    site.hourly(NOON)
    site.load([sale(2, "a", 2)])
    assert "Sealed 1 event" in site.nightly(NOON + 60).err
    assert (site.scores(), len(site.rows("events"))) == ({"a": 3}, 1)


@pytest.mark.parametrize("step", ["record_seal", "_remove"])
def test_retention_that_dies_is_finished_the_next_night(site, monkeypatch, step):
    site.define(SHOP + "retention: {events: 1d}")
    site.load([sale(1, "a", 1, NOON - 9 * DAY), sale(1, "a", 5), sale(2, "a", 2)])
    site.hourly(NOON)
    with monkeypatch.context() as patch:
        patch.setattr(retention, step, lambda *_: 1 / 0)
        assert site.attempt("batch", "nightly", "--only", "upkeep").status == 1
    site.nightly(NOON)
    assert (site.scores(), site.reconciled("drift_cause"), len(site.rows("events"))) == ({"a": 3}, (None,), 2)


def test_a_tick_that_recounts_while_events_are_sealed_loses_none(site, spark, monkeypatch):
    site.define(SHOP + "retention: {events: 1d}")
    site.load([sale(1, "a", 1, NOON - 9 * DAY), sale(2, "a", 2)])
    site.hourly(NOON)
    site.load([sale(2, "a", 4, NOON - 90)])  # displaces the first copy, so the item is recounted
    read_sealed = reading.read_sealed

    def read_then_seal(*arguments):
        sealed = read_sealed(*arguments)
        if sealed is None:
            tidy(Job(spark, site.lake, print))
        return sealed

    monkeypatch.setattr(reading, "read_sealed", read_then_seal)
    with closing(LiveBoards(spark, site.lake)) as live:
        live.refresh(NOON * SECOND, site.home.redis_url)
    assert site.scores() == {"a": 5}


def test_compaction_and_vacuum_run_beside_the_stream(site, spark, monkeypatch):
    intake = Intake(spark, site.lake, site.broker)

    def arrive(number):
        site.send([sale(number, "a", 1), sale(number, "a", 1), sale(f"bad{number}", "a", "?")])
        intake.start(site.home.checkpoint(site.name), once=True, accept_gap=False)

    for number in range(4):
        arrive(number)
    site.hourly(NOON)
    site.lake.open("standings").delete()  # as after a blocked run, the boundary's version is not the latest
    with closing(LiveBoards(spark, site.lake)) as live, ThreadPoolExecutor(1) as pool:
        upkeep = pool.submit(tidy, Job(spark, site.lake, print))
        for number in range(4, 6):
            arrive(number)
        upkeep.result()
        assert (files(site, "events") <= 3, files(site, "quarantine") <= 3) == (True, True)
        assert (len(site.rows("events")), len(site.rows("quarantine"))) == (12, 6)
        assert (noted_head(site.lake).position, sum(noted_head(site.lake).offsets.values())) == (6, 18)
        assert vacuum.vacuum(site.lake) == 0  # a reader may still need the old files

        stray, fresh = (Path(site.lake.path("events"), f"part-{name}.parquet") for name in ("stray", "fresh"))
        stray.write_text("of an append that died")
        for file in site.lake.folder.rglob("*.parquet"):
            os.utime(file, (time.time() - 2 * DAY,) * 2)
        fresh.write_text("of an append under way")
        vacuum.vacuum(site.lake)
        assert (stray.exists(), fresh.exists()) == (False, True)
        assert len(list(stray.parent.glob("*.parquet"))) > files(site, "events") + 1

        for commit in site.lake.folder.glob("*/_delta_log/*.json"):
            commit.with_name(f".{commit.name}.crc").unlink(missing_ok=True)
            commit.write_text(
                re.sub(
                    r'(?<="deletionTimestamp":)\d+', lambda m: str(int(m[0]) - 2000 * DAY), commit.read_text()
                )
            )
        assert vacuum.vacuum(site.lake) > 0
        assert len(list(stray.parent.glob("*.parquet"))) == files(site, "events") + 1
        live.refresh((NOON + 1) * SECOND, site.home.redis_url)
    assert site.scores() == {"a": 6}


def test_chunks_share_no_file_and_keep_to_their_size():
    def file(low, high, megabytes):
        return {"min.log_position": low, "max.log_position": high, "size_bytes": megabytes * 10**6}

    found = pieces("events", [file(5, 5, 30), file(1, 3, 10), file(2, 4, 10), file(6, 6, 30), file(6, 6, 1)])
    assert [(chunk.start, chunk.end, chunk.files) for chunk in packed(found)] == [
        (1, 6, 3),
        (6, 7, 2),
    ]
