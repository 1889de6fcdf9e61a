"""The nightly audit: finds every duplicate in the log, recounts the all-time totals, and repairs the rest.

It compares only all-time sums. An item that is repaired is recomputed in all its charts and windows.
"""

from dataclasses import dataclass, replace
from decimal import Decimal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.changes import Change, changes_since
from hitparade.batch.day_totals import recount_days, recounted_totals, running_totals, stored_days
from hitparade.batch.job import Job
from hitparade.charts.aggregate import key_columns, sum_charts
from hitparade.charts.columns import at, on_charts
from hitparade.charts.duplicates import without
from hitparade.charts.pinning import Pins
from hitparade.charts.standings import Standings, all_duplicates, recompute_items
from hitparade.clock import DAY, to_instant
from hitparade.config.windows import AllTime
from hitparade.lake.frames import table_writer
from hitparade.lake.reconciliations import Drift, read_reconciliations
from hitparade.schemas.marks import Mark

SMALL_LOG_BYTES = 500_000_000
"""Up to this size, every day is recounted every night."""

_NIGHTS_PER_ROUND = 7


@dataclass(frozen=True)
class Audit:
    standings: Standings
    """Repaired."""
    found: DataFrame
    """The duplicates that the run adds, with those that the hourly rules missed."""
    changes: list[Change]
    drift: Drift


def audit(
    job: Job, running: Standings, found: DataFrame, events: DataFrame, pins: Pins, *, full: bool
) -> Audit:
    mark, sealed = running.mark, job.sealed(running.mark.as_of)
    duplicates = pins.adopt(all_duplicates(events, sealed))
    missed = pins.add(without(duplicates, running.duplicates))
    found = found.unionByName(missed)
    audits = [row for row in read_reconciliations(job.lake) if row["run"] and row["kind"] == "nightly"]
    last = Mark(to_instant(audits[-1]["as_of"]), audits[-1]["log_position"], 0) if audits else None
    changes = changes_since(job, last, mark, events, found)

    audited_days, drifted = 0, pins.add(found.limit(0).select("item_id", F.lit(Decimal(0)).alias("drift")))
    if sum_charts(job.deployment):
        is_partial = last and audits[-1]["definition"] == job.deployment.definition and not full
        due = _due_days(job, last, changes, len(audits), sealed) if last and is_partial else None
        # Drift that no duplicate explains may lie in a stored day, and not in the running totals.
        for days in [None] if due is None else [due, None]:
            audited_days = recount_days(job, days, events, duplicates, mark, sealed)
            drifted = pins.add(_differences(job, running, sealed))
            if drifted.join(missed, "item_id", "left_anti").isEmpty():
                break

    ((totals, amount),) = drifted.agg(F.count("*"), F.sum(F.abs("drift"))).collect()
    suspects = drifted.select("item_id", F.lit(False).alias("is_copied")).union(
        missed.select("item_id", F.lit(True))
    )
    items = pins.add(suspects.groupBy("item_id").agg(F.max("is_copied").alias("is_copied")))
    causes = {
        "duplicates" if is_copied else "unexplained": n
        for is_copied, n in items.groupBy("is_copied").count().collect()
    }
    standings = replace(running, duplicates=duplicates.drop("item_id"))
    if causes:
        standings = recompute_items(standings, items.select("item_id"), events, job.deployment, sealed)
    drift = Drift(
        audited_days, totals, amount or Decimal(0), sum(causes.values()), ", ".join(sorted(causes)) or None
    )
    return Audit(standings, found, changes, drift)


def write_totals(job: Job, mark: Mark) -> None:
    totals = (
        recounted_totals(job, job.sealed(mark.as_of))
        if sum_charts(job.deployment)
        else job.read("totals").limit(0)
    )
    rows = totals.withColumns(
        {
            "as_of": at(mark.as_of),
            "log_position": F.lit(mark.position).cast("long"),
            "definition": F.lit(job.deployment.definition),
        }
    )
    table_writer(rows, job.lake, "totals").mode("overwrite").save(job.lake.path("totals"))


def _due_days(
    job: Job, last: Mark, changes: list[Change], night: int, sealed: Standings | None
) -> set[int] | None:
    """Those that changed, were open at the last audit or were sealed, and this night's share. None is all."""
    if job.lake.size("events") <= SMALL_LOG_BYTES or (stored := stored_days(job)) is None:
        return None
    share = {day for day in stored if (day - night) % _NIGHTS_PER_ROUND == 0 or day >= last.as_of // DAY}
    gone = {day for day in stored if sealed and day * DAY < sealed.mark.as_of}
    return {last.as_of // DAY, *share, *gone, *(change.ts // DAY for change in changes)}


def _differences(job: Job, running: Standings, sealed: Standings | None) -> DataFrame:
    """The `item_id` and `drift` of each key whose running total is not the recounted one."""
    deployment, key = job.deployment, key_columns(job.deployment)
    charts = [c.name for c in sum_charts(deployment) if any(isinstance(w.kind, AllTime) for w in c.windows)]
    parts = recounted_totals(job, sealed).withColumn("total", -F.col("total"))
    if charts:
        parts = parts.unionByName(running_totals(running.rows, deployment))
    drifts = parts.where(on_charts(charts)).groupBy(*key).agg(F.sum("total").alias("drift"))
    return drifts.where(F.col("drift") != 0).select("item_id", "drift")
