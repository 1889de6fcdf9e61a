"""Reads one entry of `charts`. Its SQL is compiled later, by Spark."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Literal

from hitparade.config.model import Chart, EveryItem, Expression, Field, Limit, Measure
from hitparade.config.node import Node, Section
from hitparade.config.read_windows import LONGEST_BOARD
from hitparade.config.windows import Fading, Rolling, Velocity, Window

_MEASURES: tuple[Measure, ...] = ("sum", "mean", "max", "min", "last")
_TIES: tuple[Literal["item", "earliest"], ...] = ("item", "earliest")
_MOST_DIMENSIONS = 6  # with rollups, each one doubles the boards that an event is on
_MOST_LIMITS = 10
_SKETCH_ERRORS = (1e-7, 0.1)
_KEYS = (
    *("where", *_MEASURES, "windows", "by", "rollup", "top", "ties"),
    *("limits", "min_events", "sketch", "every_item"),
)
_LEADERBOARD_NAMES = ("season", "exact", "percentile", "period_end")
_NOT_DIMENSIONS = (
    *("event_id", "item_id", "ts", "player", "friend", "viewer", "w"),
    *("revision", "restated_at", "total"),
)


def read_chart(name: str, node: Node, fields: Mapping[str, Field], windows: Mapping[str, Window]) -> Chart:
    section = node.section(_KEYS)
    measure = section.one_of(_MEASURES)
    by = _read_dimensions(section.get("by"), fields)
    ties = section.get("ties", "item").choice("tie rule", _TIES)
    if ties == "earliest" and measure in ("sum", "mean"):
        section["ties"].refuse(f"'earliest' applies to max, min and last: no single event sets a {measure}")
    if "min_events" in section and measure != "mean":
        section["min_events"].refuse("it applies to a mean; a velocity window has a min_events of its own")
    chart = Chart(
        name=name,
        where=_read_expression(section.get("where", "true")),
        measure=measure,
        value=_read_expression(section[measure]),
        windows=_read_chart_windows(section, measure, windows),
        by=by,
        rollup=section["rollup"].choices("dimension", by) if "rollup" in section else by,
        top=section.get("top", "1000").count(LONGEST_BOARD),
        ties=ties,
        limits=_read_limits(section.get("limits"), fields),
        min_events=section.get("min_events", "1").count(10**12),
    )
    chart = replace(chart, sketch=_read_sketch(section.get("sketch", "false"), chart))
    return replace(chart, every_item=_read_every_item(section.get("every_item", "false"), chart))


def _read_limits(node: Node, fields: Mapping[str, Field]) -> tuple[Limit, ...]:
    if len(node.items()) > _MOST_LIMITS:
        node.refuse(f"a chart takes at most {_MOST_LIMITS} limits")
    limits = []
    for item in node.items():
        section = item.section(("per", "every", "events", "where"), required=("per", "every"))
        if not (per := section["per"].choices("field", fields)):
            section["per"].refuse("list one field or more, such as [user_id, item_id]")
        events = section.get("events", "1").count(10**9)
        where = section.get("where", "true")
        limits.append(Limit(per, section["every"].duration(), events, _read_expression(where)))
    return tuple(limits)


def _read_sketch(node: Node, chart: Chart) -> int | None:
    if node.is_single_value and not node.boolean():
        return None
    section = Section(node, {}) if node.is_single_value else node.section(("error",))
    error = section.get("error", "0.0001").number()
    (least, most) = _SKETCH_ERRORS
    if not least <= error <= most:
        section["error"].refuse(f"expected a share of a board's total, from {least:.7f} to {most}")
    if chart.measure != "sum":
        node.refuse(f"a sketch keeps the items with the largest sums, so it cannot serve a {chart.measure}")
    for window in chart.windows:
        if isinstance(window.kind, Velocity):
            node.refuse(
                f"a sketch drops small items, whose past the velocity window '{window.name}' needs; "
                "list the chart's windows without it"
            )
    return max(math.ceil(1 / error), chart.top)


def _read_every_item(node: Node, chart: Chart) -> EveryItem | None:
    if node.is_single_value and not node.boolean():
        return None
    section = Section(node, {}) if node.is_single_value else node.section(("ranks", "keep_past", "per_key"))
    if chart.sketch or chart.measure == "mean":
        node.refuse(f"it does not go with a {'sketch' if chart.sketch else 'mean'}")
    for window in chart.windows:
        if isinstance(window.kind, Fading | Rolling):
            node.refuse(
                f"in the window '{window.name}', scores change with no event, and each would have to be "
                "written again; list only all_time, calendar and seasons windows for this chart"
            )
    for name in set(chart.by).intersection(_LEADERBOARD_NAMES):
        node.refuse(f"'{name}' is a name in the leaderboard routes, and cannot be a dimension of this chart")
    return EveryItem(
        shares_ranks=section.get("ranks", "distinct").choice("kind of rank", ("distinct", "shared"))
        == "shared",
        keep_past=section.get("keep_past", "7d").lifetime(),
        per_key=section.get("per_key", "250000").count(10**9, least=2),
    )


def _read_expression(node: Node) -> Expression:
    return Expression(node.text(), node.location)


def _read_dimensions(node: Node, fields: Mapping[str, Field]) -> tuple[str, ...]:
    by = node.choices("field", fields)
    for name in by:
        if name.lower() in _NOT_DIMENSIONS:
            node.refuse(f"'{name}' is the name of a parameter or output column, and cannot be a dimension")
    if len(by) > _MOST_DIMENSIONS:
        node.refuse(f"a chart takes at most {_MOST_DIMENSIONS} dimensions")
    return by


def _read_chart_windows(
    section: Section, measure: Measure, windows: Mapping[str, Window]
) -> tuple[Window, ...]:
    node = section.get("windows")
    names = node.choices("window", windows) if "windows" in section else tuple(windows)
    if not names:
        node.refuse("list one window or more")
    for name in names:
        if measure != "sum" and isinstance(windows[name].kind, Fading):
            node.refuse(
                f"'{name}' is a decay or velocity window, which only a sum chart can have; "
                f"list the windows of this {measure} chart without it"
            )
    return tuple(windows[name] for name in names)
