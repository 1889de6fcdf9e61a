"""The `kafka` section."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo

from hitparade.config.kafka_security import Security, read_security
from hitparade.config.node import Node, Section
from hitparade.core.clock import Duration, Instant, parse_instant

Start: TypeAlias = Literal["earliest", "latest"] | Instant

_KEYS = ("topics", "client", "source", "security", "start", "format", "dead_letters")
_SHAPE_KEYS = ("partitions", "replication", "retention")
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
    security: Security | None = None
    replication: int | None = None
    retention: Duration | Literal["forever"] | None = None
    """These two are for the topics that are created. None leaves them to the cluster."""
    dead_letters: str | None = None


def read_kafka(node: Node, name: str, timezone: str) -> KafkaSettings:
    section = node.section((*_KEYS, *_SHAPE_KEYS, *_AVRO_KEYS))
    named = section.get("topics").items() or [section.get("topic", f"{name}.events")]
    topics = tuple(dict.fromkeys(map(_read_topic, named)))
    return KafkaSettings(
        topics=topics,
        partitions=section.get("partitions", "4").count(10_000),
        client_options={key.text(): value.option() for key, value in section.get("client").pairs()},
        source_options=section.get("source").text_options(),
        start=_read_start(section.get("start", "earliest"), timezone),
        avro=_read_avro(section),
        security=read_security(section.get("security")),
        replication=section["replication"].count(32_767) if "replication" in section else None,
        retention=_read_retention(section["retention"]) if "retention" in section else None,
        dead_letters=_read_dead_letters(section, f"{name}.dead-letters", topics),
    )


def _read_topic(node: Node) -> str:
    if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", node.text()):
        node.refuse(f"'{node.text()}' is not a Kafka topic name")
    return node.text()


def _read_retention(node: Node) -> Duration | Literal["forever"]:
    return "forever" if node.text() == "forever" else node.lifetime()


def _read_dead_letters(section: Section, default: str, topics: tuple[str, ...]) -> str | None:
    node = section.get("dead_letters", "off" if default in topics else "on")
    if node.text().lower() in ("off", "false", "no"):
        return None
    topic = default if node.text().lower() in ("on", "true", "yes") else _read_topic(node)
    if topic in topics:
        node.refuse(f"the stream reads '{topic}', so its rejects would go round for ever")
    return topic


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
