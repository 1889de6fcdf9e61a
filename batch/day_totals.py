"""Recounts the log for the audit.

It adds decimals a day at a time, and shares no sum with the running totals. The table also has the sum of all
its days, which follows the days that are recounted, so that no night has to read the others.
"""

from collections.abc import Collection
from functools import partial
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.changes import LogChange
from hitparade.batch.day_files import DayFiles, MostRows
from hitparade.batch.exact_sums import TOTAL, added_up, exact_sums, subtracted
from hitparade.batch.job import Job
from hitparade.config.model import Deployment
from hitparade.core.clock import DAY
from hitparade.lake.arrivals import events_between, events_of_busiest_day
from hitparade.ranking.aggregate import sum_charts
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.columns import any_of, between, on_charts
from hitparade.ranking.contributions import contributions, key_columns
from hitparade.ranking.duplicates import merge_ranges
from hitparade.ranking.limbs import exactly
from hitparade.ranking.narrowing import EVER
from hitparade.ranking.standings import Excluded, Standings, counted_events
from hitparade.ranking.terms import covered_by, terms_of
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import MEMBER, SCORE

_MOST_RANGES = 200
_OLD_DAYS_PER_NIGHT = 2
_ALL_DAYS = 2**62
"""This is the `_day` of the sums of all days."""
_SUMS = [(_ALL_DAYS, _ALL_DAYS + 1)]


class StoredDays(NamedTuple):
    audited: Mark
    """The days were stored at this mark."""
    days: list[int]
    turn: int
    """This is the last day that was recounted because its turn had come."""

    def in_turn(self) -> list[int]:
        """Returns the next old days to recount, though nothing is known to have changed them."""
        closed = (day for day in self.days if day < self.audited.as_of // DAY)
        return sorted(closed, key=lambda day: (day <= self.turn, day))[:_OLD_DAYS_PER_NIGHT]

    def changed(self, changes: list[LogChange], sealed: Standings | None) -> set[int]:
        """Returns the days that have changed, were open at the last audit, or have been sealed."""
        was_open = {day for day in self.days if day >= self.audited.as_of // DAY}
        gone = {day for day in self.days if sealed and day * DAY < sealed.mark.as_of}
        return {self.audited.as_of // DAY, *was_open, *gone, *(change.ts // DAY for change in changes)}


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
    ranges = [(-_ALL_DAYS, _ALL_DAYS)]
    if days is not None:
        ranges = merge_ranges([(day, day + 1) for day in sorted(days)], _MOST_RANGES)
        is_chosen &= any_of(between(start * DAY, end * DAY) for start, end in ranges)
    key = audited_key(deployment)
    time = F.unix_micros("ts")
    day = F.call_function("div", time - F.pmod(time, F.lit(DAY)), F.lit(DAY)).alias("_day")
    counted = counted_events(events, excluded, deployment, is_chosen)
    values = contributions(counted, sum_charts(deployment), deployment).withColumnRenamed("_value", TOTAL)
    totals = ArrowRows.of(values.select(day, *key, TOTAL)).each(partial(added_up, ["_day", *key]))

    files = DayFiles(job, key)
    earlier = [] if days is None else [files.read(ranges).each(subtracted), files.read(_SUMS)]
    busiest = events_of_busiest_day(job.lake)
    every = events_between(job.lake, 0, mark.position)
    most = MostRows(busiest, every if days is None else min(busiest * len(days), every))
    # Until the second write, the table is not trusted.
    files.replace(None if days is None else ranges, [totals], most, "unfinished")
    sums = [rows.each(_of_all_days) for rows in (files.read(ranges), *earlier)]
    keys = files.count_rows([*ranges, *_SUMS])
    files.replace(_SUMS, sums, MostRows(keys, keys), f"{deployment.definition} {turn}")
    within = " OR ".join(f"(_day >= {start} AND _day < {end})" for start, end in ranges)
    (row,) = job.lake.query("day_totals", f"SELECT count(DISTINCT _day) AS n FROM day_totals WHERE {within}")
    return int(row["n"])


def stored_days(job: Job, audited: Mark) -> StoredDays | None:
    """Returns None if the stored totals are not of today's definition, or lack the sums of all days."""
    definition, _, turn = (job.lake.last_note("day_totals") or "").partition(" ")
    if definition != job.deployment.definition or not turn:
        return None
    rows = job.lake.query("day_totals", f"SELECT DISTINCT _day FROM day_totals WHERE _day < {_ALL_DAYS}")
    return StoredDays(audited, sorted(row["_day"] for row in rows), int(turn))


def recounted_totals(job: Job, sealed: Standings | None) -> DataFrame:
    key = audited_key(job.deployment)
    totals = DayFiles(job, key).read(_SUMS)
    if sealed:
        totals = exact_sums([totals, ArrowRows.of(running_totals(sealed.rows, job.deployment))], key)
    return totals.as_frame(totals_schema(job.deployment))


def running_totals(standings: DataFrame, deployment: Deployment) -> DataFrame:
    """Returns the all-time sum of each key, from standings that keep one."""
    charts = [chart.name for chart in sum_charts(deployment)]
    limbs = [term.column for term in terms_of(EVER)]
    rows = ArrowRows.of(standings, [*audited_key(deployment), *limbs], on_charts(charts))
    return rows.each(partial(_with_total, charts, limbs)).as_frame(totals_schema(deployment))


def totals_schema(deployment: Deployment) -> str:
    return ", ".join([*(f"`{name}` string" for name in audited_key(deployment)), f"{TOTAL} {SCORE}"])


def _with_total(charts: list[str], limbs: list[str], standings: pa.Table) -> pa.Table:
    rows = standings.filter(pc.is_in(standings["chart"], pa.array(charts)))
    return rows.append_column(TOTAL, exactly([rows[name].fill_null(0).to_numpy() for name in limbs]))


def _of_all_days(rows: pa.Table) -> pa.Table:
    return rows.drop_columns("_day").append_column("_day", pa.repeat(_ALL_DAYS, len(rows)))
