"""The `airflow` section."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, time

from hitparade.config.node import Node
from hitparade.core.clock import Duration

_KEYS = (
    *("owner", "start", "catchup", "nightly_at", "retries", "retry_delay", "timeouts"),
    *("on_failure", "spark_submit"),
)
_TIMEOUTS = {"hourly": "50m", "nightly": "4h", "watchdog": "2m"}
_MOST_RETRIES = 100
_YEARS = range(1970, 3000)


@dataclass(frozen=True)
class Callback:
    module: str
    function: str
    location: str


@dataclass(frozen=True)
class SubmitSettings:
    master: str
    program: str | None
    """None for the spark-submit that PySpark ships."""
    options: tuple[str, ...]
    connectors: bool


@dataclass(frozen=True)
class AirflowSettings:
    owner: str
    start: datetime | None
    """Without an offset, it is in the deployment's time zone."""
    catchup: bool
    nightly_at: time
    retries: int
    retry_delay: Duration
    timeouts: Mapping[str, Duration]
    on_failure: Callback | None
    spark_submit: SubmitSettings | None


def read_airflow(node: Node) -> AirflowSettings:
    section = node.section(_KEYS)
    catchup = section.get("catchup", "false")
    timeouts = section.get("timeouts").section(_TIMEOUTS)
    if catchup.boolean() and "start" not in section:
        catchup.refuse("give 'start' too: the first hour to catch up from")
    return AirflowSettings(
        owner=section.get("owner", "hitparade").text(),
        start=_read_start(section["start"]) if "start" in section else None,
        catchup=catchup.boolean(),
        nightly_at=_read_time_of_day(section.get("nightly_at", "04:30")),
        retries=_read_retries(section.get("retries", "2")),
        retry_delay=section.get("retry_delay", "2m").duration(),
        timeouts={dag: timeouts.get(dag, default).duration() for dag, default in _TIMEOUTS.items()},
        on_failure=_read_callback(section["on_failure"]) if "on_failure" in section else None,
        spark_submit=_read_submit(section["spark_submit"]) if "spark_submit" in section else None,
    )


def _read_start(node: Node) -> datetime:
    try:
        start = datetime.fromisoformat(node.text())
    except ValueError:
        node.refuse(f"'{node.text()}' is not an ISO 8601 time such as 2025-06-10T12:00")
    if start.year not in _YEARS:
        node.refuse(f"expected a year from {_YEARS[0]} to {_YEARS[-1]}, not {start.year}")
    return start


def _read_time_of_day(node: Node) -> time:
    match = re.fullmatch(r"([01]?[0-9]|2[0-3]):([0-5][0-9])", node.text())
    if not match:
        node.refuse(f"'{node.text()}' is not a time of day such as 04:30")
    return time(int(match[1]), int(match[2]))


def _read_retries(node: Node) -> int:
    if not re.fullmatch(r"[0-9]{1,3}", node.text()) or int(node.text()) > _MOST_RETRIES:
        node.refuse(f"expected a whole number from 0 to {_MOST_RETRIES}, not '{node.text()}'")
    return int(node.text())


def _read_callback(node: Node) -> Callback:
    module, _, function = node.text().partition(":")
    if not all(name.isidentifier() for name in (*module.split("."), function)):
        node.refuse(f"expected module:function, such as oncall:page, not '{node.text()}'")
    return Callback(module, function, node.location)


def _read_submit(node: Node) -> SubmitSettings:
    section = node.section(("master", "program", "options", "connectors"), required=("master",))
    options = section.get("options").items()
    for option in options:
        if re.match(r"--[a-z-]+\s", option.text()):
            option.refuse(f"write an option and its value as two items, not as '{option.text()}'")
    return SubmitSettings(
        master=section["master"].text(),
        program=section["program"].text() if "program" in section else None,
        options=tuple(option.text() for option in options),
        connectors=section.get("connectors", "true").boolean(),
    )
