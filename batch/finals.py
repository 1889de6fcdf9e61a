"""Tells under which definition and catalog each day, week, month or season has closed."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from hitparade.config.model import Deployment
from hitparade.config.windows import Window
from hitparade.core.clock import Instant
from hitparade.lake.definitions import described_definitions
from hitparade.lake.runs import Run, latest_full_run
from hitparade.lake.tables import Lake
from hitparade.schemas.marks import Revision


class ClosedPeriod(NamedTuple):
    end: Instant
    window: str


class Closed(NamedTuple):
    deployment: Deployment | None
    """This is None if the lake has no description of the definition."""
    catalog: int
    position: int
    """The final boards cover the log up to this position."""


class Finals:
    def __init__(self, lake: Lake, runs: list[Run]) -> None:
        self._today = lake.deployment
        self._present = last.mark.as_of if (last := latest_full_run(runs)) else 0
        self._runs = defaultdict[Instant, list[Run]](list)
        described = described_definitions(lake)
        self._definitions = dict[str, Deployment]()
        for run in runs:
            self._runs[run.mark.as_of].append(run)
        for name in {run.definition for run in runs}:
            if self._today.is_known_as(name):
                self._definitions[name] = self._today
            elif name in described:
                self._definitions[name] = _charted_as(described[name], lake)

    @property
    def windows(self) -> set[Window]:
        """Returns the windows of today's definition and of the earlier ones, in each of their zones."""
        return {w for each in (self._today, *self._definitions.values()) for w in used_windows(each)}

    def closed(self, period: ClosedPeriod) -> Closed | None:
        """Returns how the period closed, or None if no run has stored its final boards."""
        runs = [run for run in self._runs.get(period.end, ()) if self._closes(run, period)]
        if not runs:
            return None
        closing = next((run for run in reversed(runs) if run.redefines_finals), runs[0])
        deployment = self._definitions.get(closing.definition)
        return Closed(deployment, closing.revision.catalog, runs[-1].mark.position)

    def is_locked(self, period: ClosedPeriod, as_of: Instant) -> bool:
        """Says whether the stored final boards must stay as they are, in a run of that time or the last.

        A lock holds if today's window has it, or one under which the period was stored.
        """
        if not (runs := [run for run in self._runs.get(period.end, ()) if self._closes(run, period)]):
            return False
        deployments = (self._today, *(self._definitions.get(run.definition, self._today) for run in runs))
        windows = (window for each in deployments for window in used_windows(each))
        age = max(as_of, self._present) - period.end
        return any(w.name == period.window and w.lock_after and w.lock_after <= age for w in windows)

    def closed_otherwise(self, period: ClosedPeriod, revision: Revision) -> Closed | None:
        """Returns how the period closed, but only if its definition or its catalog is not today's."""
        closed = self.closed(period)
        is_as_today = closed and closed.deployment is self._today and closed.catalog == revision.catalog
        return None if is_as_today else closed

    def _closes(self, run: Run, period: ClosedPeriod) -> bool:
        if run.window is not None:
            return run.window == period.window
        return bool(closing_windows(self._definitions.get(run.definition, self._today), period))


def used_windows(deployment: Deployment) -> set[Window]:
    """Returns each window once for every time zone that some board has it in."""
    return {
        local
        for chart in deployment.charts.values()
        for window in chart.windows
        for local in (window.every_zone() if chart.zoned_by else [window.local_to({})])
    }


def closing_windows(deployment: Deployment, period: ClosedPeriod) -> list[Window]:
    """Returns the period's window in each of the zones in which it ends at that time."""
    return [w for w in used_windows(deployment) if w.name == period.window and w.closes_at(period.end)]


def _charted_as(earlier: Deployment, lake: Lake) -> Deployment:
    """A description has no settings, so those are today's."""
    people = (name for field in lake.deployment.people for name in lake.stored_names(field))
    return replace(
        lake.deployment,
        people=tuple(name for name in people if name in earlier.fields),
        timezone=earlier.timezone,
        timezones=earlier.timezones,
        duplicates=earlier.duplicates,
        reverses=earlier.reverses,
        fields=earlier.fields,
        windows=earlier.windows,
        charts=earlier.charts,
        catalog_overrides=earlier.catalog_overrides,
    )
