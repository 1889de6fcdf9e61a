"""Refuses a chart whose keys do not go together."""

from collections.abc import Mapping

from hitparade.config.catalog import attributes
from hitparade.config.chart import Chart
from hitparade.config.document import Located, YamlMapping
from hitparade.config.model import Field
from hitparade.config.windows import Fading, Rolling, Velocity

_LEADERBOARD_NAMES = ("season", "exact", "percentile", "period_end")
_NOT_DIMENSIONS = (
    "event_id",
    "item_id",
    "ts",
    "player",
    "friend",
    "viewer",
    "w",
    "revision",
    "restated_at",
    "total",
)


def check_chart(chart: Chart, written: YamlMapping, fields: Mapping[str, Field]) -> None:
    for name in chart.by:
        if name.lower() in _NOT_DIMENSIONS:
            written["by"].refuse(
                f"'{name}' is the name of a parameter or output column, and cannot be a dimension"
            )
        if fields[name].type == "timestamp":
            written["by"].refuse(f"'{name}' is a time, and cannot be a dimension")
    if chart.ties == "earliest" and not (chart.is_picked or chart.measure == "sum"):
        written["ties"].refuse(f"'earliest' applies to sum, max, min and last, and not to a {chart.measure}")
    if "min_events" in written and chart.measure != "mean":
        written["min_events"].refuse("it applies to a mean; a velocity window has a min_events of its own")
    for window in chart.windows:
        if chart.measure != "sum" and isinstance(window.kind, Fading):
            written.at("windows").refuse(
                f"'{window.name}' is a decay or velocity window, which only a sum chart can have; "
                f"list the windows of this {chart.measure} chart without it"
            )
        if chart.has_timed_sums and isinstance(window.kind, Fading):
            written["ties"].refuse(
                f"in the window '{window.name}', a score changes with no event, so none is reached earliest; "
                "list the chart's windows without it"
            )
    for limit in chart.limits:
        for name in (name for name in limit.per if fields[name].is_set):
            written["limits"].refuse(f"'{name}' is a set, and a limit goes by single values")
    has_event = chart.every_item and chart.is_picked
    for name in chart.show:
        if name not in attributes(fields) and not has_event:
            written["show"].refuse(
                f"'{name}' is no catalog attribute. Only a max, min or last chart with `every_item` "
                "shows the fields of an event"
            )
    if chart.sketch:
        _check_sketch(chart, written["sketch"])
    if chart.every_item:
        _check_every_item(chart, written["every_item"])


def _check_sketch(chart: Chart, value: Located) -> None:
    if chart.has_rules or chart.has_timed_sums:
        value.refuse("a sketch drops small items, which `at_most`, `eligible` and `ties: earliest` may list")
    if chart.measure != "sum":
        value.refuse(f"a sketch keeps the items with the largest sums, so it cannot serve a {chart.measure}")
    for window in chart.windows:
        if isinstance(window.kind, Velocity):
            value.refuse(
                f"a sketch drops small items, whose past the velocity window '{window.name}' needs; "
                "list the chart's windows without it"
            )


def _check_every_item(chart: Chart, value: Located) -> None:
    if chart.sketch or not (chart.is_picked or chart.measure == "sum"):
        value.refuse(f"it does not go with a {'sketch' if chart.sketch else chart.measure}")
    if chart.has_rules:
        value.refuse("it ranks every item, so it does not go with `at_most` or `eligible`")
    if chart.zoned_by:
        value.refuse(
            f"the leaderboards of a chart share their periods, and `timezones` gives each {chart.zoned_by} "
            "its own; list only all_time and seasons windows for this chart"
        )
    for window in chart.windows:
        if isinstance(window.kind, Fading | Rolling):
            value.refuse(
                f"in the window '{window.name}', scores change with no event, and each would have to be "
                "written again; list only all_time, calendar and seasons windows for this chart"
            )
    for name in set(chart.by).intersection(_LEADERBOARD_NAMES):
        value.refuse(f"'{name}' is a name in the leaderboard routes, and cannot be a dimension of this chart")
