"""Stores the final boards of each day, week, month or season, even if no run falls on its end.

Late events and voids restate them, always under the definition and the catalog that they closed with.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.changes import LogChange
from hitparade.batch.finals import Closed, ClosedPeriod, Finals, used_windows
from hitparade.batch.job import Job
from hitparade.batch.snapshots import write_snapshot
from hitparade.config.model import Deployment
from hitparade.config.windows import Seasons, Window
from hitparade.core.clock import Instant, format_instant
from hitparade.core.console import counted, note, warn
from hitparade.lake.arrivals import remembered_from
from hitparade.lake.catalog_history import attributes_at, is_remembered
from hitparade.lake.moderation import read_moderation
from hitparade.lake.runs import Run, defined_since, latest_full_run, next_run_number, record_run
from hitparade.lake.seals import whole_since
from hitparade.lake.tables import Lake
from hitparade.ranking.catalog import with_catalog
from hitparade.ranking.columns import between
from hitparade.ranking.limits import rules
from hitparade.ranking.narrowing import only_window
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import rank
from hitparade.ranking.standings import Standings, advance, all_excluded, recount
from hitparade.schemas.marks import Mark, Revision

_MOST_PER_RUN = 14
_TIME_ZONE = "spark.sql.session.timeZone"


def due_periods(
    job: Job, runs: list[Run], as_of: Instant, changes: Iterable[LogChange] = ()
) -> list[ClosedPeriod]:
    """Returns the periods that have ended since the last run, or whose final boards lack some `changes`."""
    if (previous := latest_full_run(runs)) is None:
        return []
    finals = Finals(job.lake, runs)
    sealed_until = whole_since(job.lake)
    due = set()
    began = defined_since(runs, job.deployment.definition)
    changes = list(changes)
    for window in finals.windows:
        is_todays = window in used_windows(job.deployment)
        since = [LogChange(ts, 0) for ts in _starts(window, previous.mark.as_of, as_of)]
        for ts, position in [*since, *changes]:
            # An unset time is often year 1, where a calendar overflows.
            if (end := window.period_end(max(ts, 0))) is None or end >= as_of:
                continue
            if closed := finals.closed(period := ClosedPeriod(end, window.name)):
                is_its_own = closed.deployment is not None and window in used_windows(closed.deployment)
                is_outdated = is_its_own and closed.position < position
            else:
                is_outdated = is_todays and end > began
            if is_outdated and (sealed_until is None or sealed_until <= (window.start(end) or 0)):
                due.add(period)
    periods = sorted(due)
    if left := periods[:-_MOST_PER_RUN]:
        first = format_instant(left[0].end)
        last = format_instant(left[-1].end)
        warn(
            f"the final boards of {counted(len(left), 'older period')} are missing or outdated. "
            f"Run `hitparade batch hourly --from {first} --to {last} --every day`."
        )
    return periods[-_MOST_PER_RUN:]


def _starts(window: Window, first: Instant, last: Instant) -> Iterator[Instant]:
    """Yields a time in each period from the first to the last."""
    seasons = window.kind.starts if isinstance(window.kind, Seasons) else ()
    time: Instant | None = max(first, min(seasons, default=first))
    while time is not None and time < last:
        yield time
        time = window.period_end(time)


@dataclass(frozen=True)
class Closer:
    """Stores the snapshots of one run, which has read the `events` under `revision`."""

    job: Job
    finals: Finals
    events: DataFrame
    revision: Revision

    def store_snapshot(self, boards: DataFrame, standings: Standings) -> None:
        """Stores the run's snapshot.

        If a period ends at its time and has closed before, it keeps the definition that it closed with.
        """
        names = {window.name for window in self.finals.windows} if not self.job.redefines_finals else ()
        periods = (ClosedPeriod(standings.mark.as_of, name) for name in sorted(names))
        kept = {p: closed for p in periods if (closed := self.finals.closed_otherwise(p, self.revision))}
        write_snapshot(self.job, boards, standings.mark, sparing=[period.window for period in kept])
        for period, closed in kept.items():
            self._restate(period, closed, standings)
            note(
                f"The final boards of '{period.window}' keep the charts and the catalog that they closed "
                "with. --redefine-finals makes them under today's."
            )

    def close(self, period: ClosedPeriod, old: Standings | None, new: Standings) -> None:
        """Stores the final boards of a period.

        They continue from `old` if that lies in the period. Otherwise they are recounted, less what `new`
        excludes.
        """
        if closed := self.finals.closed_otherwise(period, self.revision):
            self._restate(period, closed, new)
            return
        window = self.job.deployment.windows[period.window]
        part = only_window(self.job.deployment, window)
        mark = replace(new.mark, as_of=period.end)
        with Pins() as pins:
            if old and window.period_end(old.mark.as_of) == period.end:
                first = remembered_from(self.job.lake, old.mark)
                step = advance(old, self.events, mark, part, remembered_from=first, sealed=None)
                rows = step.standings.rows
                pins.callback(step.release)
            else:
                events = self.events.where(between(window.start(period.end), period.end))
                rows = recount(events, new.excluded, mark, part)
            _store_final(self.job, rows, part, mark, self.revision)

    def _restate(self, period: ClosedPeriod, closed: Closed, new: Standings) -> None:
        spark = self.job.spark
        sealed_until = whole_since(self.job.lake)
        window = closed.deployment and closed.deployment.windows[period.window]
        start = (window and window.start(period.end)) or 0
        is_whole = sealed_until is None or sealed_until <= start
        if not (closed.deployment and window and is_whole and is_remembered(self.job.lake, closed.catalog)):
            warn(
                f"the final boards of '{period.window}' as of {format_instant(period.end)} stay as they are: "
                "the lake no longer has all that they were made from."
            )
            return
        job = replace(self.job, lake=Lake(self.job.lake.folder, closed.deployment))
        part = only_window(job.deployment, window)
        mark = replace(new.mark, as_of=period.end)
        # A limit's period may have begun before this one.
        lead = max((rule.limit.every for rule in rules(part)), default=0)
        is_needed = between(start - lead, period.end) & (F.col("log_position") <= mark.position)
        events = job.events(replace(self.revision, catalog=0)).where(is_needed)
        if closed.catalog:
            events = with_catalog(events, attributes_at(spark, job.lake, closed.catalog), job.deployment)
        with Pins() as pins:
            pins.callback(spark.conf.set, _TIME_ZONE, self.job.deployment.timezone)
            spark.conf.set(_TIME_ZONE, job.deployment.timezone)
            rows = recount(events, all_excluded(events, new.duplicates, part, pins), mark, part)
            _store_final(job, rows, part, mark, replace(self.revision, catalog=closed.catalog))


def _store_final(job: Job, rows: DataFrame, part: Deployment, mark: Mark, revision: Revision) -> None:
    (window,) = part.windows
    with Pins() as pins:
        write_snapshot(job, pins.add(rank(rows, part, hidden=read_moderation(job.lake).hidden)), mark, part)
    number = next_run_number(job.lake)
    record_run(job.lake, Run(number, mark, job.deployment.definition, None, window, revision=revision))
