"""Reads one entry of `charts`. Its SQL is compiled later, by Spark."""
# ruff: noqa: RUF009

import math
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, get_args

from hitparade.config.document import Located, YamlMapping, as_text
from hitparade.config.markers import Keyword, ReadAs, or_word, rule
from hitparade.config.model import ALWAYS, Chart, EveryItem, Expression, Limit, Measure
from hitparade.config.read_fields import FieldNames
from hitparade.config.read_windows import BoardLength
from hitparade.config.section import Reading, ReadSoFar, Section, default, one_of
from hitparade.config.sql_text import with_caseless_labels
from hitparade.config.values import (
    BOOLEAN_SCHEMA,
    TEXT_SCHEMA,
    Listed,
    Quantity,
    Text,
    TimeLength,
    count,
    names_from,
    read_boolean,
    read_lifetime,
)
from hitparade.config.windows import Fading, Rolling, Velocity
from hitparade.core.clock import Duration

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
# With rollups, each dimension doubles the boards that an event is on.
_FEW_DIMENSIONS = rule(lambda by: len(by) <= 6, "a chart takes at most 6 dimensions")
_FEW_LIMITS = rule(lambda limits: len(limits) <= 10, "a chart takes at most 10 limits")
_SKETCH_ERROR = rule(
    lambda error: 1e-7 <= error <= 0.1, "expected a share of a board's total, from 0.0000001 to 0.1"
)


def _read_sql(value: Located, info: Reading) -> Expression:
    sql = as_text(value)
    return Expression(sql, value.location, with_caseless_labels(sql, info.context["types"]))


Sql: TypeAlias = Annotated[Expression, ReadAs(Any, _read_sql, TEXT_SCHEMA)]


def _or_switch(section: type[Section]) -> ReadAs:
    return or_word(section, lambda word: {} if read_boolean(word) else None, BOOLEAN_SCHEMA)


@dataclass(frozen=True)
class LimitKeys(Section):
    per: Annotated[FieldNames, rule(bool, "list one field or more, such as [user_id, item_id]")]
    """Events with equal values in these fields share the limit."""
    every: TimeLength
    """The count starts again this often. Periods are aligned to the epoch."""
    events: Annotated[int, count(10**9)] = 1
    """Only this many events count in each period."""
    where: Sql = ALWAYS
    """An event that fails this Spark SQL condition is exempt."""


@dataclass(frozen=True)
class SketchKeys(Section):
    error: Annotated[Quantity, _SKETCH_ERROR] = 0.0001
    """A live score is off by at most this share of its board's total."""


@dataclass(frozen=True)
class EveryItemKeys(Section):
    ranks: Annotated[Literal["distinct", "shared"], Keyword("kind of rank")] = "distinct"
    """With `shared`, equal scores have one rank."""
    keep_past: Annotated[Duration, ReadAs(Text, read_lifetime)] = default("7d")
    """A day, week, month or season stays in Redis this long after its end."""
    per_key: Annotated[int, count(10**9, least=2)] = 250_000
    """A board with more items than this is split over several Redis keys."""


@dataclass(frozen=True)
class ChartKeys(Section):
    """A chart has exactly one of `sum`, `mean`, `max`, `min` and `last`."""

    where: Sql = ALWAYS
    """Only the events that meet this Spark SQL condition count."""
    sum: Sql | None = None
    """An item's score is the sum of this Spark SQL expression."""
    mean: Sql | None = None
    """An item's score is the mean of this Spark SQL expression."""
    max: Sql | None = None
    """An item's score is the highest value of this Spark SQL expression."""
    min: Sql | None = None
    """An item's score is the lowest value of this Spark SQL expression, and the lowest ranks first."""
    last: Sql | None = None
    """An item's score is the value of this Spark SQL expression in its latest event."""
    windows: Annotated[
        tuple[str, ...],
        names_from("window", lambda info: info.context["windows"]),
        rule(bool, "list one window or more"),
    ] = ()
    """The chart has boards for these windows. By default, it has all of them."""
    by: Annotated[FieldNames, _FEW_DIMENSIONS] = ()
    """These fields are the dimensions: each combination of their values has a board."""
    rollup: Annotated[tuple[str, ...], names_from("dimension", lambda info: info.data["by"])] | None = None
    """These dimensions also have the value `all`. By default, every dimension has it."""
    top: BoardLength = 1000
    """A board has this many entries at most."""
    ties: Annotated[Literal["item", "earliest"], Keyword("tie rule")] = "item"
    """Of equal scores, the lower `item_id` ranks first, or the one that was set earliest."""
    limits: Annotated[Listed[LimitKeys], _FEW_LIMITS] = ()
    """Limits cap what one source, such as a user or an address, adds to the chart."""
    min_events: Annotated[int, count(10**12)] = 1
    """An item needs this many events in the window to be listed by its mean."""
    sketch: Annotated[SketchKeys | None, _or_switch(SketchKeys)] = None
    """A sketch keeps live boards in bounded memory, at the price of a bounded error."""
    every_item: Annotated[EveryItemKeys | None, _or_switch(EveryItemKeys)] = None
    """Keeps a rank and a score in Redis for every item, not only for the top."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> Chart:
        measure: Measure = one_of(written, get_args(Measure))
        kept = self.every_item
        chart = Chart(
            name="",
            where=self.where,
            measure=measure,
            value=getattr(self, measure),
            windows=tuple(earlier["windows"][name] for name in self.windows or earlier["windows"]),
            by=self.by,
            rollup=self.by if self.rollup is None else self.rollup,
            top=self.top,
            ties=self.ties,
            limits=tuple(Limit(**vars(limit)) for limit in self.limits),
            min_events=self.min_events,
            sketch=max(math.ceil(1 / self.sketch.error), self.top) if self.sketch else None,
            every_item=EveryItem(kept.ranks == "shared", kept.keep_past, kept.per_key) if kept else None,
        )
        _check_chart(chart, written)
        if chart.sketch:
            _check_sketch(chart, written["sketch"])
        if chart.every_item:
            _check_every_item(chart, written["every_item"])
        return chart


def _check_chart(chart: Chart, written: YamlMapping) -> None:
    for name in chart.by:
        if name.lower() in _NOT_DIMENSIONS:
            written["by"].refuse(
                f"'{name}' is the name of a parameter or output column, and cannot be a dimension"
            )
    if chart.ties == "earliest" and chart.is_summed:
        written["ties"].refuse(
            f"'earliest' applies to max, min and last: no single event sets a {chart.measure}"
        )
    if "min_events" in written and chart.measure != "mean":
        written["min_events"].refuse("it applies to a mean; a velocity window has a min_events of its own")
    for window in chart.windows:
        if chart.measure != "sum" and isinstance(window.kind, Fading):
            written.at("windows").refuse(
                f"'{window.name}' is a decay or velocity window, which only a sum chart can have; "
                f"list the windows of this {chart.measure} chart without it"
            )


def _check_sketch(chart: Chart, value: Located) -> None:
    if chart.measure != "sum":
        value.refuse(f"a sketch keeps the items with the largest sums, so it cannot serve a {chart.measure}")
    for window in chart.windows:
        if isinstance(window.kind, Velocity):
            value.refuse(
                f"a sketch drops small items, whose past the velocity window '{window.name}' needs; "
                "list the chart's windows without it"
            )


def _check_every_item(chart: Chart, value: Located) -> None:
    if chart.sketch or chart.measure == "mean":
        value.refuse(f"it does not go with a {'sketch' if chart.sketch else 'mean'}")
    for window in chart.windows:
        if isinstance(window.kind, Fading | Rolling):
            value.refuse(
                f"in the window '{window.name}', scores change with no event, and each would have to be "
                "written again; list only all_time, calendar and seasons windows for this chart"
            )
    for name in set(chart.by).intersection(_LEADERBOARD_NAMES):
        value.refuse(f"'{name}' is a name in the leaderboard routes, and cannot be a dimension of this chart")
