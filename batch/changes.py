"""Finds which times have gained or lost an event since the last audit."""

from functools import reduce
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.core.clock import MINUTE, Instant
from hitparade.ranking.terms import covered_by
from hitparade.schemas.marks import Mark

_QUARTER = 15 * MINUTE  # No day starts within one, in any time zone.


class LogChange(NamedTuple):
    ts: Instant
    position: int
    """Results from before this position lack the change."""


def changes_since(
    job: Job, audited: Mark | None, mark: Mark, events: DataFrame, found: DataFrame
) -> list[LogChange]:
    """Lists the changes since the audit. `found` has the `ts` of each duplicate and verdict of this run."""
    is_since = F.col("found_at") > (audited.position if audited else 0)
    parts = [
        events.where(~covered_by(audited)).select("ts", "log_position"),
        job.read("exclusions").where(is_since & F.col("chart").isNull()).select("ts", "found_at"),
        found.select("ts", F.lit(mark.position)),
    ]
    if job.deployment.has_verdicts:
        parts.append(job.read("limited").where(is_since).select("ts", "found_at"))
    return as_changes(reduce(DataFrame.union, parts), mark)


def as_changes(rows: DataFrame, mark: Mark) -> list[LogChange]:
    """Keeps the first and the last of each quarter of an hour, among rows with `ts` and `log_position`."""
    rows = rows.withColumn("ts", F.unix_micros("ts"))
    quarters = rows.where(F.col("ts") < mark.as_of).groupBy(F.col("ts") - F.pmod("ts", F.lit(_QUARTER)))
    spans = quarters.agg(F.min("ts"), F.max("ts"), F.max("log_position")).collect()
    return [LogChange(ts, position) for _, first, last, position in spans for ts in (first, last)]
