"""Reads one entry of `charts`. Its SQL is compiled later, by Spark."""
# ruff: noqa: RUF009

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeAlias, get_args

from hitparade.config.catalog import attributes
from hitparade.config.chart import (
    ALWAYS,
    ONE,
    AtMost,
    Chart,
    EveryItem,
    Expression,
    Formula,
    FormulaTerm,
    Limit,
    Measure,
)
from hitparade.config.chart_checks import check_chart
from hitparade.config.document import Located, YamlMapping, as_text
from hitparade.config.formulas import terms_in
from hitparade.config.markers import Keyword, ReadAs, matching, or_word, rule
from hitparade.config.model import SET_TYPES
from hitparade.config.read_fields import FieldName, FieldNames, field_of_type
from hitparade.config.read_windows import BoardLength
from hitparade.config.section import Reading, ReadSoFar, Section, default, one_of
from hitparade.config.sql_text import with_caseless_labels
from hitparade.config.values import (
    BOOLEAN_SCHEMA,
    TEXT_SCHEMA,
    Keyed,
    Listed,
    Quantity,
    Text,
    count,
    name_from,
    names_from,
    read_boolean,
    read_lifetime,
)
from hitparade.config.windows import Calendar, CalendarUnit
from hitparade.core.clock import Duration, parse_duration

_LIMIT_UNITS: tuple[CalendarUnit, ...] = ("day", "week", "month")
_FEW_TERMS = rule(lambda terms: len(terms) <= 10, "a formula takes at most 10 terms")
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


def _read_period(text: str, info: Reading) -> Duration | Calendar:
    for unit in _LIMIT_UNITS:
        if text == unit:
            return Calendar(unit, info.context["timezone"], local=info.context["timezones"])
    if text.isalpha():
        raise ValueError(f"expected day, week, month or a length such as 1h, not '{text}'")
    return parse_duration(text)


_PERIOD_SCHEMA = {"type": "string", "pattern": r"^(\d+(\.\d+)? ?[smhdw]|day|week|month)$"}
_TermName: TypeAlias = Annotated[
    Text, matching(r"[A-Za-z][A-Za-z0-9_]*", "'{}' cannot name a term: use letters, digits and _")
]
_RankedField: TypeAlias = Annotated[
    str, field_of_type("a string or label field, or a set", "string", "label", *SET_TYPES)
]


def _or_switch(section: type[Section]) -> ReadAs:
    return or_word(section, lambda word: {} if read_boolean(word) else None, BOOLEAN_SCHEMA)


@dataclass(frozen=True)
class LimitKeys(Section):
    per: Annotated[FieldNames, rule(bool, "list one field or more, such as [user_id, item_id]")]
    """Events with equal values in these fields share the limit."""
    every: Annotated[Duration | Calendar, ReadAs(Text, _read_period, _PERIOD_SCHEMA)]
    """The count starts again each local `day`, `week` or `month`, or this often from the epoch on."""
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
class TermKeys(Section):
    """A term has exactly one of `sum`, `max` and `min`."""

    sum: Sql | None = None
    """The term is the sum of this Spark SQL expression over the window's events."""
    max: Sql | None = None
    """The term is the highest value of this Spark SQL expression."""
    min: Sql | None = None
    """The term is the lowest value of this Spark SQL expression."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> FormulaTerm:
        measure: Literal["sum", "max", "min"] = one_of(written, ("sum", "max", "min"))
        return FormulaTerm("", measure, getattr(self, measure))


@dataclass(frozen=True)
class AtMostKeys(Section):
    entries: Annotated[int, count(100_000)]
    """A board lists this many items at most that share a value."""
    per: Annotated[str, name_from("attribute", lambda info: attributes(info.context["fields"]))]
    """This catalog attribute has the value. An item without one is exempt."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> AtMost:
        if earlier["fields"][self.per].is_set:
            written["per"].refuse(f"'{self.per}' is a set: name an attribute with one value for each item")
        return AtMost(self.entries, self.per)


@dataclass(frozen=True)
class ChartKeys(Section):
    """A chart has exactly one of `sum`, `mean`, `max`, `min`, `last`, `distinct` and `score`."""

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
    distinct: FieldName | None = None
    """An item's score is the number of different values that its events have in this field."""
    score: Text | None = None
    """An item's score is this formula over the `terms`."""
    terms: Annotated[Mapping[str, FormulaTerm], ReadAs(Keyed[_TermName, TermKeys]), _FEW_TERMS] = default({})
    """Names the sums, highest and lowest values that the formula uses."""
    item: _RankedField | None = None
    """The chart ranks the values of this field, such as artists or brands, in place of `item_id`."""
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
    """Of equal scores, the lower `item_id` ranks first, or the one that was reached earliest."""
    limits: Annotated[Listed[LimitKeys], _FEW_LIMITS] = ()
    """Limits cap what one source, such as a user or an address, adds to the chart."""
    min_events: Annotated[int, count(10**12)] = 1
    """An item needs this many events in the window to be listed by its mean."""
    sketch: Annotated[SketchKeys | None, _or_switch(SketchKeys)] = None
    """A sketch keeps live boards in bounded memory, at the price of a bounded error."""
    every_item: Annotated[EveryItemKeys | None, _or_switch(EveryItemKeys)] = None
    """Keeps a rank and a score in Redis for every item, not only for the top."""
    at_most: Annotated[AtMost, ReadAs(AtMostKeys)] | None = None
    """Caps the entries of a board that share a catalog attribute, such as an artist."""
    eligible: Sql | None = None
    """An item is listed only if it meets this Spark SQL condition over its attributes and `as_of`."""
    show: FieldNames = ()
    """Entries carry these catalog attributes. On a leaderboard, the event that set the score comes first."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> Chart:
        measure: Measure = one_of(written, get_args(Measure))
        kept = self.every_item
        windows = tuple(earlier["windows"][name] for name in self.windows or earlier["windows"])
        zoned_by = next((w.local.field for w in windows if w.local and w.local.field in self.by), None)
        chart = Chart(
            name="",
            where=self.where,
            measure=measure,
            value=ONE if measure in ("distinct", "score") else getattr(self, measure),
            windows=windows,
            by=self.by,
            rollup=self.by if self.rollup is None else self.rollup,
            top=self.top,
            ties=self.ties,
            limits=tuple(Limit(**vars(limit)) for limit in self.limits),
            min_events=self.min_events,
            sketch=max(math.ceil(1 / self.sketch.error), self.top) if self.sketch else None,
            every_item=EveryItem(kept.ranks == "shared", kept.keep_past, kept.per_key) if kept else None,
            item=None if self.item == "item_id" else self.item,
            distinct=self.distinct,
            formula=self._formula(written),
            at_most=self.at_most,
            eligible=self.eligible,
            reverses=earlier["reverses"],
            zoned_by=zoned_by,
            spread=tuple(name for name in self.by if name == zoned_by or earlier["fields"][name].is_set),
            show=self.show,
        )
        check_chart(chart, written, earlier["fields"])
        return chart

    def _formula(self, written: YamlMapping) -> Formula | None:
        if self.score is None:
            if self.terms:
                written["terms"].refuse("terms belong to a formula, which goes under `score`")
            return None
        if not self.terms:
            written["score"].refuse("'terms' is missing: name what the formula uses, as in {n: {sum: 1}}")
        try:
            terms_in(self.score, self.terms)
        except ValueError as error:
            written["score"].refuse(str(error))
        return Formula(self.score, tuple(self.terms[name]._replace(name=name) for name in sorted(self.terms)))
