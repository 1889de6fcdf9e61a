"""A validated deployment. Nothing here reads a file or needs Spark."""

import re
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from hitparade.config.airflow import AirflowSettings
from hitparade.config.gates import GateSettings
from hitparade.config.kafka import KafkaSettings
from hitparade.config.retention import RetentionSettings
from hitparade.config.service import ServiceSettings
from hitparade.config.spelling import FIRST_SPELLING, SPELLING
from hitparade.config.windows import AllTime, Rolling, Window
from hitparade.core.clock import DAY, Duration

FieldType: TypeAlias = Literal["string", "label", "integer", "decimal", "boolean", "timestamp"]
Measure: TypeAlias = Literal["sum", "mean", "max", "min", "last"]

ALL = "all"
"""The dimension value of a rollup."""

BUILT_IN_FIELDS: Mapping[str, FieldType] = {
    "event_id": "string",
    "item_id": "string",
    "user_id": "string",
    "type": "label",
    "ts": "timestamp",
}
REQUIRED_FIELDS = ("item_id", "ts")
DEFAULT_ENCODING = "UTF-8"

_SQL_STRING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*["]""")


def column_key(name: str) -> str:
    """Column names match whatever their case and outer spaces."""
    return name.lstrip("\ufeff").strip().lower()


@dataclass(frozen=True)
class Field:
    name: str
    type: FieldType
    source: str
    keys: tuple[str, ...]
    """The column keys that may hold the field, best first."""


@dataclass(frozen=True)
class Expression:
    sql: str
    location: str = field(repr=False, compare=False)

    @property
    def words(self) -> set[str]:
        """Its lower-cased identifiers and keywords."""
        return set(re.findall(r"\w+", _SQL_STRING.sub(" ", self.sql).lower()))

    def fails_without(self, absent: Set[str], fields: Set[str]) -> bool:
        """Whether it is surely null or false with no value for these. False where only Spark could tell."""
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
    every: Duration
    events: int
    where: Expression = ALWAYS


@dataclass(frozen=True)
class EveryItem:
    shares_ranks: bool
    keep_past: Duration
    """How long a period stays in Redis after its end."""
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
    """How many items the speed layer holds for each board; None if it holds all."""
    every_item: EveryItem | None = field(default=None, compare=False)

    @property
    def is_summed(self) -> bool:
        """Whether its standings are sums, from which an event can be subtracted."""
        return self.measure in ("sum", "mean")

    @property
    def expressions(self) -> list[Expression]:
        return [self.where, self.value, *(limit.where for limit in self.limits)]

    def length(self, window: Window) -> int:
        return min(self.top, window.top or self.top)

    @property
    def last_day(self) -> Window | None:
        """The window whose sums are shown beside a velocity's scores."""
        return next((w for w in self.windows if isinstance(w.kind, Rolling) and w.kind.length == DAY), None)

    def uses(self, field_name: str) -> bool:
        named = (*self.by, *(name for limit in self.limits for name in limit.per))
        return field_name in named or any(field_name.lower() in each.words for each in self.expressions)


class Segment(NamedTuple):
    """A chart, and a value for each of its dimensions in the order of `by`. It has one board a window."""

    chart: str
    values: tuple[str, ...]


@dataclass(frozen=True)
class StreamSettings:
    tick: Duration
    max_events_per_tick: int
    dedupe: Duration
    dedupe_events: int
    """A copy is found as long as fewer events than this have arrived since the one before it."""
    shards: int | None
    """None stands for one on each of Spark's cores."""
    fresh_for: Duration
    max_keys: int
    """Up to this many keys in the standings, every board is refreshed every tick."""
    hot_for: Duration
    sweep: Duration
    """The age at which cold boards should have been refreshed."""
    max_hot_boards: int
    pinned: tuple[Segment, ...]


@dataclass(frozen=True)
class BatchSettings:
    dedupe: Duration
    fresh_for: Duration
    snapshot_top: int | None


@dataclass(frozen=True)
class Deployment:
    name: str
    timezone: str
    date_order: Literal["day-first", "month-first"] | None
    decimal_mark: Literal["point", "comma"] | None
    fields: Mapping[str, Field]
    windows: Mapping[str, Window]
    charts: Mapping[str, Chart]
    kafka: KafkaSettings
    stream: StreamSettings
    batch: BatchSettings
    gates: GateSettings
    retention: RetentionSettings
    spark: Mapping[str, str]
    airflow: AirflowSettings
    service: ServiceSettings
    catalog_overrides: tuple[str, ...] = ()
    """The attributes for which the catalog's value wins over an event's own."""
    unique: tuple[str, ...] = ()
    """An event that has all of these fields takes its id from them."""
    people: tuple[str, ...] = ()
    """The fields besides `user_id` that hold a person's id, which an erasure must find."""
    review: Expression | None = None
    time_numbers: str | None = None
    """What a file means by a time that is a bare number."""
    sheets: tuple[str, ...] = ()
    """Of a workbook, those to read."""
    encoding: str = DEFAULT_ENCODING
    """Of the text files that have no byte-order mark."""
    description: str = field(default="", repr=False, compare=False)
    """A deployment file of only its fields and charts, which the lake keeps. It holds no secret."""

    def value_field(self, chart: Chart) -> Field | None:
        """The number field that is the chart's whole value."""
        name = chart.value.sql.strip("`").lower()
        numbers = (each for each in self.fields.values() if each.type in ("integer", "decimal"))
        return next((each for each in numbers if each.name.lower() == name), None)

    @cached_property
    def counters(self) -> tuple[Chart, Window, Field] | None:
        """The first chart that is plain enough to be added up without Spark, and keeps every item."""
        for chart in self.charts.values():
            amount = self.value_field(chart)
            is_plain = chart.where == ALWAYS and not (chart.by or chart.limits or self.review)
            if chart.every_item and chart.measure == "sum" and is_plain and amount:
                for window in chart.windows:
                    if isinstance(window.kind, AllTime) and amount.type == "integer":
                        return chart, window, amount
        return None

    @property
    def required_fields(self) -> list[str]:
        return [name for name in REQUIRED_FIELDS if name in self.fields]

    @property
    def has_limits(self) -> bool:
        return any(chart.limits for chart in self.charts.values())

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @cached_property
    def dimensions(self) -> tuple[str, ...]:
        """Every field that some chart is split by, in order of first use."""
        return tuple(dict.fromkeys(name for chart in self.charts.values() for name in chart.by))

    @cached_property
    def nested_paths(self) -> tuple[str, ...]:
        """The JSON objects that dotted column names reach into, outer ones first."""
        keys = [key for field in self.fields.values() for key in field.keys]
        return tuple(sorted({key[:end] for key in keys for end, mark in enumerate(key) if mark == "."}))

    @cached_property
    def definition(self) -> str:
        """A hash of all that decides which boards a given event log makes."""
        return SPELLING.definition(self)

    def is_known_as(self, definition: str) -> bool:
        """Whether that is its hash, in this release or the first."""
        return definition in (self.definition, FIRST_SPELLING.definition(self))
