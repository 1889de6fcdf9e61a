"""Holds the time that the state is at, and what follows from it for each window."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.periods import Period
from hitparade.config.windows import Rolling, Window
from hitparade.core.clock import Instant


class Target(NamedTuple):
    """Names a store. A chart of sums has one for all its windows, and any other has one for each period."""

    chart: str
    window: str | None = None
    start: Instant | None = None
    """This is where the period or the step starts. It is None for all time, and a whole rolling window.

    It is None for a local calendar too, where each segment is in the period of its own zone.
    """


def has_periods(chart: Chart) -> bool:
    """Says whether a chart keeps one score for each item and period, and not the terms of its windows."""
    return bool(chart.every_item) or not chart.is_summed


def subtracted_spans(deployment: Deployment) -> set[Rolling]:
    """Returns the rolling windows of sums from which some events leave while others stay."""
    kinds = (w.kind for chart in deployment.charts.values() if not has_periods(chart) for w in chart.windows)
    return {kind for kind in kinds if isinstance(kind, Rolling) and kind.length > kind.step}


@dataclass(frozen=True)
class Moment:
    as_of: Instant
    leaving: Mapping[Rolling, Instant]
    """Gives, for a rolling window, the time before which events are also summed apart, ready to leave it."""
    periods: Sequence[Period]
    """These are the open periods and the kept past ones, of the charts with `every_item`."""

    def open_target(self, chart: Chart, window: Window) -> Target:
        """Names the store that has the window's boards."""
        if not has_periods(chart):
            return Target(chart.name)
        is_lasting = isinstance(window.kind, Rolling) or (chart.zoned_by and window.local)
        return Target(chart.name, window.name, None if is_lasting else window.start(self.as_of))

    def ended(self, chart: Chart) -> Iterator[Period]:
        own = (period for period in self.periods if period.chart == chart.name)
        return (period for period in own if period.end is not None and period.end < self.as_of)

    def leaving_span(self, span: Rolling) -> tuple[Instant, Instant] | None:
        return (span.start(self.as_of), self.leaving[span]) if span in self.leaving else None
