"""Defines the `airflow` section."""
# ruff: noqa: RUF009

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time
from typing import Annotated, Any

from hitparade.config.document import YamlMapping, YamlScalar, as_text
from hitparade.config.markers import ReadAs, rule
from hitparade.config.section import ReadSoFar, Section, default
from hitparade.config.values import Boolean, Keyed, Listed, Text, TimeLength, count
from hitparade.core.clock import Duration

_YEARS = range(1970, 3000)
_ONE_WORD = rule(
    lambda option: not re.match(r"--[a-z-]+\s", option),
    "write an option and its value as two items, not as '{}'",
)


@dataclass(frozen=True)
class Callback:
    module: str
    function: str
    location: str


def _read_start(text: str) -> datetime:
    try:
        start = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"'{text}' is not an ISO 8601 time such as 2025-06-10T12:00") from None
    if start.year not in _YEARS:
        raise ValueError(f"expected a year from {_YEARS[0]} to {_YEARS[-1]}, not {start.year}")
    return start


def _read_time_of_day(text: str) -> time:
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", text)
    if not match:
        raise ValueError(f"'{text}' is not a time of day such as 04:30")
    return time(int(match[1]), int(match[2]))


def _read_callback(value: YamlScalar) -> Callback:
    module, _, function = as_text(value).partition(":")
    if not all(name.isidentifier() for name in (*module.split("."), function)):
        raise ValueError(f"expected module:function, such as oncall:page, not '{as_text(value)}'")
    return Callback(module, function, value.location)


@dataclass(frozen=True)
class SubmitSettings(Section):
    master: Text
    """The batch jobs run on this Spark master."""
    program: Text | None = None
    """This is the path of spark-submit. By default, it is the one that PySpark ships."""
    options: Listed[Annotated[Text, _ONE_WORD]] = ()
    """These words are passed to spark-submit, as in `[--executor-memory, 8g]`."""
    connectors: Boolean = True
    """If true, the Delta and Kafka jars are sent with the job."""


@dataclass(frozen=True)
class TimeoutKeys(Section):
    hourly: TimeLength = default("50m")
    """A task of the hourly DAG may take this long."""
    nightly: TimeLength = default("4h")
    """A task of the nightly DAG may take this long."""
    watchdog: TimeLength = default("2m")
    """A task of the watchdog DAG may take this long."""


@dataclass(frozen=True)
class ConnectionIds(Section):
    redis: Text | None = None
    """This Connection gives HITPARADE_REDIS_URL."""
    kafka: Text | None = None
    """This Connection gives HITPARADE_KAFKA, and the user and the password."""
    aws: Text | None = None
    """This Connection gives the AWS_ variables."""


@dataclass(frozen=True)
class AirflowSettings(Section):
    program: Text | None = None
    """Tasks run this `hitparade` command. By default, it is the one in Airflow's own Python."""
    env: Keyed[Text, Text] = default({})
    """Tasks get these environment variables, such as HITPARADE_LAKE."""
    connections: ConnectionIds = default({})
    """Tasks get addresses and passwords from these Airflow Connections."""
    pool: Text | None = None
    """The tasks that start Spark take a slot in this pool."""
    queue: Text | None = None
    """All tasks go to the workers of this queue."""
    owner: Text = "hitparade"
    """Airflow shows this as the owner of every task."""
    start: Annotated[datetime | None, ReadAs(Text, _read_start)] = None
    """Nothing is scheduled before this time. Without an offset, it is in the deployment's time zone."""
    catchup: Boolean = False
    """If true, every hour since `start` is run, and not only the latest."""
    nightly_at: Annotated[time, ReadAs(Text, _read_time_of_day)] = default("04:30")
    """The nightly DAG runs at this time of day."""
    retries: Annotated[int, count(100, least=0)] = 2
    """A failed task is tried again this many times."""
    retry_delay: TimeLength = default("2m")
    """A failed task is tried again after this long."""
    timeouts: Annotated[Mapping[str, Duration], ReadAs(TimeoutKeys, lambda keys: vars(keys))] = default({})
    """Timeouts bound each try of a task."""
    on_failure: Annotated[Callback | None, ReadAs(Any, _read_callback, {"type": "string"})] = None
    """This `module:function` is called with Airflow's context when a task has failed for good."""
    spark_submit: SubmitSettings | None = None
    """Runs the batch jobs through spark-submit."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "AirflowSettings":
        if self.catchup and not self.start:
            written["catchup"].refuse("give 'start' too: the first hour to catch up from")
        return self
