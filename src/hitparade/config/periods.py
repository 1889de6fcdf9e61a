"""Lists the periods whose every item a chart keeps in Redis: each window's open one, and some past ones."""

from collections.abc import Iterator
from typing import NamedTuple

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.windows import AllTime, Calendar, Seasons, Window
from hitparade.core.clock import Instant

MOST_PAST = 60


class Period(NamedTuple):
    chart: str
    window: str
    name: str | None
    """This is a season's name or a calendar period's first day. It is None for all time."""
    start: Instant | None
    end: Instant | None


def kept_periods(deployment: Deployment, as_of: Instant, since: Instant | None = None) -> list[Period]:
    """The latest of a window comes first. `since` is the time from which the log is whole."""
    return [
        period
        for chart in deployment.charts.values()
        for window in (chart.windows if chart.every_item else ())
        for period in _of_window(chart, window, as_of)
        if since is None or period.start is None or period.start >= since
    ]


def _of_window(chart: Chart, window: Window, as_of: Instant) -> Iterator[Period]:
    assert chart.every_item
    if isinstance(kind := window.kind, AllTime):
        yield Period(chart.name, window.name, None, None, None)
        return
    assert isinstance(kind, Calendar | Seasons)
    time = as_of
    for _ in range(MOST_PAST + 1):
        if (start := kind.start(time)) == time or time + chart.every_item.keep_past < as_of:
            return
        yield Period(chart.name, window.name, kind.name(start), start, kind.end(start))
        time = start
