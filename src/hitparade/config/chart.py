"""Defines a validated chart, and the parts that it is made of."""

import re
from collections.abc import Set
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TypeAlias

from hitparade.config.windows import AllTime, Calendar, Rolling, Window
from hitparade.core.clock import DAY, Duration, Instant

Measure: TypeAlias = Literal["sum", "mean", "max", "min", "last", "distinct", "score"]

_SQL_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]""")


@dataclass(frozen=True)
class Expression:
    sql: str
    location: str = field(repr=False, compare=False)
    caseless: str | None = None
    """This is the SQL with its labels compared in any letter case, if that can make a difference."""

    @property
    def spark_sql(self) -> str:
        return self.caseless or self.sql

    @property
    def words(self) -> set[str]:
        """Returns its lower-cased identifiers and keywords."""
        return set(re.findall(r"\w+", _SQL_STRING.sub(" ", self.sql).lower()))

    def fails_without(self, absent: Set[str], fields: Set[str]) -> bool:
        """Says whether it is surely null or false without the `absent` fields, as far as its text shows."""
        others = {
            word for word in self.words - fields - {"and", "like", "true", "false"} if not word.isdecimal()
        }
        is_plain = not others and not re.search(r"<=>|!(?!=)|\(", self.sql)
        return is_plain and not self.words.isdisjoint(absent)


ALWAYS = Expression("true", "")
ONE = Expression("1", "")


@dataclass(frozen=True)
class Limit:
    """Of a chart's events with equal `per` values in one period, only the first `events` count."""

    per: tuple[str, ...]
    every: Duration | Calendar
    events: int
    where: Expression = ALWAYS


class FormulaTerm(NamedTuple):
    name: str
    measure: Literal["sum", "max", "min"]
    value: Expression


class Formula(NamedTuple):
    text: str
    terms: tuple[FormulaTerm, ...]


class AtMost(NamedTuple):
    entries: int
    per: str


@dataclass(frozen=True)
class EveryItem:
    shares_ranks: bool
    keep_past: Duration
    """A period stays in Redis this long after its end."""
    per_key: int
    """A board with more items is split."""


@dataclass(frozen=True)
class Chart:
    name: str
    where: Expression
    measure: Measure
    value: Expression
    windows: tuple[Window, ...]
    by: tuple[str, ...]
    rollup: tuple[str, ...]
    top: int
    ties: Literal["item", "earliest"]
    limits: tuple[Limit, ...] = ()
    min_events: int = 1
    sketch: int | None = field(default=None, compare=False)
    """The speed layer holds this many items for each board, or all of them if it is None."""
    every_item: EveryItem | None = field(default=None, compare=False)
    item: str | None = None
    """The chart ranks the values of this field, and not `item_id`."""
    distinct: str | None = None
    """The chart counts the different values of this field. Its `value` is 1, as is that of a formula."""
    formula: Formula | None = None
    at_most: AtMost | None = None
    eligible: Expression | None = None
    reverses: str | None = None
    zoned_by: str | None = None
    """This dimension chooses the time zone of a board's calendar windows."""
    spread: tuple[str, ...] = ()
    """Along these dimensions each event is rolled up by itself, since `all` is not the sum of the others.

    They are the sets, and `zoned_by`.
    """
    show: tuple[str, ...] = field(default=(), compare=False)

    @property
    def is_summed(self) -> bool:
        """Says whether its standings are sums, from which an event can be subtracted."""
        return self.measure in ("sum", "mean", "distinct")

    @property
    def is_picked(self) -> bool:
        """Says whether one event sets an item's score."""
        return self.measure in ("max", "min", "last")

    @property
    def has_all_time(self) -> bool:
        return any(isinstance(window.kind, AllTime) for window in self.windows)

    @property
    def has_timed_sums(self) -> bool:
        """Says whether it keeps the time at which each total was reached, which no subtraction restores."""
        return self.measure == "sum" and self.ties == "earliest"

    @property
    def has_verdicts(self) -> bool:
        """Says whether other events can keep an event off the chart."""
        return bool(self.limits or self.reverses)

    @property
    def without_verdicts(self) -> "Chart":
        return replace(self, limits=(), reverses=None)

    @property
    def has_rules(self) -> bool:
        """Says whether the catalog has a say in which items it lists."""
        return bool(self.at_most or self.eligible)

    @property
    def summed_rollup(self) -> tuple[str, ...]:
        """Names the dimensions whose `all` is made by merging the totals of their values."""
        return tuple(name for name in self.rollup if name not in self.spread)

    @property
    def values(self) -> list[Expression]:
        return [term.value for term in self.formula.terms] if self.formula else [self.value]

    @property
    def needed_fields(self) -> list[str]:
        """Names the fields without which an event does not count."""
        return [name for name in (self.item, self.distinct) if name]

    @property
    def event_fields(self) -> tuple[str, ...]:
        """Names the fields that a leaderboard keeps of the event that set each score."""
        return self.show if self.every_item and self.is_picked else ()

    def counting_where(self, condition: Expression) -> "Chart":
        """Returns a chart on which each event that meets the condition has the value 1."""
        return replace(self, where=condition, value=ONE, formula=None)

    @property
    def expressions(self) -> list[Expression]:
        return [self.where, *self.values, *(limit.where for limit in self.limits)]

    def earliest_start(self, as_of: Instant) -> Instant | None:
        """Returns the earliest `ts` that counts in any of its windows, or None if no event is too old."""
        starts = [window.earliest_start(as_of) for window in self.windows]
        return None if None in starts else min(start for start in starts if start is not None)

    def length(self, window: Window) -> int:
        return min(self.top, window.top or self.top)

    @property
    def last_day(self) -> Window | None:
        """Returns the window whose sums are shown beside a velocity's scores."""
        return next((w for w in self.windows if isinstance(w.kind, Rolling) and w.kind.length == DAY), None)

    def uses(self, field_name: str) -> bool:
        """Says whether that field of an event can change how it counts."""
        named = [*self.by, *self.needed_fields, self.reverses]
        for limit in self.limits:
            named += limit.per
            if isinstance(limit.every, Calendar) and limit.every.local:
                named.append(limit.every.local.field)
        return field_name in named or any(field_name.lower() in each.words for each in self.expressions)

    def rules_use(self, attribute: str) -> bool:
        is_group = self.at_most is not None and self.at_most.per == attribute
        return is_group or (self.eligible is not None and attribute.lower() in self.eligible.words)


class Segment(NamedTuple):
    """This is a chart with a value for each dimension, in the order of `by`. It has one board a window."""

    chart: str
    values: tuple[str, ...]
