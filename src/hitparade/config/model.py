"""Defines a validated deployment. Importing it needs neither Spark nor pydantic."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias
from zoneinfo import ZoneInfo

from hitparade.config.chart import ALWAYS, Chart, Expression
from hitparade.config.spelling import FIRST_SPELLING, SPELLING
from hitparade.config.windows import AllTime, LocalZones, Window
from hitparade.core.errors import InputError

if TYPE_CHECKING:
    from hitparade.config.airflow import AirflowSettings
    from hitparade.config.gates import GateSettings
    from hitparade.config.kafka import KafkaSettings
    from hitparade.config.layers import BatchSettings, StreamSettings
    from hitparade.config.metrics import MetricsSettings
    from hitparade.config.news import NewsSettings
    from hitparade.config.retention import RetentionSettings
    from hitparade.config.service import ServiceSettings
    from hitparade.config.source import SourceSettings

FieldType: TypeAlias = Literal[
    "string", "label", "integer", "decimal", "boolean", "timestamp", "strings", "labels"
]
TimeNumbers: TypeAlias = Literal["epoch", "epoch_days", "yyyymmdd", "spreadsheet"]
Duplicates: TypeAlias = Literal["earliest", "latest"]

ALL = "all"
"""This is the dimension value of a rollup."""

BUILT_IN_FIELDS: Mapping[str, FieldType] = {
    "event_id": "string",
    "item_id": "string",
    "user_id": "string",
    "type": "label",
    "ts": "timestamp",
}
REQUIRED_FIELDS = ("item_id", "ts")
DEFAULT_ENCODING = "UTF-8"
SET_TYPES: Mapping[FieldType, FieldType] = {"strings": "string", "labels": "label"}
"""Gives each type of set the type of its values."""

DELETED = "_deleted"
"""Under `duplicates: latest`, this column of the log is null, except where a delivery deletes its event."""
DELETED_AT = "_deleted_at"
"""Beside it, this column of text holds the time of the deletion. The log does not keep it."""

ELEMENT = "_element"
"""Under `each`, this column of text holds an event's position in its record's list."""
ELEMENT_KEY = "hitparade_element"
"""A record that was cut down to one element of its list keeps the position under this key."""


def column_key(name: str) -> str:
    """Column names match whatever their case and outer spaces."""
    return name.lstrip("\ufeff").strip().lower()


@dataclass(frozen=True)
class Field:
    name: str
    type: FieldType
    source: str
    keys: tuple[str, ...]
    """These are the column keys that may hold the field, best first."""
    parts: tuple[str, ...] = ()
    """If it joins several columns, these are their names, and `source` has them all."""
    mark: str | None = None
    """The text of a set is split at this."""

    @property
    def is_set(self) -> bool:
        return self.type in SET_TYPES

    @property
    def value_type(self) -> FieldType:
        """Returns the type of one value, as a board's dimension has it."""
        return SET_TYPES.get(self.type, self.type)

    @property
    def member(self) -> str:
        """Returns the name under which a reply gives the field."""
        return self.name if self.parts else self.source

    @property
    def part_sources(self) -> list["Field"]:
        return [
            Field(f"{self.name}#{number}", "string", part, (column_key(part),))
            for number, part in enumerate(self.parts)
        ]

    @property
    def sources(self) -> list["Field"]:
        """Returns what a reader has to find for it.

        For a joined field, that is its finished text as `send` writes it, its parts, and its own name.
        """
        if not self.parts:
            return [self]
        finished = replace(self, keys=self.keys[:1], parts=())
        return [finished, *self.part_sources, Field(f"{self.name}#own", "string", self.name, self.keys[1:])]


DELETE_SOURCES = {
    DELETED: Field(DELETED, "boolean", "__deleted", ("__deleted",)),
    DELETED_AT: Field(DELETED_AT, "timestamp", "__source_ts_ms", ("__source_ts_ms", "__ts_ms")),
}
"""Debezium marks a flattened delete with these."""


class FillDown(NamedTuple):
    within: str
    fields: tuple[str, ...]


@dataclass(frozen=True)
class Deployment:
    """This is what a deployment file stands for. `DeploymentFile` describes each key."""

    name: str
    timezone: str
    date_order: Literal["day-first", "month-first"] | None
    decimal_mark: Literal["point", "comma"] | None
    fields: Mapping[str, Field]
    windows: Mapping[str, Window]
    charts: Mapping[str, Chart]
    kafka: "KafkaSettings"
    source: "SourceSettings | None"
    metrics: "MetricsSettings"
    stream: "StreamSettings"
    batch: "BatchSettings"
    gates: "GateSettings"
    retention: "RetentionSettings"
    spark: Mapping[str, str]
    airflow: "AirflowSettings"
    service: "ServiceSettings"
    news: "NewsSettings | None"
    catalog_overrides: tuple[str, ...]
    unique: tuple[str, ...]
    people: tuple[str, ...]
    review: Expression | None
    time_numbers: TimeNumbers | None
    each: str | None
    header: tuple[str, ...]
    fill_down: FillDown | None
    sheets: tuple[str, ...]
    encoding: str
    timezones: LocalZones | None
    duplicates: Duplicates
    reverses: str | None
    name_column: Field
    """This says where a catalog file has an item's name."""
    description: str = field(default="", repr=False, compare=False)
    """This is a deployment file of only its fields and charts, which the lake keeps. It holds no secret."""

    def value_field(self, chart: Chart) -> Field | None:
        """Returns the number field that is the chart's whole value."""
        name = chart.value.sql.strip("`").lower()
        numbers = (each for each in self.fields.values() if each.type in ("integer", "decimal"))
        return next((each for each in numbers if each.name.lower() == name), None)

    @cached_property
    def counters(self) -> tuple[Chart, Window, Field] | None:
        """Returns the first chart that is plain enough to be added up without Spark, and keeps every item."""
        for chart in self.charts.values():
            amount = self.value_field(chart)
            has_extras = chart.by or chart.item or chart.limits or self.review or self.events_change
            is_plain = chart.where == ALWAYS and chart.ties == "item" and not has_extras
            if chart.every_item and chart.measure == "sum" and is_plain and amount:
                for window in chart.windows:
                    if isinstance(window.kind, AllTime) and amount.type == "integer":
                        return chart, window, amount
        return None

    def require_kafka(self, task: str) -> None:
        if self.source:
            raise InputError(f"{self.name} reads {self.source.place} in place of Kafka, so it cannot {task}")

    @property
    def required_fields(self) -> list[str]:
        return [name for name in REQUIRED_FIELDS if name in self.fields]

    def expects(self, field_name: str) -> bool:
        """Says whether it is a sign of trouble if no event has the field. Days may pass with no reversal."""
        return field_name != self.reverses and any(chart.uses(field_name) for chart in self.charts.values())

    @property
    def has_limits(self) -> bool:
        return any(chart.limits for chart in self.charts.values())

    @property
    def has_verdicts(self) -> bool:
        return any(chart.has_verdicts for chart in self.charts.values())

    @property
    def has_rules(self) -> bool:
        return any(chart.has_rules for chart in self.charts.values())

    @property
    def events_change(self) -> bool:
        """Says whether events routinely revise earlier ones, however old those are."""
        return self.duplicates == "latest" or self.reverses is not None

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @cached_property
    def dimensions(self) -> tuple[str, ...]:
        """Lists every field that some chart is split by, in order of first use."""
        return tuple(dict.fromkeys(name for chart in self.charts.values() for name in chart.by))

    @cached_property
    def sources(self) -> Mapping[str, Field]:
        """Lists what the readers find in a record or a row. `events.joining` makes the fields of that."""
        element = [Field(ELEMENT, "string", ELEMENT_KEY, (ELEMENT_KEY,))] if self.each else []
        own = (source for field in self.fields.values() for source in field.sources)
        return {source.name: source for source in (*own, *element, *self.delete_sources)}

    @property
    def text_columns(self) -> list[str]:
        """Names the columns of text from which the cleaner makes an event."""
        return [*self.fields, *([ELEMENT] if self.each else []), *(x.name for x in self.delete_sources)]

    @property
    def delete_sources(self) -> list[Field]:
        return list(DELETE_SOURCES.values()) if self.duplicates == "latest" else []

    @cached_property
    def key_fields(self) -> set[str]:
        """Names the ids and the dimensions, whose values must be short. Only a set may have several."""
        ranked = (name for chart in self.charts.values() for name in chart.needed_fields)
        keys = {"event_id", "item_id", "user_id", self.reverses, *self.dimensions, *ranked}
        return {name for name in self.fields if name in keys}

    @cached_property
    def nested_paths(self) -> tuple[str, ...]:
        """Lists the JSON objects that dotted column names reach into, outer ones first."""
        keys = [key for source in self.sources.values() for key in source.keys]
        return tuple(sorted({key[:end] for key in keys for end, mark in enumerate(key) if mark == "."}))

    @cached_property
    def definition(self) -> str:
        """Returns a hash of all that decides which boards a given event log makes."""
        return SPELLING.definition(self)

    def is_known_as(self, definition: str) -> bool:
        """Says whether that is its hash, in this release or the first."""
        return definition in (self.definition, FIRST_SPELLING.definition(self))
