"""Finds a deployment file or preset and validates it."""

import re
from difflib import get_close_matches
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

import yaml

from hitparade.config.airflow import read_airflow
from hitparade.config.catalog import read_overrides
from hitparade.config.gates import read_gates
from hitparade.config.kafka import read_kafka
from hitparade.config.model import DEFAULT_ENCODING, BatchSettings, Deployment, Expression
from hitparade.config.node import Node
from hitparade.config.read_charts import read_chart
from hitparade.config.read_fields import read_fields, read_people, read_unique
from hitparade.config.read_stream import read_stream
from hitparade.config.read_windows import LONGEST_BOARD, read_window
from hitparade.config.retention import read_retention
from hitparade.config.service import read_service
from hitparade.core.errors import InputError, unknown

CONF = Path(__file__).parent.parent / "conf"

_LARGEST_FILE = 1_000_000
_KEYS = (
    *("name", "timezone", "date_order", "decimal_mark", "fields", "columns", "windows", "charts"),
    *("stream", "batch", "gates", "retention", "kafka", "spark", "airflow", "service", "catalog"),
    *("unique", "people", "review", "time_numbers", "sheets", "encoding"),
)
_DESCRIBED_KEYS = ("name", "timezone", "fields", "columns", "windows", "charts", "catalog")
_DATE_ORDERS: tuple[Literal["day-first", "month-first"], ...] = ("day-first", "month-first")
_DECIMAL_MARKS: tuple[Literal["point", "comma"], ...] = ("point", "comma")
_TIME_NUMBERS = ("epoch", "yyyymmdd", "spreadsheet")


def presets() -> list[str]:
    """As resources, since spark-submit may have the package in a .zip."""
    names = (each.name for each in files("hitparade.conf").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if name.endswith(".yaml"))


def load_deployment(path_or_preset: str) -> Deployment:
    path: Traversable = Path(path_or_preset)
    if path_or_preset in presets() and not path.is_file():
        path = files("hitparade.conf") / f"{path_or_preset}.yaml"
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_FILE + 1)
    except FileNotFoundError:
        problem = f"{path}: no such deployment file"
        if not Path(path_or_preset).suffix:
            problem += f", and {unknown('preset', path_or_preset, presets())}"
        raise InputError(problem) from None
    except OSError as error:
        raise InputError(f"{path}: cannot read the deployment file: {error.strerror}") from None
    if len(content) > _LARGEST_FILE:
        raise InputError(f"{path}: a deployment file may be 1 MB at most")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}: line {line} is not UTF-8. Save the deployment file as UTF-8.") from None
    return parse_deployment(text, str(path))


def parse_deployment(text: str, file: str = "deployment") -> Deployment:
    root = Node.parse(text, file).section(_KEYS, required=("name", "windows", "charts"))
    name = _read_name(root["name"])
    timezone = _read_timezone(root.get("timezone", "UTC"))
    fields = read_fields(root.get("fields"), root.get("columns"))
    windows = {key: read_window(key, node, timezone) for key, node in _named(root["windows"]).items()}
    charts = {key: read_chart(key, node, fields, windows) for key, node in _named(root["charts"]).items()}
    scoped = {key: [w.name for w in chart.windows] for key, chart in charts.items() if len(chart.by) == 1}
    return Deployment(
        name=name,
        timezone=timezone,
        date_order=root["date_order"].choice("order", _DATE_ORDERS) if "date_order" in root else None,
        decimal_mark=root["decimal_mark"].choice("mark", _DECIMAL_MARKS) if "decimal_mark" in root else None,
        fields=fields,
        windows=windows,
        charts=charts,
        kafka=read_kafka(root.get("kafka"), name, timezone),
        stream=read_stream(root.get("stream"), charts, fields),
        batch=_read_batch(root.get("batch")),
        gates=read_gates(root.get("gates")),
        retention=read_retention(root.get("retention")),
        spark=root.get("spark").text_options(),
        airflow=read_airflow(root.get("airflow")),
        service=read_service(root.get("service"), name, scoped),
        catalog_overrides=read_overrides(root.get("catalog"), fields),
        unique=read_unique(root.get("unique"), fields),
        people=read_people(root.get("people"), fields),
        review=Expression(root["review"].text(), root["review"].location) if "review" in root else None,
        time_numbers=root["time_numbers"].choice("kind", _TIME_NUMBERS) if "time_numbers" in root else None,
        sheets=tuple(dict.fromkeys(each.text() for each in root.get("sheets").items())),
        encoding=_read_encoding(root.get("encoding", DEFAULT_ENCODING)),
        description=yaml.safe_dump(
            {key: _plain(root[key]) for key in _DESCRIBED_KEYS if key in root}, sort_keys=False
        ),
    )


def _plain(node: Node) -> object:
    """With its aliases and merges resolved."""
    if isinstance(node.value, yaml.MappingNode):
        return {key.text(): _plain(value) for key, value in node.pairs()}
    if isinstance(node.value, yaml.SequenceNode):
        return [_plain(item) for item in node.items()]
    return None if node.is_empty else node.value.value


def encoding_problem(name: str) -> str | None:
    try:
        "".encode(name)
    except (LookupError, ValueError):
        return f"unknown encoding '{name}'; use a codec name of Python's, such as windows-1252"
    return None


def _read_encoding(node: Node) -> str:
    if problem := encoding_problem(node.text()):
        node.refuse(problem)
    return node.text()


def _read_name(node: Node) -> str:
    """Names go into Redis keys, topics and paths unescaped, which is why they are this plain."""
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,63}", node.text()):
        node.refuse(f"'{node.text()}' cannot be a name: use up to 64 letters, digits, _ and -")
    return node.text()


def _named(node: Node) -> dict[str, Node]:
    entries = {_read_name(key): value for key, value in node.pairs()}
    if not entries:
        node.refuse("define one or more")
    return entries


def _read_timezone(node: Node) -> str:
    try:
        return ZoneInfo(node.text()).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        nearest = get_close_matches(node.text(), available_timezones(), n=1, cutoff=0.4) or ["UTC"]
        node.refuse(f"unknown time zone '{node.text()}'; did you mean '{nearest[0]}'?")


def _read_batch(node: Node) -> BatchSettings:
    section = node.section(("dedupe", "fresh_for", "snapshot_top"))
    return BatchSettings(
        dedupe=section.get("dedupe", "1h").duration(),
        fresh_for=section.get("fresh_for", "90m").duration(),
        snapshot_top=section["snapshot_top"].count(LONGEST_BOARD) if "snapshot_top" in section else None,
    )
