"""Tells under which definition and catalog each day, week, month or season has closed."""

from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

from hitparade.config.model import Deployment
from hitparade.config.windows import Window
from hitparade.core.clock import Instant
from hitparade.lake.definitions import described_definitions
from hitparade.lake.runs import Run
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
        """Returns the windows of today's definition and of the earlier ones."""
        return {w for each in (self._today, *self._definitions.values()) for w in used_windows(each)}

    def closed(self, period: ClosedPeriod) -> Closed | None:
        """Returns how the period closed, or None if no run has stored its final boards."""
        runs = [run for run in self._runs.get(period.end, ()) if self._closes(run, period)]
        if not runs:
            return None
        closing = next((run for run in reversed(runs) if run.redefines_finals), runs[0])
        deployment = self._definitions.get(closing.definition)
        return Closed(deployment, closing.revision.catalog, runs[-1].mark.position)

    def closed_otherwise(self, period: ClosedPeriod, revision: Revision) -> Closed | None:
        """Returns how the period closed, but only if its definition or its catalog is not today's."""
        closed = self.closed(period)
        is_as_today = closed and closed.deployment is self._today and closed.catalog == revision.catalog
        return None if is_as_today else closed

    def _closes(self, run: Run, period: ClosedPeriod) -> bool:
        windows = used_windows(self._definitions.get(run.definition, self._today))
        has_window = any(window.name == period.window and window.closes_at(period.end) for window in windows)
        return run.window == period.window or (run.window is None and has_window)


def used_windows(deployment: Deployment) -> set[Window]:
    return {window for chart in deployment.charts.values() for window in chart.windows}


def _charted_as(earlier: Deployment, lake: Lake) -> Deployment:
    """A description has no settings, so those are today's."""
    people = (name for field in lake.deployment.people for name in lake.stored_names(field))
    return replace(
        lake.deployment,
        people=tuple(name for name in people if name in earlier.fields),
        timezone=earlier.timezone,
        fields=earlier.fields,
        windows=earlier.windows,
        charts=earlier.charts,
        catalog_overrides=earlier.catalog_overrides,
    )
