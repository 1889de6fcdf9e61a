"""Writes entries to their ladders, from the executors. A write can be repeated."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from redis import RedisCluster

from hitparade.boards.connection import connect
from hitparade.charts.entries import ENTRY, LADDER
from hitparade.errors import UnavailableError
from hitparade.ladders.layout import Ladder
from hitparade.schemas.entries import as_member, is_listed

_ENTRIES_PER_ROUND_TRIP = 1000  # a transaction of this many holds up readers for some milliseconds


def write_entries(entries: DataFrame, ladders: Mapping[bytes, Ladder], url: str, *, is_new: bool) -> int:
    """Returns how many of them differed from what Redis held. Those of other ladders are skipped."""
    outcomes = entries.mapInArrow(
        partial(_write, ladders, url, is_new), "changed long, trouble string"
    ).collect()
    for _, trouble in outcomes:
        if trouble:
            raise UnavailableError(trouble)
    return sum(changed for changed, _ in outcomes)


def _write(
    ladders: Mapping[bytes, Ladder], url: str, is_new: bool, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    changed, trouble = 0, ""
    try:
        with connect(url) as client:
            for batch in batches:
                for chunk in _chunks(batch, ladders):
                    changed += _write_chunk(client, chunk, is_new)
    except UnavailableError as error:
        trouble = str(error)  # raised here, it would reach the driver as a page of Java
    yield pa.record_batch({"changed": [changed], "trouble": [trouble]})


def _chunks(
    batch: pa.RecordBatch, ladders: Mapping[bytes, Ladder]
) -> Iterator[dict[Ladder, dict[str, str | None]]]:
    """Sorted, so that a chunk takes few commands, and neighbours in a sorted set come together."""
    batch = batch.sort_by([(LADDER, "ascending"), (ENTRY, "ascending"), ("item_id", "ascending")])
    for start in range(0, len(batch), _ENTRIES_PER_ROUND_TRIP):
        rows, chunk, first = batch.slice(start, _ENTRIES_PER_ROUND_TRIP), {}, 0
        items, entries = rows["item_id"].to_pylist(), rows[ENTRY].to_pylist()
        runs = pc.run_end_encode(rows[LADDER])
        for key, end in zip(runs.values.to_pylist(), runs.run_ends.to_pylist(), strict=True):
            if key in ladders:
                chunk[ladders[key]] = dict(zip(items[first:end], entries[first:end], strict=True))
            first = end
        yield chunk


def _write_chunk(client: Any, chunk: Mapping[Ladder, Mapping[str, str | None]], is_new: bool) -> int:
    """On a single server it is one transaction. A Cluster has none across keys.

    There the order changes before the items do. So a retry finds the old entries, and repeats the moves.
    """
    groups: list[tuple[Ladder, int, list[str]]] = []
    for ladder, entries in chunk.items():
        by_part = defaultdict(list)
        for item in entries:
            by_part[ladder.part_of_item(item)].append(item)
        groups += [(ladder, part, items) for part, items in by_part.items()]
    moves, puts, changed = _Edits(), _Edits(), 0
    for (ladder, part, items), held in zip(groups, _held(client, groups, is_new), strict=True):
        entries, orders = chunk[ladder], [moves[ladder.order(each)] for each in ladder.parts]
        gone, kept = puts[ladder.items(part)]
        for item, old in zip(items, held, strict=True):
            if (new := entries[item]) == old:
                continue
            changed += 1
            if old and is_listed(old):
                orders[ladder.part_of_member(member := as_member(old, item))][0].append(member)
            if new is None:
                gone.append(item)
                continue
            kept += item, new
            if is_listed(new):
                orders[ladder.part_of_member(member := as_member(new, item))][1].extend(("0", member))
    is_cluster = isinstance(client, RedisCluster)
    pipeline = client.pipeline(transaction=not is_cluster)
    moves.queue(pipeline, "hitparade_move")
    if is_cluster:
        pipeline.execute()
    puts.queue(pipeline, "hitparade_put")
    pipeline.execute()
    return changed


def _held(client: Any, groups: Sequence[tuple[Ladder, int, list[str]]], is_new: bool) -> list[Any]:
    if is_new:
        return [[None] * len(items) for _, _, items in groups]
    pipeline = client.pipeline(transaction=False)
    for ladder, part, items in groups:
        pipeline.hmget(ladder.items(part), items)
    return list(pipeline.execute())


class _Edits(defaultdict[str, tuple[list[str], list[str]]]):
    """By key: what leaves it, and the pairs that it gets."""

    def __init__(self) -> None:
        super().__init__(lambda: ([], []))

    def queue(self, pipeline: Any, function: str) -> None:
        for key, (leaving, coming) in self.items():
            if leaving or coming:
                pipeline.fcall(function, 1, key, len(leaving), *leaving, *coming)
