"""The `kafka` section."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo

from hitparade.clock import Instant, parse_instant
from hitparade.config.node import Node, Section

Start: TypeAlias = Literal["earliest", "latest"] | Instant

_AVRO_KEYS = ("schema", "registry", "framing")
_REGISTRY_URL = r"https?://(?:[\w-]{1,63}(?:\.[\w-]{1,63})*|\[[\da-fA-F:]+\])(?::(\d{1,5}))?(?:/[\w.~%/-]*)?"


@dataclass(frozen=True)
class AvroSettings:
    """It has a schema file or a registry. Only the commands that read messages open either."""

    schema_file: Path | None
    registry: str | None
    is_framed: bool
    """Whether each message starts with a zero byte and a schema id of four bytes."""


@dataclass(frozen=True)
class KafkaSettings:
    topics: tuple[str, ...]
    partitions: int
    client_options: Mapping[str, str | int | float | bool]
    source_options: Mapping[str, str]
    start: Start = "earliest"
    avro: AvroSettings | None = None
    """None for JSON."""


def read_kafka(node: Node, name: str, timezone: str) -> KafkaSettings:
    section = node.section(("topics", "partitions", "client", "source", "start", "format", *_AVRO_KEYS))
    topics = section.get("topics").items() or [section.get("topic", f"{name}.events")]
    for topic in topics:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic.text()):
            topic.refuse(f"'{topic.text()}' is not a Kafka topic name")
    return KafkaSettings(
        topics=tuple(dict.fromkeys(topic.text() for topic in topics)),
        partitions=section.get("partitions", "4").count(10_000),
        client_options={key.text(): value.option() for key, value in section.get("client").pairs()},
        source_options=section.get("source").text_options(),
        start=_read_start(section.get("start", "earliest"), timezone),
        avro=_read_avro(section),
    )


def _read_start(node: Node, timezone: str) -> Start:
    match node.text():
        case "earliest" | "latest" as end:
            return end
    try:
        return parse_instant(node.text(), ZoneInfo(timezone))
    except ValueError:
        node.refuse(f"expected earliest, latest or a time such as 2025-06-10T12:00:00Z, not '{node.text()}'")


def _read_avro(section: Section) -> AvroSettings | None:
    if section.get("format", "json").choice("format", ("json", "avro")) == "json":
        for key in _AVRO_KEYS:
            if key in section:
                section[key].refuse(f"'{key}' is for Avro messages: add `format: avro`")
        return None
    has_registry = section.one_of(("schema", "registry")) == "registry"
    framing = section.get("framing", "confluent" if has_registry else "none")
    is_framed = framing.choice("framing", ("confluent", "none")) == "confluent"
    if not has_registry:
        path = Path(section.node.file).parent / section["schema"].text()
        return AvroSettings(path.absolute(), None, is_framed)
    if not is_framed:
        framing.refuse("a registry needs `confluent`: it finds each schema by the id in the message")
    return AvroSettings(None, _read_registry(section["registry"]), is_framed)


def _read_registry(node: Node) -> str:
    """No message repeats the text, which may hold a password."""
    if "@" in node.text():
        node.refuse("put credentials in HITPARADE_REGISTRY_USER and HITPARADE_REGISTRY_PASSWORD, not the URL")
    url = re.fullmatch(_REGISTRY_URL, node.text(), re.ASCII)
    if not url or int(url[1] or 0) > 65_535:
        node.refuse("expected a URL such as https://registry.example.com:8081")
    return node.text().rstrip("/")
