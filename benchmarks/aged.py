"""Gives a lake the Delta log that days of one-second ticks leave, in seconds."""

import json
import os
import uuid
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from hitparade.core.clock import DAY, SECOND, now
from hitparade.lake.commit_log import CHECKPOINT_EVERY, KEPT_VERSIONS, shorten_log
from hitparade.lake.head import TRANSACTION, Head, noted_head
from hitparade.lake.tables import Lake

_FILES_PER_TICK = 2
_TICKS_PER_MERGED_FILE = 200  # at 11,600 events a second
_TICKS_WITH_TOMBSTONES = 3600


def age(lake: Lake, days: float) -> None:
    """For a lake on a disk, while no stream runs. Its events and its offsets stay as they are.

    No tick is run. `events` gets what the stream's tidying leaves of them, halfway between two checkpoints:
    the position, an entry for each merged file, an hour of tombstones, and the commits that are kept.

    The rest is not simulated. The files hold no rows, so they have no least and greatest values, and any
    filter skips them. The earlier checkpoints, which nothing reads, and the removed files that await vacuum
    are missing. The quarantine and the batch runs' tables do not age.
    """
    folder = Path(lake.path("events"))
    ticks = round(days * DAY / SECOND)
    head = noted_head(lake) or Head()
    versions = count(lake.open("events").version() + 1)
    recent = min(ticks - 1, KEPT_VERSIONS + CHECKPOINT_EVERY // 2)
    positions = count(head.position + ticks - recent)
    empty = folder / _new_name()
    pq.write_table(pa.schema(lake.open("events").schema().to_arrow()).empty_table(), empty)

    def add() -> dict[str, object]:
        os.link(empty, folder / (name := _new_name()))
        statistics = {"numRecords": 0, "nullCount": dict.fromkeys(("ts", "log_position", "arrived_at"), 0)}
        file = {"path": name, "size": empty.stat().st_size, "modificationTime": now() // 1000}
        return {"add": file | {"partitionValues": {}, "dataChange": True, "stats": json.dumps(statistics)}}

    def commit(actions: list[dict[str, object]]) -> None:
        position = next(positions)
        note = json.dumps(asdict(replace(head, position=position)))
        lines = [
            {"commitInfo": {"timestamp": now() // 1000, "operation": "WRITE", "userMetadata": note}},
            *actions,
            {"txn": {"appId": TRANSACTION, "version": position}},
        ]
        (folder / "_delta_log" / f"{next(versions):020}.json").write_text("\n".join(map(json.dumps, lines)))

    unmerged = min(recent, CHECKPOINT_EVERY // 2)
    for _ in range(recent - unmerged):
        commit([])
    with lake.lock("tidy"):
        removed = _FILES_PER_TICK * min(ticks, _TICKS_WITH_TOMBSTONES)
        commit(
            [*(add() for _ in range(ticks // _TICKS_PER_MERGED_FILE)), *(_removal() for _ in range(removed))]
        )
        shorten_log(lake, "events")
    versions = count(lake.open("events").version() + 1)
    for _ in range(unmerged):
        commit([add() for _ in range(_FILES_PER_TICK)])
    empty.unlink()


def _new_name() -> str:
    return f"part-{uuid.uuid4()}.snappy.parquet"


def _removal() -> dict[str, object]:
    return {"remove": {"path": _new_name(), "deletionTimestamp": now() // 1000, "dataChange": False}}
