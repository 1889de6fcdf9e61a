"""The nightly audit finds every duplicate in the log, recounts the all-time totals, and repairs any drift.

It compares the all-time sums of all items, and every other window and measure of a share of them. An item
that is repaired is recomputed in all its charts and windows.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.changes import LogChange, changes_since
from hitparade.batch.day_totals import (
    audited_key,
    recount_days,
    recounted_totals,
    running_totals,
    stored_days,
    totals_schema,
)
from hitparade.batch.duplicate_audit import search_duplicates
from hitparade.batch.exact_sums import TOTAL, exact_sums, subtracted
from hitparade.batch.job import Job
from hitparade.batch.window_audit import drifted_items
from hitparade.core.clock import DAY
from hitparade.lake.reconciliations import UNEXPLAINED, Drift, read_reconciliations
from hitparade.lake.runs import Run, read_runs
from hitparade.ranking.aggregate import sum_charts
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.columns import any_of, between, union
from hitparade.ranking.contributions import contributions
from hitparade.ranking.duplicates import DELIVERY, dated_near
from hitparade.ranking.judging import rejudge
from hitparade.ranking.limits import after_verdicts
from hitparade.ranking.pinning import Pins
from hitparade.ranking.standings import Advance, Standings, counted_events, recompute_items
from hitparade.ranking.terms import covered_by
from hitparade.schemas.marks import Mark, Revision

SMALL_LOG_BYTES = 500_000_000
"""Up to this size, every day and every item is recounted every night."""

_NIGHTS_PER_ROUND = 7


@dataclass(frozen=True)
class Audit:
    step: Advance
    """This has the repaired standings, and the duplicates and verdicts that the hourly rules missed."""
    changes: list[LogChange]
    drift: Drift
    reinstated: DataFrame
    """These deliveries count again, but are still stored as duplicates."""


def audit(job: Job, step: Advance, events: DataFrame, revision: Revision, pins: Pins, *, full: bool) -> Audit:
    running = step.standings
    mark = step.standings.mark
    sealed = job.sealed(step.standings.mark.as_of)
    assert step.found is not None
    last, nights = last_audit(job)
    is_large = job.lake.size("events") > SMALL_LOG_BYTES
    is_alike = last and (last.definition, last.revision) == (job.deployment.definition, revision)
    # On a usual night, all that the last audit found still holds for the events up to its mark.
    since = last.mark if last and is_alike and is_large and not full else None
    duplicates, missed, reinstated = search_duplicates(
        job, running, events, sealed, pins, since=since, is_large=is_large
    )
    found = step.found.unionByName(missed)
    verdicts = step.verdicts
    causes = {"duplicates": missed.unionByName(reinstated)}
    changed = found.select("ts").union(reinstated.select("ts"))
    stored = stored_days(job, since) if since else None
    turns = stored.in_turn() if stored else []
    # Without stored days there are no turns, so all limits are judged.
    touched = changed.union(_times_due(events, stored.audited, turns)) if stored else None
    flipped = rejudge(
        running.limited, events, duplicates, touched, job.deployment, sealed.mark if sealed else None
    )
    if flipped is not None and verdicts is not None:
        verdicts = verdicts.unionByName(pins.adopt(flipped))
        causes["limits"] = flipped
        changed = changed.union(verdicts.select("ts"))
    standings = Standings(mark, running.rows, duplicates, after_verdicts(running.limited, flipped))
    changes = changes_since(job, last.mark if last else None, mark, events, changed)

    audited_days = 0
    drifted = pins.add(found.limit(0).select("item_id", F.lit(Decimal(0)).alias(TOTAL)))
    unexplained = drifted
    if sum_charts(job.deployment):
        due = {*turns, *stored.changed(changes, sealed)} if stored else None
        expected = _expected_drift(job, running, standings, causes.values(), events, pins)
        # Drift that nothing explains may lie in a stored day, and not in the running totals.
        for days in [None] if due is None else [due, None]:
            turn = turns[-1] if turns else 0
            audited_days = recount_days(job, days, events, standings.excluded, mark, sealed, turn)
            drifted = pins.add(_differences(job, running, sealed))
            unexplained = drifted if expected is None else pins.add(_drift_by_key(job, drifted, expected))
            if unexplained.isEmpty():
                break

    ((totals, amount),) = drifted.agg(F.count("*"), F.sum(F.abs(TOTAL))).collect()
    is_in_turn = F.pmod(F.xxhash64("item_id"), F.lit(_NIGHTS_PER_ROUND)) == nights % _NIGHTS_PER_ROUND
    chosen = is_in_turn if is_large and not full else F.lit(True)
    others = drifted_items(running, events, sealed, job.deployment, chosen)
    causes[UNEXPLAINED] = union([unexplained, *others], "item_id")
    suspects = (frame.select("item_id", F.lit(name).alias("cause")) for name, frame in causes.items())
    items = pins.add(reduce(DataFrame.union, suspects).distinct())
    ((repaired, names),) = items.agg(F.count_distinct("item_id"), F.collect_set("cause")).collect()
    if repaired:
        repairs = items.select("item_id").distinct()
        standings = recompute_items(standings, repairs, events, job.deployment, sealed)
    drift = Drift(audited_days, totals, amount or Decimal(0), repaired, ", ".join(sorted(names)) or None)
    return Audit(Advance(standings, found, verdicts), changes, drift, reinstated)


def last_audit(job: Job) -> tuple[Run | None, int]:
    """Returns the last audit, and how many there have been."""
    numbers = [
        row["run"] for row in read_reconciliations(job.lake) if row["run"] and row["kind"] == "nightly"
    ]
    return next((run for run in read_runs(job.lake) if run.number in numbers[-1:]), None), len(numbers)


def _times_due(events: DataFrame, since: Mark, days: Iterable[int]) -> DataFrame:
    is_in_turn = any_of(between(day * DAY, (day + 1) * DAY) for day in days)
    return events.where(~covered_by(since) | is_in_turn).select("ts")


def _differences(job: Job, running: Standings, sealed: Standings | None) -> DataFrame:
    """Returns how far each key's running total is off the recounted one."""
    recounted = recounted_totals(job, sealed)
    if not _all_time_charts(job):
        return recounted.limit(0)
    return _drift_by_key(job, running_totals(running.rows, job.deployment), recounted)


def _expected_drift(
    job: Job,
    running: Standings,
    right: Standings,
    misjudged: Iterable[DataFrame],
    events: DataFrame,
    pins: Pins,
) -> DataFrame | None:
    """Returns what misjudged deliveries have added to the running totals, or None if there are none."""
    deployment = job.deployment
    deliveries = reduce(DataFrame.union, (frame.select("ts", *DELIVERY) for frame in misjudged))
    if deliveries.isEmpty():
        return None
    own = events.join(deliveries, DELIVERY, "left_semi")
    near = dated_near(deliveries, 0) & covered_by(right.mark)
    was, should_be = (
        contributions(
            counted_events(own, each.excluded, deployment, near), sum_charts(deployment), deployment
        ).withColumnRenamed("_value", TOTAL)
        for each in (running, right)
    )
    return pins.add(_drift_by_key(job, was, should_be))


def _drift_by_key(job: Job, more: DataFrame, less: DataFrame) -> DataFrame:
    """Returns one `TOTAL` minus the other, where that is not zero."""
    key = audited_key(job.deployment)
    plus, minus = (ArrowRows.of(frame, [*key, TOTAL]) for frame in (more, less))
    drifts = exact_sums([plus, minus.each(subtracted)], key)
    return drifts.each(partial(_on_charts, _all_time_charts(job))).as_frame(totals_schema(job.deployment))


def _on_charts(names: list[str], rows: pa.Table) -> pa.Table:
    return rows.filter(pc.is_in(rows["chart"], pa.array(names, pa.string())))


def _all_time_charts(job: Job) -> list[str]:
    return [c.name for c in sum_charts(job.deployment) if c.has_all_time]
