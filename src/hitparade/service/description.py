"""Describes a deployment's charts to its readers and its pages."""

import re
from collections.abc import Iterable

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.windows import Window
from hitparade.core.clock import SECOND
from hitparade.service.bodies import ChartBody, PageMembers


def describe(deployment: Deployment, charts: Iterable[Chart]) -> PageMembers:
    pictures = deployment.service.pictures
    return {
        "title": deployment.service.title,
        "tick_seconds": deployment.stream.tick // SECOND,
        "charts": [_chart(deployment, chart) for chart in charts],
        "pictures": {"attribute": pictures.attribute, "origins": pictures.origins} if pictures else None,
    }


def _chart(deployment: Deployment, chart: Chart) -> ChartBody:
    return {
        "name": chart.name,
        "measure": chart.measure,
        "by": chart.by,
        "rollup": chart.rollup,
        "windows": [{"name": w.name, "kind": _kind(w), "length": chart.length(w)} for w in chart.windows],
        "every_item": chart.every_item is not None,
        "show": [{"name": name, "type": deployment.fields[name].type} for name in chart.show],
    }


def _kind(window: Window) -> str:
    """Returns the window's kind as the deployment file spells it."""
    return re.sub(r"(?<=.)(?=[A-Z])", "_", type(window.kind).__name__.removeprefix("Recurring")).lower()
