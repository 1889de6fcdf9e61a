"""Limits in a tick. A new event is judged against those that arrived before it, on either side of the seam.

Counts are kept by block: some whole periods, an hour at least. A block is filled from the log when an event
first falls in it, and is deleted once it has ended and none has for a while.
"""

import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.charts.columns import any_of, between
from hitparade.charts.duplicates import DELIVERY, time_spans, without
from hitparade.charts.limits import RULE, claims, rule_columns, rules
from hitparade.charts.pinning import pin, release
from hitparade.charts.standings import Standings
from hitparade.charts.totals import HASH, Numbers
from hitparade.clock import HOUR, Duration, Instant
from hitparade.config.model import Deployment
from hitparade.schemas.marks import Mark
from hitparade.streaming.quota_pages import count_in

_MOST_BLOCKS = 48
"""Of one length. An event in an older block is judged only against those of its own tick."""

_SHARDS_PER_CORE = 2
_COLUMNS = ["ts", *DELIVERY, "chart"]
_CLAIM = [RULE, "_time", *DELIVERY]


class _Block(NamedTuple):
    length: Duration
    start: Instant


class Quotas:
    """After a failure in a method, the object is of no further use."""

    def __init__(
        self, spark: SparkSession, seam: Standings | None, scratch: Path, deployment: Deployment
    ) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self._folder, self._deployment = Path(tempfile.mkdtemp(dir=scratch)), deployment
        self._seam, self._position, self._step = seam, seam.mark.position if seam else 0, 0
        # A group must keep its shard, however many executors come and go.
        self._shards = _SHARDS_PER_CORE * spark.sparkContext.defaultParallelism
        self._last_used: dict[_Block, Instant] = {}
        self._over: DataFrame | None = None

    def adopt(self, seam: Standings) -> None:
        """Its verdicts replace those of the ticks. The counts stay as they are."""
        self._seam = seam

    @property
    def at_seam(self) -> DataFrame | None:
        return (
            None if self._seam is None or self._seam.limited is None else self._seam.limited.select(_COLUMNS)
        )

    @property
    def since_seam(self) -> DataFrame | None:
        after = self._seam.mark.position if self._seam else 0
        return None if self._over is None else self._over.where(F.col("log_position") > after)

    def judge(self, log: DataFrame, mark: Mark, duplicates: DataFrame) -> DataFrame:
        """Returns all limited deliveries, valid until the log has grown and this is called again."""
        if mark.position > self._position or self._over is None:
            over, old = self._judge_arrivals(log, mark, duplicates), self._over
            if (earlier := self.since_seam) is not None:
                over = over.unionByName(earlier).coalesce(self._shards)
            self._over, self._position = pin(over), max(self._position, mark.position)
            if old is not None:
                release(old)
        stored, recent = self.at_seam, self.since_seam
        assert recent is not None
        return recent if stored is None else stored.unionByName(recent)

    def close(self) -> None:
        if self._over is not None:
            release(self._over)
        shutil.rmtree(self._folder, ignore_errors=True)

    def _judge_arrivals(self, log: DataFrame, mark: Mark, duplicates: DataFrame) -> DataFrame:
        deployment, self._step = self._deployment, self._step + 1
        periods = [rule.limit.every for rule in rules(deployment)]
        is_new = F.col("log_position").between(self._position + 1, mark.position)
        missing = self._use_blocks(log.where(is_new), {_block_length(every) for every in periods}, mark)
        rows = claims(without(log.where(is_new), duplicates.where(is_new)), deployment, None)
        if missing and self._position:
            reach = {
                every: any_of(between(start, start + n) for n, start in missing if n == _block_length(every))
                for every in periods
            }
            is_earlier = (F.col("log_position") <= self._position) & any_of(reach.values())
            earlier = without(log.where(is_earlier), duplicates.where(is_earlier))
            rows = rows.unionByName(claims(earlier, deployment, reach))
        rows = rows.withColumn("_time", F.unix_micros("ts")).select(HASH, *_CLAIM)
        shards = rows.repartitionById(self._shards, F.pmod(HASH, F.lit(self._shards)).cast("integer"))
        limits = [(_block_length(rule.limit.every), rule.limit.events) for rule in rules(deployment)]
        judging = partial(
            _over, self._folder, self._shards, self._step, self._position, set(self._last_used), limits
        )
        over = shards.mapInArrow(judging, shards.select(_CLAIM).schema)
        return over.withColumns(rule_columns(deployment) | {"ts": F.timestamp_micros("_time")}).select(
            _COLUMNS
        )

    def _use_blocks(self, arrived: DataFrame, lengths: Collection[Duration], mark: Mark) -> set[_Block]:
        """Returns those that have to be filled."""
        times = [time for span in time_spans(arrived, HOUR) for time in span]
        old = self._last_used
        used = old | {_Block(n, time // n * n): mark.last_arrival for n in lengths for time in times}
        idle_since = mark.last_arrival - self._deployment.stream.dedupe
        lasting = sorted(
            block for block, last in used.items() if max(last, block.start + block.length) >= idle_since
        )
        kept = (block for n in lengths for block in [b for b in lasting if b.length == n][-_MOST_BLOCKS:])
        self._last_used = {block: used[block] for block in kept}
        for block in old.keys() - self._last_used.keys():
            shutil.rmtree(_folder_of(block, self._folder), ignore_errors=True)
        return self._last_used.keys() - old.keys()


def _block_length(every: Duration) -> Duration:
    return -(-HOUR // every) * every


def _folder_of(block: _Block, folder: Path) -> Path:
    return folder / f"{block.length}_{block.start}"


def _over(
    folder: Path,
    shards: int,
    step: int,
    judged: int,
    kept: Collection[_Block],
    limits: Sequence[tuple[Duration, int]],
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Runs on an executor, with a shard of the claims. Those up to position `judged` only fill blocks."""
    if not (received := list(batches)):
        return
    table = pa.Table.from_batches(received).combine_chunks()
    hashes, rule, times, positions, sequences = (table[name].to_numpy() for name in (HASH, *_CLAIM))
    lengths, allowed = (np.array(column).take(rule) for column in zip(*limits, strict=True))
    groups, firsts, group_of, sizes = np.unique(
        hashes, return_index=True, return_inverse=True, return_counts=True
    )
    before, starts = np.zeros(len(groups), np.int64), (times // lengths * lengths).take(firsts)
    for block in kept:
        if len(own := np.flatnonzero((lengths.take(firsts) == block.length) & (starts == block.start))):
            pages = _folder_of(block, folder) / str(hashes[0] % shards)
            before[own] = count_in(pages, step, groups.take(own), sizes.take(own))
    crowded = np.flatnonzero((before + sizes).take(group_of) > allowed)
    order = (sequences, positions, times, positions > judged, group_of)
    rows: Numbers = crowded.take(np.lexsort([key.take(crowded) for key in order]))
    in_groups = group_of.take(rows)
    ahead = before.take(in_groups) + np.arange(len(rows)) - np.searchsorted(in_groups, in_groups)
    is_over = (ahead >= allowed.take(rows)) & (positions.take(rows) > judged)
    yield from table.select(_CLAIM).take(rows[is_over]).to_batches()
