"""Recounts the log for the audit.

It adds decimals a day at a time, and shares no sum with the running totals. The table also has the sum of all
its days, which follows the days that are recounted, so that no night has to read the others.
"""

from collections.abc import Collection
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.changes import LogChange
from hitparade.batch.job import Job
from hitparade.config.model import Deployment
from hitparade.core.clock import DAY
from hitparade.lake.frames import table_writer
from hitparade.ranking.aggregate import sum_charts
from hitparade.ranking.columns import any_of, between, on_charts
from hitparade.ranking.contributions import contributions, key_columns
from hitparade.ranking.duplicates import merge_ranges
from hitparade.ranking.limbs import joined
from hitparade.ranking.narrowing import EVER
from hitparade.ranking.standings import Excluded, Standings, counted_events
from hitparade.ranking.terms import covered_by, terms_of
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import MEMBER

_MOST_RANGES = 200
_OLD_DAYS_PER_NIGHT = 2
_ALL_DAYS = 2**62
"""This is the `_day` of the sums of all days."""


class StoredDays(NamedTuple):
    days: list[int]
    turn: int
    """This is the last day that was recounted because its turn had come."""

    def in_turn(self, last: Mark) -> list[int]:
        """Returns the next old days to recount, though nothing is known to have changed them."""
        closed = (day for day in self.days if day < last.as_of // DAY)
        return sorted(closed, key=lambda day: (day <= self.turn, day))[:_OLD_DAYS_PER_NIGHT]

    def changed(self, last: Mark, changes: list[LogChange], sealed: Standings | None) -> set[int]:
        """Returns the days that have changed, were open at the last audit, or have been sealed."""
        was_open = {day for day in self.days if day >= last.as_of // DAY}
        gone = {day for day in self.days if sealed and day * DAY < sealed.mark.as_of}
        return {last.as_of // DAY, *was_open, *gone, *(change.ts // DAY for change in changes)}


def audited_key(deployment: Deployment) -> list[str]:
    """A `distinct` chart is audited by its numbers of events, so that no day keeps the values."""
    return [name for name in key_columns(deployment) if name != MEMBER]


def recount_days(
    job: Job,
    days: Collection[int] | None,
    events: DataFrame,
    excluded: Excluded,
    mark: Mark,
    sealed: Standings | None,
    turn: int,
) -> int:
    """Stores the totals of these days, or of all. Returns how many of them have events."""
    deployment = job.deployment
    is_chosen = covered_by(mark) & ~covered_by(sealed.mark if sealed else None)
    replaced = f"_day < {_ALL_DAYS}"
    if days is not None:
        ranges = merge_ranges([(day, day + 1) for day in sorted(days)], _MOST_RANGES)
        is_chosen &= any_of(between(start * DAY, end * DAY) for start, end in ranges)
        replaced = " OR ".join(f"(_day >= {start} AND _day < {end})" for start, end in ranges)
    counted = counted_events(events, excluded, deployment, is_chosen)
    time = F.unix_micros("ts")
    day = F.call_function("div", time - F.pmod(time, F.lit(DAY)), F.lit(DAY)).alias("_day")
    rows = contributions(counted, sum_charts(deployment), deployment)
    totals = rows.groupBy(day, *audited_key(deployment)).agg(F.sum("_value").alias("total"))
    before = job.read("day_totals", job.lake.open("day_totals").version())
    # By day, so that a later night rewrites few files. Until the second write, the table is not trusted.
    _store(job, totals.hint("rebalance", "_day"), replaced, "unfinished")
    key = audited_key(deployment)
    parts = job.read("day_totals").where(replaced).select(*key, "total")
    if days is not None:
        parts = parts.union(before.where(replaced).select(*key, -F.col("total")))
        parts = parts.union(before.where(F.col("_day") == _ALL_DAYS).select(*key, "total"))
    sums = _added_up(parts, key).withColumn("_day", F.lit(_ALL_DAYS))
    _store(job, sums, f"_day = {_ALL_DAYS}", f"{deployment.definition} {turn}")
    (row,) = job.lake.query(
        "day_totals", f"SELECT count(DISTINCT _day) AS days FROM day_totals WHERE {replaced}"
    )
    return int(row["days"])


def _store(job: Job, rows: DataFrame, replaced: str, note: str) -> None:
    writer = table_writer(rows.where(F.col("total") != 0), job.lake, "day_totals").mode("overwrite")
    writer.option("userMetadata", note).option("replaceWhere", replaced).save(job.lake.path("day_totals"))


def stored_days(job: Job) -> StoredDays | None:
    """Returns None if the stored totals are not of today's definition, or lack the sums of all days."""
    definition, _, turn = (job.lake.last_note("day_totals") or "").partition(" ")
    if definition != job.deployment.definition or not turn:
        return None
    rows = job.lake.query("day_totals", f"SELECT DISTINCT _day FROM day_totals WHERE _day < {_ALL_DAYS}")
    return StoredDays(sorted(row["_day"] for row in rows), int(turn))


def recounted_totals(job: Job, sealed: Standings | None) -> DataFrame:
    key = audited_key(job.deployment)
    totals = job.read("day_totals").where(F.col("_day") == _ALL_DAYS).select(*key, "total")
    return (
        _added_up(totals.unionByName(running_totals(sealed.rows, job.deployment)), key) if sealed else totals
    )


def _added_up(parts: DataFrame, key: list[str]) -> DataFrame:
    return parts.groupBy(*key).agg(F.sum("total").alias("total")).where(F.col("total") != 0)


def running_totals(standings: DataFrame, deployment: Deployment) -> DataFrame:
    """Returns the all-time sum of each key, from standings that keep one."""
    total = joined(term.column for term in terms_of(EVER))
    rows = standings.where(on_charts(chart.name for chart in sum_charts(deployment)))
    return rows.select(*audited_key(deployment), total.alias("total"))
