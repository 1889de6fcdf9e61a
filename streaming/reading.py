"""Gives Spark the log as the shards have counted it, with its corrections and its verdicts.

A delivery may have been left out by the last batch run, by a recount since, or by a tick. Whatever is read
from the log for the shards must leave out the same ones, or expiry would subtract what was never added.
"""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hitparade.lake.revisions import read_log
from hitparade.lake.runs import Run
from hitparade.lake.sealed import read_sealed
from hitparade.lake.standings import read_standings
from hitparade.lake.tables import Lake
from hitparade.ranking.columns import union
from hitparade.ranking.duplicates import DELIVERY
from hitparade.ranking.limits import LIMITED, RULE, after_verdicts, rule_columns
from hitparade.ranking.standings import Excluded, Standings, counted_events
from hitparade.schemas.marks import Mark, Revision
from hitparade.streaming.shards.judge import COPY, VERDICTS
from hitparade.streaming.shards.wire import Directory, Shards

DUPLICATE = ["ts", *DELIVERY]


class Finding(NamedTuple):
    """Holds the duplicates and verdicts that a recount found and its boundary lacks, as pinned frames."""

    position: int
    revision: Revision
    duplicates: DataFrame
    verdicts: DataFrame | None
    """These are the verdicts on limits and reversals, each with `is_over`."""

    @property
    def frames(self) -> list[DataFrame]:
        return [self.duplicates] if self.verdicts is None else [self.duplicates, self.verdicts]


@dataclass(frozen=True)
class Basis:
    """Holds what the shards' totals rest on: a batch run, the corrections to the log, and later findings."""

    boundary: Run | None
    revision: Revision
    """Ticks read events under this. It takes a decision as its recount begins, and the boundary's catalog."""
    settled: Revision
    """This is the boundary's own revision. Withdrawals go by it, since they need a batch run."""
    findings: tuple[Finding, ...] = ()


def tick_verdicts(spark: SparkSession, directory: Directory, up_to: int) -> DataFrame:
    """Returns the verdicts that the shards keep, on deliveries up to that position."""
    tasks = spark.range(len(directory), numPartitions=len(directory))
    return tasks.mapInArrow(partial(_fetch, directory, up_to), from_arrow_schema(VERDICTS)).select(
        "item_id",
        F.timestamp_micros("time").alias("ts"),
        F.col("position").alias("log_position"),
        F.col("sequence").alias("log_sequence"),
        F.col("rule").alias(RULE),
        F.timestamp_micros("displaced_time").alias("displaced_ts"),
    )


@dataclass(frozen=True)
class CountedLog:
    """Reads the log up to a mark under one basis, and knows which deliveries the shards have left out."""

    spark: SparkSession
    lake: Lake
    basis: Basis
    mark: Mark
    verdicts: DataFrame | None
    """These are the verdicts of the ticks, pinned. It is None if there are none."""

    @cached_property
    def log(self) -> DataFrame:
        log = read_log(self.spark, self.lake, self.basis.revision, self.basis.settled)
        return log.where(F.col("log_position") <= self.mark.position)

    @cached_property
    def boundary(self) -> Standings | None:
        return read_standings(self.spark, self.lake, self.basis.boundary) if self.basis.boundary else None

    @cached_property
    def sealed(self) -> Standings | None:
        return read_sealed(self.spark, self.lake, self.lake.deployment, self.mark.as_of)

    @property
    def own_duplicates(self) -> list[DataFrame]:
        """Returns the duplicates that the boundary lacks, with their items."""
        copies = [] if self.verdicts is None else [self.verdicts.where(F.col(RULE) == COPY)]
        found = (finding.duplicates for finding in self.basis.findings)
        return [each.select(*DUPLICATE, "item_id") for each in (*found, *copies)]

    @property
    def own_verdicts(self) -> list[DataFrame]:
        """Returns the verdicts that the boundary lacks or has otherwise. A recount's overrule the ticks'."""
        found = [finding.verdicts for finding in self.basis.findings if finding.verdicts is not None]
        if self.verdicts is None or not self.lake.deployment.has_limits:
            return found
        over = self.verdicts.where(F.col(RULE) >= 0).withColumns(rule_columns(self.lake.deployment))
        return [over.select(*LIMITED, F.lit(True).alias("is_over")), *found]

    @cached_property
    def excluded(self) -> Excluded:
        duplicates = [*([self.boundary.duplicates] if self.boundary else []), *self.own_duplicates]
        limited = reduce(after_verdicts, self.own_verdicts, self.boundary.limited if self.boundary else None)
        return Excluded(union(duplicates, *DUPLICATE), limited)

    def events(self, chosen: Column) -> DataFrame:
        """Returns the events that have counted, among those that `chosen` selects by `ts` and position."""
        return counted_events(self.log, self.excluded, self.lake.deployment, chosen)


def _fetch(directory: Directory, up_to: int, tasks: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    with closing(Shards(directory)) as shards:
        for shard in (number for batch in tasks for number in batch["id"].to_pylist()):
            for verdicts in shards.call(shard, "verdicts", up_to):
                yield from verdicts.to_batches()
