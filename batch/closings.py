"""Final boards. A day, week, month or season gets them even if no run falls on its end."""

from collections.abc import Iterable, Iterator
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
from hitparade.config.windows import Seasons, Window
from hitparade.console import counted, warn
from hitparade.lake.moderation import read_moderation
from hitparade.lake.runs import Run, defined_since, latest_full_run, next_run_number, record_run
from hitparade.lake.seals import read_seal

_MOST_PER_RUN = 14


class Period(NamedTuple):
    end: Instant
    window: str


def due_periods(job: Job, runs: list[Run], as_of: Instant, changes: Iterable[Change] = ()) -> list[Period]:
    """Those that have ended since the last run, and those whose final boards lack some of the `changes`."""
    if (previous := latest_full_run(runs)) is None:
        return []
    definition, seal, due = job.deployment.definition, read_seal(job.lake), set()
    began = defined_since(runs, definition)
    for name, window in job.deployment.windows.items():
        if not any(window in chart.windows for chart in job.deployment.charts.values()):
            continue
        stored = {run.mark.as_of: run for run in runs if run.window in (None, name)}
        since = [Change(ts, 0) for ts in _starts(window, previous.mark.as_of, as_of)]
        for ts, position in [*since, *changes]:
            # An unset time is often year 1, where a calendar overflows.
            if (end := window.period_end(max(ts, 0))) is None or end >= as_of:
                continue
            is_whole = seal is None or seal.mark.as_of <= (window.start(end) or 0)
            # Only a backfill may rewrite the past under another definition.
            run = stored.get(end)
            is_outdated = (
                run.definition == definition and run.mark.position < position if run else end > began
            )
            if is_whole and is_outdated:
                due.add(Period(end, name))
    periods = sorted(due)
    if left := periods[:-_MOST_PER_RUN]:
        first, last = format_instant(left[0].end), format_instant(left[-1].end)
        warn(
            f"the final boards of {counted(len(left), 'older period')} are missing or outdated. "
            f"Run `hitparade batch hourly --from {first} --to {last} --every day`."
        )
    return periods[-_MOST_PER_RUN:]


def _starts(window: Window, first: Instant, last: Instant) -> Iterator[Instant]:
    """A time in each period from the first to the last."""
    seasons = window.kind.starts if isinstance(window.kind, Seasons) else ()
    time: Instant | None = max(first, min(seasons, default=first))
    while time is not None and time < last:
        yield time
        time = window.period_end(time)


def close_period(job: Job, period: Period, events: DataFrame, old: Standings | None, new: Standings) -> None:
    """From `old`, if that lies in the period. Else it is recounted, less what `new` excludes."""
    window = job.deployment.windows[period.window]
    part, mark = only_window(job.deployment, window), replace(new.mark, as_of=period.end)
    old = old if old and window.period_end(old.mark.as_of) == period.end else None
    with Pins() as pins:
        if old:
            step = advance(old, events, mark, part, thorough=True, sealed=None)
            rows = step.standings.rows
            pins.callback(step.release)
        else:
            rows = recount(
                events.where(between(window.start(period.end), period.end)), new.excluded, mark, part
            )
        write_snapshot(job, pins.add(rank(rows, part, hidden=read_moderation(job.lake).hidden)), mark, part)
    record_run(job.lake, Run(next_run_number(job.lake), mark, job.deployment.definition, None, period.window))
