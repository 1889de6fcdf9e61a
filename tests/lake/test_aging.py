"""The log of a stream that has run for long: kept tables, merged files, and a short Delta log."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest
from deltalake import DeltaTable

from hitparade.batch.upkeep.vacuum import vacuum_table
from hitparade.core.clock import DAY, HOUR, now
from hitparade.core.errors import HitparadeError
from hitparade.lake import commit_log, kept
from hitparade.lake.data_files import FileWriter
from hitparade.lake.file_commits import file_destination
from hitparade.lake.log import EventLog, Head
from hitparade.lake.pieces import Chunk
from hitparade.lake.tables import Lake
from hitparade.streaming import tidying


@pytest.fixture
def lake(offline, monkeypatch):
    monkeypatch.setattr(commit_log, "CHECKPOINT_EVERY", 4)
    monkeypatch.setattr(commit_log, "KEPT_VERSIONS", 2)
    return offline.lake


@pytest.fixture
def tidier(lake, monkeypatch):
    monkeypatch.setattr(tidying.Tidier, "_on_executor", lambda _, merge, paths: merge(paths))
    return tidying.Tidier(SimpleNamespace(sparkContext=None), lake)


def tick(lake, times=1):
    log = EventLog(None, lake)
    for _ in range(times):
        position = log.head().position + 1
        with FileWriter(file_destination(lake, "events")) as writer:
            writer.add(pa.table({"item_id": ["a"], "ts": [position * 1001], "log_position": [position]}))
            file = writer.finish()
        log.append_files(Head(position, offsets={"kafka:t:0": position}, topic_ids={"t": "id"}), [file], [])
    return log.head()


def positions(lake):
    return sorted(row["log_position"] for row in lake.rows("events"))


def stored_files(lake):
    return list(Path(lake.path("events")).glob("*.parquet"))


def test_a_kept_table_is_not_read_again_until_it_changes_or_is_made_again(lake, monkeypatch):
    lake.add_rows("withdrawals", [{"withdrawal": 1}])
    head = tick(lake)
    first = lake.identity("withdrawals")
    with monkeypatch.context() as patch:
        patch.setattr(kept.KeptTable, "handle", lambda _: pytest.fail("read again"))
        assert (EventLog(None, lake).head(), lake.identity("withdrawals")) == (head, first)
    shutil.rmtree(lake.folder)
    Lake(lake.folder, lake.deployment).add_rows("withdrawals", [{"withdrawal": 1}])
    assert (EventLog(None, lake).head(), lake.identity("withdrawals") == first) == (Head(), False)
    lake.add_rows("withdrawals", [{"withdrawal": 2}])
    assert lake.identity("withdrawals").endswith(":2")


def test_an_append_whose_position_was_taken_is_refused(lake):
    head = tick(lake)
    with pytest.raises(HitparadeError, match="Another writer"):
        EventLog(None, lake).append_files(head, [], [])


def test_merged_files_keep_the_rows_the_head_and_their_statistics(lake, tidier):
    head = tick(lake, 5)
    tidier.tidy("events")
    assert (positions(lake), EventLog(None, lake).head()) == ([1, 2, 3, 4, 5], head)
    (file,) = lake.files("events").to_pylist()
    assert (file["min.log_position"], file["max.log_position"]) == (1, 5)
    assert (file["min.ts"].microsecond, file["max.ts"].microsecond) == (1000, 6000)


def test_a_merge_does_not_bring_back_rows_that_left_meanwhile(lake, tidier, monkeypatch):
    def merge_beside_a_deletion(_, merge, paths):
        merged = merge(paths)
        lake.open("events").delete("log_position = 2")
        return merged

    tick(lake, 5)
    monkeypatch.setattr(tidying.Tidier, "_on_executor", merge_beside_a_deletion)
    tidier.tidy("events")
    assert (positions(lake), len(stored_files(lake))) == ([1, 3, 4, 5], 5)


def test_a_file_is_merged_again_only_with_as_much_as_it_holds():
    def merged(*sizes):
        chunks = tidying.worth_merging(
            [Chunk("events", n, n + 1, 1, size * 10**6) for n, size in enumerate(sizes)]
        )
        return [(chunk.start, chunk.end) for chunk in chunks]

    assert merged(20, 9, 1, 1, 1, 1) == [(2, 6)]
    assert merged(20, 4, 1, 1, 1, 1) == [(1, 6)]
    assert merged(1, 1, 1, 1, 40, 1, 1, 1) == [(0, 4)]


def test_the_log_is_cut_but_never_past_the_note_of_the_head(lake, tidier):
    for _ in range(3):
        head = tick(lake, 5)
        tidier.tidy("events")
    assert not Path(lake.path("events"), "_delta_log", f"{5:020}.json").exists()
    for number in range(10):  # another tool's commits have no note
        DeltaTable(lake.path("events")).alter.set_table_description(str(number))
        commit_log.shorten_log(lake, "events")
    kept.kept_table.cache.clear()
    assert (EventLog(None, lake).head(), positions(lake)) == (head, [*range(1, 16)])


def test_vacuum_spares_the_files_that_checkpoints_have_forgotten(lake, tidier, monkeypatch):
    tick(lake, 5)
    with monkeypatch.context() as patch:
        patch.setattr(tidying, "now", lambda: now() - 2 * HOUR)
        tidier.tidy("events")
    for _ in range(3):
        tick(lake, 4)
        commit_log.shorten_log(lake, "events")
    log = Path(lake.path("events"), "_delta_log")
    assert not any('"remove"' in commit.read_text() for commit in log.glob("*.json"))
    for file in stored_files(lake):
        os.utime(file, (time.time() - 3 * 86_400,) * 2)
    assert len(lake.open("events").vacuum(24, enforce_retention_duration=False, full=True)) == 5
    assert vacuum_table(lake, "events", DAY, None) == 0
    assert vacuum_table(lake, "events", HOUR, None) > 0
    assert (len(stored_files(lake)), positions(lake)) == (13, [*range(1, 18)])
