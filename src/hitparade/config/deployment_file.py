"""Defines the top level of the deployment file, and reads the whole of it."""
# ruff: noqa: RUF009

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

import yaml
from pydantic import TypeAdapter, field_validator

from hitparade.config.airflow import AirflowSettings
from hitparade.config.catalog import attributes
from hitparade.config.chart import Chart
from hitparade.config.document import YamlMapping, as_plain, parse_yaml
from hitparade.config.gates import GatesOrOff
from hitparade.config.kafka import KafkaSettings
from hitparade.config.layers import BatchSettings, StreamSettings
from hitparade.config.loader import encoding_problem
from hitparade.config.markers import NO_REPEATS, NONE_IF_EMPTY, Keyword, ReadAs, matching
from hitparade.config.metrics import MetricsSettings
from hitparade.config.model import (
    BUILT_IN_FIELDS,
    DEFAULT_ENCODING,
    Deployment,
    Duplicates,
    FillDown,
    TimeNumbers,
)
from hitparade.config.news import NewsSettings
from hitparade.config.read_charts import ChartKeys, Sql
from hitparade.config.read_fields import (
    FieldTypes,
    FillDownKeys,
    People,
    SingleText,
    SourceColumns,
    UniqueFields,
)
from hitparade.config.read_windows import WindowKeys
from hitparade.config.read_zones import Timezone, Timezones
from hitparade.config.retention import RetentionSettings
from hitparade.config.section import Reading, ReadSoFar, Section, default
from hitparade.config.service import ServiceSettings
from hitparade.config.source import SourceSettings
from hitparade.config.values import Keyed, Listed, Text, names_from
from hitparade.config.windows import Window

_DESCRIBED_KEYS = (
    "name",
    "timezone",
    "timezones",
    "fields",
    "columns",
    "duplicates",
    "reverses",
    "windows",
    "charts",
    "catalog",
)

# Names go into Redis keys, topics and paths unescaped, which is why they are this plain.
_PlainName: TypeAlias = Annotated[
    Text,
    matching(
        r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", "'{}' cannot be a name: use up to 64 letters, digits, _ and -"
    ),
]


def _read_encoding(name: str) -> str:
    if problem := encoding_problem(name):
        raise ValueError(problem)
    return name


def _give_names(entries: Mapping[str, Any]) -> dict[str, Any]:
    if not entries:
        raise ValueError("define one or more")
    return {name: replace(entry, name=name) for name, entry in entries.items()}


@dataclass(frozen=True)
class CatalogKeys(Section):
    overrides: Annotated[
        tuple[str, ...], names_from("attribute", lambda info: attributes(info.context["fields"]))
    ] = ()
    """For these attributes, the catalog's value wins over an event's own."""


@dataclass(frozen=True, kw_only=True)
class DeploymentFile(Section):
    """A deployment file says how hitparade reads events, and which charts it makes of them."""

    # Keys are read in this order, so each stands below those that it refers to.
    name: _PlainName
    """The name is the prefix of the topic, the Redis keys and the tables' folder."""
    timezone: Timezone = default("UTC")
    """This IANA zone applies to calendar windows, and to times with no offset."""
    types: FieldTypes = default({}, key="fields")
    """Gives your fields their types. `event_id`, `item_id`, `user_id`, `type` and `ts` are built in."""
    fields: SourceColumns = default({}, key="columns")
    """Says what the source calls a field, as in `{item_id: sku}`. A list, as in `[Date, Time]`, is joined."""
    timezones: Timezones | None = None
    """Gives values of one field their own zone for calendars, as in `{country: {jp: Asia/Tokyo}}`."""
    duplicates: Annotated[Duplicates, Keyword("rule")] = "earliest"
    """Of the events with one id, the one with the earliest `ts` counts, or the one with the latest."""
    reverses: SingleText | None = None
    """An event that has this field counts only where the event with that id does, as a refund should."""
    windows: Annotated[Mapping[str, Window], ReadAs(Keyed[_PlainName, WindowKeys], _give_names)]
    """A window is a stretch of time, or a way of fading it."""
    charts: Annotated[Mapping[str, Chart], ReadAs(Keyed[_PlainName, ChartKeys], _give_names)]
    """A chart picks events and gives each a value."""
    date_order: Annotated[Literal["day-first", "month-first"], Keyword("order")] | None = None
    """Says how to read a date such as 1/12/2010. By default, each file's dates decide."""
    decimal_mark: Annotated[Literal["point", "comma"], Keyword("mark")] | None = None
    """Says how to read numbers that a table file holds as text. By default, each file's numbers decide."""
    kafka: KafkaSettings = default({})
    """Says which topics hold the events, and how to read them."""
    source: Annotated[SourceSettings | None, NONE_IF_EMPTY] = None
    """Takes events from a Delta table or from a folder, in place of Kafka."""
    metrics: MetricsSettings = default({})
    """Says how Prometheus gets the metrics of the stream and of the batch runs."""
    stream: StreamSettings = default({})
    """Tunes the stream, which publishes live boards."""
    batch: BatchSettings = default({})
    """Tunes the batch runs, which publish exact boards."""
    gates: GatesOrOff = default({})
    """Quality gates make a batch run warn, or stop it. `off` turns them all off."""
    retention: RetentionSettings = default({})
    """Says how long the nightly run keeps each kind of data."""
    spark: Keyed[Text, Text] = default({})
    """These settings go to Spark, such as `spark.driver.memory`."""
    airflow: AirflowSettings = default({})
    """Says how Airflow schedules and runs the batch jobs."""
    service: ServiceSettings = default({})
    """Configures the HTTP service."""
    news: Annotated[NewsSettings | None, NONE_IF_EMPTY] = None
    """Tells a Kafka topic and a webhook what changes on chosen boards."""
    catalog_overrides: Annotated[tuple[str, ...], ReadAs(CatalogKeys, lambda keys: keys.overrides)] = default(
        {}, key="catalog"
    )
    """Says how the item catalog applies to events."""
    unique: UniqueFields = ()
    """An event that has all of these text fields takes its id from them."""
    people: People = ()
    """These fields hold a person's id besides `user_id`, so an erasure looks in them too."""
    review: Sql | None = None
    """An event that meets this Spark SQL condition is held until an admin approves it."""
    time_numbers: Annotated[TimeNumbers, Keyword("kind")] | None = None
    """Says what a time means that is a bare number. By default it is an epoch time, and must be large."""
    each: Text | None = None
    """Each element of the list at this path is an event. Paths that begin with it read the element."""
    header: Listed[Text] = ()
    """These are the columns of a table file that has no header line."""
    fill_down: Annotated[FillDown, ReadAs(FillDownKeys, lambda keys: FillDown(**vars(keys)))] | None = None
    """Fills the cells that a table file has only on the first row of an order."""
    sheets: Annotated[Listed[Text], NO_REPEATS] = ()
    """These sheets of an .xlsx file are read. By default, it is the one that holds events."""
    encoding: Annotated[str, ReadAs(Text, _read_encoding)] = DEFAULT_ENCODING
    """This codec of Python's reads the text files of events that have no byte-order mark."""

    @field_validator("*")
    @classmethod
    def _share_with_later_keys(cls, value: object, info: Reading) -> object:
        info.context[str(info.field_name)] = value
        return value

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> Deployment:
        described = {key: as_plain(written[key]) for key in _DESCRIBED_KEYS if key in written}
        settings = {name: value for name, value in vars(self).items() if name != "types"}
        description = yaml.safe_dump(described, sort_keys=False)
        deployment = Deployment(**settings, name_column=earlier["name_column"], description=description)
        if self.reverses in BUILT_IN_FIELDS:
            written["reverses"].refuse("declare a field for the id of the event that is reversed")
        if deployment.events_change and self.retention.events:
            key = "`reverses`" if self.reverses else "`duplicates: latest`"
            written["retention"]["events"].refuse(
                f"under {key}, a new event may change one of any age, so the log must keep them all"
            )
        return deployment


@cache
def _validator() -> TypeAdapter[Deployment]:
    return TypeAdapter[Any](DeploymentFile)


def read_deployment(text: str, file: str) -> Deployment:
    # A key that is left out, and whose default is not read, keeps the value that it has here.
    unset = dict.fromkeys(("timezones", "reverses", "source"))
    context = {"folder": Path(file).parent, "duplicates": "earliest", **unset}
    return _validator().validate_python(parse_yaml(text, file), context=context)
