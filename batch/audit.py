"""The nightly audit: finds every duplicate in the log, recounts the all-time totals, and repairs the rest.

It compares only all-time sums. An item that is repaired is recomputed in all its charts and windows.
"""

from dataclasses import dataclass
from decimal import Decimal

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.changes import Change, changes_since
from hitparade.batch.day_totals import recount_days, recounted_totals, running_totals, stored_days
from hitparade.batch.job import Job
from hitparade.charts.aggregate import key_columns, sum_charts
from hitparade.charts.columns import on_charts
from hitparade.charts.duplicates import without
from hitparade.charts.limits import after_verdicts, rejudge
from hitparade.charts.pinning import Pins
from hitparade.charts.standings import Advance, Standings, all_duplicates, recompute_items
from hitparade.clock import DAY
from hitparade.config.windows import AllTime
from hitparade.lake.reconciliations import Drift, read_reconciliations
from hitparade.lake.runs import Run, read_runs
from hitparade.schemas.marks import Mark, Revision

SMALL_LOG_BYTES = 500_000_000
"""Up to this size, every day is recounted every night."""

_NIGHTS_PER_ROUND = 7


@dataclass(frozen=True)
class Audit:
    step: Advance
    """With repaired standings, and with the duplicates and verdicts that the hourly rules missed."""
    changes: list[Change]
    drift: Drift


def audit(job: Job, step: Advance, events: DataFrame, revision: Revision, pins: Pins, *, full: bool) -> Audit:
    running, mark, sealed = step.standings, step.standings.mark, job.sealed(step.standings.mark.as_of)
    assert step.found is not None
    duplicates = pins.adopt(all_duplicates(events, sealed))
    missed = pins.add(without(duplicates, running.duplicates))
    found, verdicts = step.found.unionByName(missed), step.verdicts
    explained, changed = missed.select("item_id", F.lit("duplicates").alias("cause")), found.select("ts")
    flipped = rejudge(running.limited, events, duplicates, None, job.deployment)
    if flipped is not None and verdicts is not None:
        verdicts = verdicts.unionByName(pins.adopt(flipped))
        explained = explained.union(flipped.select("item_id", F.lit("limits")))
        changed = changed.union(verdicts.select("ts"))
    standings = Standings(
        mark, running.rows, duplicates.drop("item_id"), after_verdicts(running.limited, flipped)
    )
    last, nights = last_audit(job)
    changes = changes_since(job, last.mark if last else None, mark, events, changed)

    audited_days, drifted = 0, pins.add(found.limit(0).select("item_id", F.lit(Decimal(0)).alias("drift")))
    if sum_charts(job.deployment):
        is_partial = last and (last.definition, last.revision) == (job.deployment.definition, revision)
        due = _due_days(job, last.mark, changes, nights, sealed) if last and is_partial and not full else None
        # Drift that nothing explains may lie in a stored day, and not in the running totals.
        for days in [None] if due is None else [due, None]:
            audited_days = recount_days(job, days, events, standings.excluded, mark, sealed)
            drifted = pins.add(_differences(job, running, sealed))
            if drifted.join(explained, "item_id", "left_anti").isEmpty():
                break

    ((totals, amount),) = drifted.agg(F.count("*"), F.sum(F.abs("drift"))).collect()
    suspects = explained.union(drifted.select("item_id", F.lit("unexplained")))
    items = pins.add(
        suspects.groupBy("item_id").agg(F.min("cause").alias("cause"))
    )  # "unexplained" sorts last
    causes = [(row["cause"], row["count"]) for row in items.groupBy("cause").count().collect()]
    if causes:
        standings = recompute_items(standings, items.select("item_id"), events, job.deployment, sealed)
    repaired, cause = sum(count for _, count in causes), ", ".join(sorted(name for name, _ in causes))
    drift = Drift(audited_days, totals, amount or Decimal(0), repaired, cause or None)
    return Audit(Advance(standings, found, verdicts), changes, drift)


def last_audit(job: Job) -> tuple[Run | None, int]:
    """And how many there have been."""
    numbers = [
        row["run"] for row in read_reconciliations(job.lake) if row["run"] and row["kind"] == "nightly"
    ]
    return next((run for run in read_runs(job.lake) if run.number in numbers[-1:]), None), len(numbers)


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
