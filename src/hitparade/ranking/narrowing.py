"""Cuts a deployment down to what one job needs. The terms that are left keep their columns."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.windows import AllTime, Fading, Window

EVER = Window("_ever", AllTime())
"""No deployment can give a window this name."""


def with_windows(deployment: Deployment, choose: Callable[[Chart], Iterable[Window]]) -> Deployment:
    """Gives each chart the chosen windows. A chart with none goes, and so does a dimension with no chart."""
    charts = (replace(chart, windows=tuple(choose(chart))) for chart in deployment.charts.values())
    kept = {chart.name: chart for chart in charts if chart.windows}
    windows = {window.name: window for chart in kept.values() for window in chart.windows}
    return replace(deployment, charts=kept, windows=windows)


def only_charts(deployment: Deployment, keep: Callable[[Chart], bool]) -> Deployment:
    return with_windows(deployment, lambda chart: chart.windows if keep(chart) else [])


def with_every_item(deployment: Deployment) -> Deployment:
    return only_charts(deployment, lambda chart: chart.every_item is not None)


def only_window(deployment: Deployment, window: Window) -> Deployment:
    return with_windows(deployment, lambda chart: [window] if window in chart.windows else [])


def unbounded(deployment: Deployment) -> Deployment:
    """Keeps the windows that no event ever leaves. Every chart gets all-time, for a later definition."""
    return with_windows(
        deployment, lambda chart: [EVER, *(w for w in chart.windows if isinstance(w.kind, Fading))]
    )
