"""Deployments cut down to what one job needs. Their terms have the same columns as the whole one's."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from hitparade.config.model import Chart, Deployment
from hitparade.config.windows import AllTime, Fading, Window

EVER = Window("_ever", AllTime())
"""No deployment can give a window this name."""


def with_windows(deployment: Deployment, choose: Callable[[Chart], Iterable[Window]]) -> Deployment:
    """A chart that is left with no window goes, and so does a dimension that no chart is left with."""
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
    """The windows that no event ever leaves. Every chart has all-time: a later definition may want it."""
    return with_windows(
        deployment, lambda chart: [EVER, *(w for w in chart.windows if isinstance(w.kind, Fading))]
    )
