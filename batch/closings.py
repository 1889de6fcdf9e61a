"""Stores the final boards of each day, week, month or season, even if no run falls on its end.

Late events and voids restate them, always under the definition and the catalog that they closed with.
Under `timezones`, the boards of each zone close at that zone's own midnight.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.changes import LogChange
from hitparade.batch.finals import Closed, ClosedPeriod, Finals, closing_windows, used_windows
from hitparade.batch.job import Job
from hitparade.batch.snapshots import write_snapshot
from hitparade.batch.withheld import record_withheld
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar, Seasons, Window
from hitparade.core.clock import Instant, format_instant
from hitparade.core.console import counted, note, warn
from hitparade.lake.arrivals import remembered_from
from hitparade.lake.catalog_history import attributes_at, is_remembered
from hitparade.lake.moderation import read_moderation
from hitparade.lake.revisions import rules_at
from hitparade.lake.runs import Run, defined_since, latest_full_run, next_run_number, record_run
from hitparade.lake.seals import whole_since
from hitparade.lake.tables import Lake
from hitparade.ranking.catalog import with_catalog
from hitparade.ranking.columns import between, id_table
from hitparade.ranking.duplicates import find_duplicates
from hitparade.ranking.item_rules import ItemRules, judge_items
from hitparade.ranking.narrowing import only_window
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import rank
from hitparade.ranking.standings import Standings, advance, all_excluded, recount
from hitparade.ranking.zones import board_zone, is_closing
from hitparade.schemas.marks import Mark, Revision

_MOST_PER_RUN = 14
"""A run stores this many periods at most, for each time zone."""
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
    todays = used_windows(job.deployment)
    for window in finals.windows:
        is_todays = window in todays
        since = [LogChange(ts, 0) for ts in _starts(window, previous.mark.as_of, as_of)]
        # An unset time is often year 1, where a calendar overflows.
        in_order = sorted([*since, *changes], key=lambda change: change.position)
        for end, position in {window.period_end(max(ts, 0)): position for ts, position in in_order}.items():
            if end is None or end >= as_of:
                continue
            if closed := finals.closed(period := ClosedPeriod(end, window.name)):
                is_its_own = closed.deployment is not None and window in used_windows(closed.deployment)
                is_outdated = is_its_own and closed.position < position
            else:
                is_outdated = is_todays and end > began
            if is_outdated and (sealed_until is None or sealed_until <= (window.start(end) or 0)):
                due.add(period)
    periods = sorted(due)
    most = _MOST_PER_RUN * max(len(window.every_zone()) for window in job.deployment.windows.values())
    if left := periods[:-most]:
        first = format_instant(left[0].end)
        last = format_instant(left[-1].end)
        warn(
            f"the final boards of {counted(len(left), 'older period')} are missing or outdated. "
            f"Run `hitparade batch hourly --from {first} --to {last} --every day`."
        )
    return periods[-most:]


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
        mark = standings.mark
        periods = [ClosedPeriod(mark.as_of, name) for name in sorted({w.name for w in self.finals.windows})]
        revisable = () if self.job.redefines_finals else periods
        kept = {p: closed for p in revisable if (closed := self.finals.closed_otherwise(p, self.revision))}
        locked = [p for p in periods if p not in kept and self.finals.is_locked(p, mark.as_of)]
        write_snapshot(self.job, boards, mark, sparing=[period.window for period in (*kept, *locked)])
        for period in locked:
            record_withheld(self.job, boards, mark, period.window)
        for period, closed in kept.items():
            self._restate(period, closed, standings)
            if not self.finals.is_locked(period, mark.as_of):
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
        part = only_window(self.job.deployment, self.job.deployment.windows[period.window])
        mark = replace(new.mark, as_of=period.end)
        start = _start(part, period)
        with Pins() as pins:
            if old and start <= old.mark.as_of < period.end:
                first = remembered_from(self.job.lake, old.mark)
                step = advance(old, self.events, mark, part, remembered_from=first, sealed=None)
                rows = step.standings.rows
                pins.callback(step.release)
            else:
                rows = recount(self.events.where(between(start, period.end)), new.excluded, mark, part)
            item_rules = rules_at(self.job.spark, self.job.lake, self.revision, period.end, part)
            self._store_final(self.job, rows, item_rules, part, period, new.mark, self.revision)

    def _restate(self, period: ClosedPeriod, closed: Closed, new: Standings) -> None:
        spark = self.job.spark
        sealed_until = whole_since(self.job.lake)
        start = _start(closed.deployment, period) if closed.deployment else 0
        is_whole = sealed_until is None or sealed_until <= start
        if not (closed.deployment and is_whole and is_remembered(self.job.lake, closed.catalog)):
            warn(
                f"the final boards of '{period.window}' as of {format_instant(period.end)} stay as they are: "
                "the lake no longer has all that they were made from."
            )
            return
        job = replace(self.job, lake=Lake(self.job.lake.folder, closed.deployment))
        part = only_window(job.deployment, job.deployment.windows[period.window])
        mark = replace(new.mark, as_of=period.end)
        log = job.events(replace(self.revision, catalog=0)).where(F.col("log_position") <= mark.position)
        catalog = id_table(spark, "item_id", [])
        if closed.catalog:
            catalog = attributes_at(spark, job.lake, closed.catalog)
            log = with_catalog(log, catalog, job.deployment)
        events = log.where(between(start, period.end))
        with Pins() as pins:
            pins.callback(spark.conf.set, _TIME_ZONE, self.job.deployment.timezone)
            spark.conf.set(_TIME_ZONE, job.deployment.timezone)
            is_same_rule = part.duplicates == self.job.deployment.duplicates
            duplicates = new.duplicates if is_same_rule else pins.adopt(find_duplicates(log, part.duplicates))
            rows = recount(events, all_excluded(log, duplicates, part, pins, of=events), mark, part)
            revision = replace(self.revision, catalog=closed.catalog)
            self._store_final(
                job, rows, judge_items(catalog, period.end, part), part, period, new.mark, revision
            )

    def _store_final(
        self,
        job: Job,
        standings: DataFrame,
        item_rules: ItemRules | None,
        part: Deployment,
        period: ClosedPeriod,
        run: Mark,
        revision: Revision,
    ) -> None:
        (window,) = part.windows.values()
        mark = replace(run, as_of=period.end)
        rows = standings.where(is_closing(window, period.end, board_zone(part)))
        with Pins() as pins:
            boards = pins.add(rank(rows, part, hidden=read_moderation(job.lake).hidden, rules=item_rules))
            if self.finals.is_locked(period, run.as_of):
                record_withheld(job, boards, mark, window.name, part)
                return
            write_snapshot(job, boards, mark, part)
        kinds = (each.kind for each in closing_windows(part, period) if window.local)
        zones = tuple(sorted(kind.timezone for kind in kinds if isinstance(kind, Calendar)))
        number = next_run_number(job.lake)
        final = Run(
            number, mark, job.deployment.definition, None, window.name, revision=revision, zones=zones
        )
        record_run(job.lake, final)


def _start(deployment: Deployment, period: ClosedPeriod) -> Instant:
    """Zones that end a period together may have begun it apart, if only one has changed its clocks."""
    return min((window.start(period.end) or 0 for window in closing_windows(deployment, period)), default=0)
