"""Keeps the table `totals`.

An audit writes it whole, and a run that applies corrections mends their items.
"""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.audit import last_audit
from hitparade.batch.day_totals import recounted_totals, running_totals
from hitparade.batch.job import Job
from hitparade.lake.frames import as_rows_of, delta_writer, save
from hitparade.ranking.aggregate import sum_charts
from hitparade.ranking.columns import at, on_charts
from hitparade.ranking.contributions import ranked_item
from hitparade.ranking.narrowing import only_charts, unbounded
from hitparade.ranking.standings import Standings, recount, recount_items
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import RANKED


def write_totals(job: Job, mark: Mark) -> None:
    has_sums = sum_charts(job.deployment)
    totals = recounted_totals(job, job.sealed(mark.as_of)) if has_sums else job.read("totals").limit(0)
    _store(job, _as_rows(job, totals, mark))


def correct_totals(job: Job, standings: Standings, items: DataFrame, events: DataFrame) -> None:
    audited, _ = last_audit(job)
    if audited and audited.definition == job.deployment.definition and sum_charts(job.deployment):
        mark = standings.mark
        sealed = job.sealed(mark.as_of)
        lasting = unbounded(job.deployment)
        of_others = on_charts(chart.name for chart in lasting.charts.values() if chart.item)
        rows = recount_items(standings, items, events, lasting, sealed).where(~of_others)
        # The table has no items of events for a chart that ranks something else, so that is recounted whole.
        if (whole := only_charts(lasting, lambda chart: bool(chart.item) and chart.measure == "sum")).charts:
            recounted = recount(events, standings.excluded, mark, whole, sealed)
            rows = rows.unionByName(recounted, allowMissingColumns=True)
        kept = job.read("totals").where(~of_others).join(items, "item_id", "left_anti")
        corrected = _as_rows(job, running_totals(rows, lasting), mark)
        _store(job, corrected.unionByName(as_rows_of(kept, job.lake, "totals")))


def _as_rows(job: Job, totals: DataFrame, mark: Mark) -> DataFrame:
    sums = on_charts(chart.name for chart in job.deployment.charts.values() if chart.measure == "sum")
    if RANKED in totals.columns:
        ranked = totals.withColumn("item_id", ranked_item(totals))
        totals = ranked.groupBy("chart", *job.deployment.dimensions, "item_id").agg(
            F.sum("total").alias("total")
        )
    rows = totals.where(sums & (F.col("total") != 0)).withColumns(
        {
            "as_of": at(mark.as_of),
            "log_position": F.lit(mark.position).cast("long"),
            "definition": F.lit(job.deployment.definition),
        }
    )
    return as_rows_of(rows, job.lake, "totals")


def _store(job: Job, rows: DataFrame) -> None:
    save(delta_writer(rows).mode("overwrite"), job.lake, "totals")
