"""Keeps the table `totals`.

An audit writes it whole, and a run that applies corrections mends their items.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.audit import last_audit
from hitparade.batch.day_totals import recounted_totals, running_totals
from hitparade.batch.job import Job
from hitparade.lake.frames import as_rows_of, delta_writer
from hitparade.ranking.aggregate import sum_charts
from hitparade.ranking.columns import at, on_charts
from hitparade.ranking.narrowing import unbounded
from hitparade.ranking.standings import Standings, recount_items
from hitparade.schemas.marks import Mark


def write_totals(job: Job, mark: Mark) -> None:
    has_sums = sum_charts(job.deployment)
    totals = recounted_totals(job, job.sealed(mark.as_of)) if has_sums else job.read("totals").limit(0)
    _store(job, _as_rows(job, totals, mark))


def correct_totals(job: Job, standings: Standings, items: DataFrame, events: DataFrame) -> None:
    audited, _ = last_audit(job)
    if audited and audited.definition == job.deployment.definition and sum_charts(job.deployment):
        lasting = unbounded(job.deployment)
        mark = standings.mark
        recounted = running_totals(
            recount_items(standings, items, events, lasting, job.sealed(mark.as_of)), lasting
        )
        kept = as_rows_of(job.read("totals").join(items, "item_id", "left_anti"), job.lake, "totals")
        _store(job, _as_rows(job, recounted, mark).unionByName(kept))


def _as_rows(job: Job, totals: DataFrame, mark: Mark) -> DataFrame:
    sums = on_charts(chart.name for chart in job.deployment.charts.values() if chart.measure == "sum")
    rows = totals.where(sums & (F.col("total") != 0)).withColumns(
        {
            "as_of": at(mark.as_of),
            "log_position": F.lit(mark.position).cast("long"),
            "definition": F.lit(job.deployment.definition),
        }
    )
    return as_rows_of(rows, job.lake, "totals")


def _store(job: Job, rows: DataFrame) -> None:
    delta_writer(rows).mode("overwrite").save(job.lake.path("totals"))
