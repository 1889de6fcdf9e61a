"""Reads one entry of `charts`. Its SQL is compiled later, by Spark."""

from collections.abc import Mapping
from typing import Literal

from hitparade.config.model import Chart, Expression, Field, Measure
from hitparade.config.node import Node, Section
from hitparade.config.read_windows import LONGEST_BOARD
from hitparade.config.windows import Fading, Window

_MEASURES: tuple[Measure, ...] = ("sum", "max", "min", "last")
_TIES: tuple[Literal["item", "earliest"], ...] = ("item", "earliest")
_MOST_DIMENSIONS = 6  # with rollups, each one doubles the boards that an event is on
_NOT_DIMENSIONS = (
    *("event_id", "item_id", "ts", "player", "friend", "viewer", "w"),
    *("revision", "restated_at", "total"),
)


def read_chart(name: str, node: Node, fields: Mapping[str, Field], windows: Mapping[str, Window]) -> Chart:
    section = node.section(("where", *_MEASURES, "windows", "by", "rollup", "top", "ties"))
    measure = section.one_of(_MEASURES)
    by = _read_dimensions(section.get("by"), fields)
    ties = section.get("ties", "item").choice("tie rule", _TIES)
    if ties == "earliest" and measure == "sum":
        section["ties"].refuse("'earliest' applies to max, min and last: no single event sets a sum")
    return Chart(
        name=name,
        where=_read_expression(section.get("where", "true")),
        measure=measure,
        value=_read_expression(section[measure]),
        windows=_read_chart_windows(section, measure, windows),
        by=by,
        rollup=section["rollup"].choices("dimension", by) if "rollup" in section else by,
        top=section.get("top", "1000").count(LONGEST_BOARD),
        ties=ties,
    )


def _read_expression(node: Node) -> Expression:
    return Expression(node.text(), node.place)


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
