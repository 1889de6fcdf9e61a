"""Applies retention.

An event leaves the log only after the sealed standings hold it, so no recount loses it.
"""

import math
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.batch.upkeep.chunks import rewrite, table_files
from hitparade.batch.upkeep.news import expire_news
from hitparade.config.model import Deployment
from hitparade.config.periods import kept_periods
from hitparade.config.windows import Calendar
from hitparade.core.clock import DAY, Instant, format_instant, now
from hitparade.core.console import warn
from hitparade.lake.catalog import current_revision
from hitparade.lake.file_rows import forget_sealed_rows
from hitparade.lake.frames import save, sql_time, table_writer
from hitparade.lake.pieces import packed, pieces
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.review import held_events
from hitparade.lake.runs import Run, defined_since, find_boundary, latest_full_run, read_runs, record_expiry
from hitparade.lake.sealed import read_sealed
from hitparade.lake.seals import ORPHANS, Seal, counting, read_seal, record_seal
from hitparade.ranking.columns import on_charts
from hitparade.ranking.duplicates import DELIVERY, without
from hitparade.ranking.limit_periods import longest
from hitparade.ranking.limits import rules
from hitparade.ranking.narrowing import unbounded
from hitparade.ranking.pinning import Pins
from hitparade.ranking.standings import all_duplicates, all_excluded, recount
from hitparade.ranking.terms import covered_by
from hitparade.schemas.marks import Mark

_GRACE = 7 * DAY


def seal_events(job: Job) -> int:
    """Returns the number of deliveries that were folded into the sealed standings."""
    count = 0
    seal = read_seal(job.lake)
    if mark := _horizon(job, seal):
        count = job.log.read().where(covered_by(mark) & ~covered_by(seal.mark if seal else None)).count()
        if count:
            seal = _seal(job, mark)
    if seal:  # This also finishes the work of a run that died here.
        _remove(job, _removable(seal.mark, job.deployment))
        forget_sealed_rows(job.lake)
    return count


def expire_rows(job: Job) -> None:
    retention = job.deployment.retention
    last = latest_full_run(runs := read_runs(job.lake))
    present = _trusted_present(runs)
    expire_news(job.lake, present)
    if retention.quarantine:
        rewrite(job, "quarantine", f"arrived_at < {sql_time(present - retention.quarantine)}", into_files=0)
    if retention.snapshots and last:
        horizon = min(last.mark.as_of, present) - retention.snapshots
        record_expiry(job.lake, horizon)
        for table in ("snapshots", "restatements"):
            rewrite(job, table, f"as_of < {sql_time(horizon)} AND NOT is_final", into_files=0)


def _trusted_present(runs: list[Run]) -> Instant:
    """Returns the present, but believes a leap of the clock only once it has lasted a day.

    Redis may share a wrong clock, and nothing brings deleted rows back.
    """
    settled = [run.finished_at for run in runs if run.finished_at <= now() - DAY]
    return max(settled) + DAY if settled else now()


def _horizon(job: Job, seal: Seal | None) -> Mark | None:
    """Returns how far events may be sealed.

    It spares what a window held a day ago, since a stream may be behind, and a final board may be restated.
    """
    deployment = job.deployment
    boundary = find_boundary(runs := read_runs(job.lake), deployment.definition)
    # A sealed event can no longer be corrected, so corrections that no run has applied go first.
    if not (boundary and deployment.retention.events) or boundary.revision != current_revision(job.lake):
        return None
    as_of = min(boundary.mark.as_of, _trusted_present(runs))
    grace_ends = defined_since(runs, deployment.definition) + _GRACE
    if seal and (gone := sorted(seal.charts.keys() - deployment.charts.keys())) and as_of < grace_ends:
        warn(
            f"retention keeps all events until {format_instant(grace_ends)}, and then drops the sealed "
            f"totals of {', '.join(gone)}. To keep those, define the chart again."
        )
        return None
    starts = (
        window.earliest_start(as_of - DAY) for chart in deployment.charts.values() for window in chart.windows
    )
    kept = (period.start for period in kept_periods(deployment, as_of - DAY))
    horizon = min([as_of - deployment.retention.events, *(x for x in (*starts, *kept) if x is not None)])
    for held in held_events(ReadOnlyLake(job.lake.folder, deployment), 1)[1]:
        if held["ts"] < horizon:
            warn(f"retention keeps the events from {held['event_id']} on, which awaits `hitparade review`")
            horizon = held["ts"]
    # A limit's period is never split, unless it is of the calendar: `_removable` sees to those.
    lengths = (rule.limit.every for rule in rules(deployment))
    horizon -= horizon % math.lcm(*(length for length in lengths if not isinstance(length, Calendar)))
    return Mark(
        max(horizon, seal.mark.as_of) if seal else horizon, boundary.mark.position, boundary.mark.last_arrival
    )


def _seal(job: Job, mark: Mark) -> Seal:
    lake = job.lake
    lasting = unbounded(job.deployment)
    events = job.events(current_revision(job.lake))
    old = read_sealed(job.spark, lake, lasting, mark.as_of)
    with Pins() as pins:
        duplicates = pins.adopt(all_duplicates(events, lasting, old))
        excluded = all_excluded(events.where(covered_by(mark)), duplicates, lasting, pins)
        # Different values are most often people, so they are kept only for a window that needs them.
        needless = (c.name for c in job.deployment.charts.values() if c.distinct and not c.has_all_time)
        rows = recount(events, excluded, mark, lasting, old).where(~on_charts(needless))
        save(rows.write.format("delta").mode("overwrite").option("overwriteSchema", True), lake, "sealed")
        _keep_orphans(job, events, duplicates if old is None else without(duplicates, old.duplicates), mark)
    charts = {name: counting(chart) for name, chart in job.deployment.charts.items()}
    record_seal(lake, seal := Seal(mark, lake.open("sealed").version(), charts))
    return seal


def _keep_orphans(job: Job, events: DataFrame, duplicates: DataFrame, mark: Mark) -> None:
    """A copy that outlives its event would look like the first."""
    staying = events.where(~covered_by(mark)).join(duplicates.select(DELIVERY), DELIVERY, "left_semi")
    orphans = staying.join(events.where(covered_by(mark)).select("event_id"), "event_id", "left_semi")
    rows = orphans.select("ts", *DELIVERY).withColumns(
        {
            "reason": F.lit("duplicate"),
            "found_at": F.lit(mark.position).cast("long"),
            "definition": F.lit(ORPHANS),
        }
    )
    save(table_writer(rows, job.lake, "exclusions").mode("append"), job.lake, "exclusions")


def _removable(sealed: Mark, deployment: Deployment) -> Mark:
    """Spares the sealed events that may share a calendar limit's period with events that are not sealed."""
    periods = (rule.limit.every for rule in rules(deployment))
    reach = max((longest(every) for every in periods if isinstance(every, Calendar)), default=0)
    return replace(sealed, as_of=sealed.as_of - reach)


def _remove(job: Job, mark: Mark) -> None:
    is_sealed = f"ts < {sql_time(mark.as_of)} AND log_position <= {mark.position}"
    files = [
        file
        for file in table_files(job, "events")
        if (file.get("min.ts") or 0) < mark.as_of and (file.get("min.log_position") or 0) <= mark.position
    ]
    for chunk in packed(pieces("events", files)):
        rewrite(job, "events", f"{chunk.condition} AND {is_sealed}", into_files=0)
    for table in ("exclusions", "limited") if job.deployment.has_verdicts else ("exclusions",):
        rewrite(job, table, is_sealed, into_files=0)
