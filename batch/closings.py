"""Final boards. A day, week, month or season gets them even if no run falls on its end."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from pyspark.sql import DataFrame

from hitparade.batch.changes import Change
from hitparade.batch.job import Job
from hitparade.batch.snapshots import write_snapshot
from hitparade.charts.columns import between
from hitparade.charts.narrowing import only_window
from hitparade.charts.pinning import Pins
from hitparade.charts.rank import rank
from hitparade.charts.standings import Standings, advance, recount
from hitparade.clock import Instant, format_instant
from hitparade.console import counted, warn
from hitparade.lake.runs import Run, latest_full_run, next_run_number, record_run
from hitparade.lake.seals import read_seal

_MOST_PER_RUN = 14


class Period(NamedTuple):
    end: Instant
    window: str


def due_periods(job: Job, runs: list[Run], as_of: Instant, changes: Iterable[Change] = ()) -> list[Period]:
    """Those that were open at the last run, and those whose final boards lack some of the `changes`."""
    if (previous := latest_full_run(runs)) is None:
        return []
    began = next(run.mark.as_of for run in runs if run.standings_version is not None)
    seal, due = read_seal(job.lake), set()
    for name, window in job.deployment.windows.items():
        if not any(window in chart.windows for chart in job.deployment.charts.values()):
            continue
        stored = {run.mark.as_of: run.mark.position for run in runs if run.window in (None, name)}
        for ts, position in [Change(previous.mark.as_of, 0), *changes]:
            if (end := window.period_end(ts)) is None or end >= as_of:
                continue
            is_whole = seal is None or seal.mark.as_of <= (window.start(end) or 0)
            if is_whole and (stored[end] < position if end in stored else end > began):
                due.add(Period(end, name))
    periods = sorted(due)
    if left := periods[:-_MOST_PER_RUN]:
        first, last = format_instant(left[0].end), format_instant(left[-1].end)
        warn(
            f"the final boards of {counted(len(left), 'older period')} are missing or outdated. "
            f"Run `hitparade batch hourly --from {first} --to {last} --every day`."
        )
    return periods[-_MOST_PER_RUN:]


def close_period(job: Job, period: Period, events: DataFrame, old: Standings | None, new: Standings) -> None:
    """From `old`, if that lies in the period. Else it is recounted, less the duplicates of `new`."""
    window = job.deployment.windows[period.window]
    part, mark = only_window(job.deployment, window), replace(new.mark, as_of=period.end)
    events = events if old else events.where(between(window.start(period.end), period.end))
    with Pins() as pins:
        if old:
            step = advance(old, events, mark, part, thorough=True, sealed=None)
            rows = step.standings.rows
            if step.found is not None:
                pins.adopt(step.found)
        else:
            rows = recount(events, new.duplicates, mark, part)
        write_snapshot(job, pins.add(rank(rows, part)), mark, part)
    record_run(job.lake, Run(next_run_number(job.lake), mark, job.deployment.definition, None, period.window))
