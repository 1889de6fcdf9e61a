"""Recounts the log for the audit.

It adds decimals a day at a time, and shares no sum with the running totals.
"""

from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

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
) -> int:
    """Stores the totals of these days, or of all. Returns how many of them have events."""
    deployment = job.deployment
    is_chosen = covered_by(mark) & ~covered_by(sealed.mark if sealed else None)
    replaced = "true"
    if days is not None:
        ranges = merge_ranges([(day, day + 1) for day in sorted(days)], _MOST_RANGES)
        is_chosen &= any_of(between(start * DAY, end * DAY) for start, end in ranges)
        replaced = " OR ".join(f"(_day >= {start} AND _day < {end})" for start, end in ranges)
    counted = counted_events(events, excluded, deployment, is_chosen)
    time = F.unix_micros("ts")
    day = F.call_function("div", time - F.pmod(time, F.lit(DAY)), F.lit(DAY)).alias("_day")
    rows = contributions(counted, sum_charts(deployment), deployment)
    totals = rows.groupBy(day, *audited_key(deployment)).agg(F.sum("_value").alias("total"))
    # By day, so that a later night rewrites few files.
    ordered = totals.where(F.col("total") != 0).hint("rebalance", "_day")
    writer = table_writer(ordered, job.lake, "day_totals").mode("overwrite")
    writer.option("userMetadata", deployment.definition)
    (writer if days is None else writer.option("replaceWhere", replaced)).save(job.lake.path("day_totals"))
    (row,) = job.lake.query(
        "day_totals", f"SELECT count(DISTINCT _day) AS days FROM day_totals WHERE {replaced}"
    )
    return int(row["days"])


def stored_days(job: Job) -> list[int] | None:
    """Returns the days that have stored totals, or None if those are not of today's definition."""
    if job.lake.last_note("day_totals") != job.deployment.definition:
        return None
    return [row["_day"] for row in job.lake.query("day_totals", "SELECT DISTINCT _day FROM day_totals")]


def recounted_totals(job: Job, sealed: Standings | None) -> DataFrame:
    key = audited_key(job.deployment)
    parts = job.read("day_totals").select(*key, "total")
    if sealed:
        parts = parts.unionByName(running_totals(sealed.rows, job.deployment))
    return parts.groupBy(*key).agg(F.sum("total").alias("total")).where(F.col("total") != 0)


def running_totals(standings: DataFrame, deployment: Deployment) -> DataFrame:
    """Returns the all-time sum of each key, from standings that keep one."""
    total = joined(term.column for term in terms_of(EVER))
    rows = standings.where(on_charts(chart.name for chart in sum_charts(deployment)))
    return rows.select(*audited_key(deployment), total.alias("total"))
