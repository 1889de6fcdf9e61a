"""Defines the `kafka` section."""
# ruff: noqa: RUF009

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias
from zoneinfo import ZoneInfo

import yaml

from hitparade.config.document import YamlMapping, YamlScalar, as_text
from hitparade.config.kafka_security import NO_CREDENTIALS, Security
from hitparade.config.markers import NO_REPEATS, NONE_IF_EMPTY, Keyword, ReadAs, matching
from hitparade.config.section import Reading, ReadSoFar, Section, default, one_of
from hitparade.config.values import (
    PATH_FROM_FILE,
    TEXT_SCHEMA,
    Keyed,
    Listed,
    Text,
    count,
    name_unless_off,
    read_lifetime,
)
from hitparade.core.clock import Duration, Instant, parse_instant

Start: TypeAlias = Literal["earliest", "latest"] | Instant

_REGISTRY_URL = r"https?://(?:[\w-]{1,63}(?:\.[\w-]{1,63})*|\[[\da-fA-F:]+\])(?::(\d{1,5}))?(?:/[\w.~%/-]*)?"
_TYPED_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool")}


def _read_option(value: YamlScalar) -> object:
    """Types the value as YAML would, since it is passed on to another library."""
    text = as_text(value)
    return yaml.SafeLoader("").construct_object(value.node) if value.node.tag in _TYPED_TAGS else text


def _read_start(text: str, info: Reading) -> str | Instant:
    if text in ("earliest", "latest"):
        return text
    try:
        return parse_instant(text, ZoneInfo(info.context["timezone"]))
    except ValueError:
        problem = f"expected earliest, latest or a time such as 2025-06-10T12:00:00Z, not '{text}'"
        raise ValueError(problem) from None


def _read_registry(text: str) -> str:
    """No message repeats the text, which may hold a password."""
    if "@" in text:
        raise ValueError(
            "put credentials in HITPARADE_REGISTRY_USER and HITPARADE_REGISTRY_PASSWORD, not the URL"
        )
    url = re.fullmatch(_REGISTRY_URL, text, re.ASCII)
    if not url or int(url[1] or 0) > 65_535:
        raise ValueError("expected a URL such as https://registry.example.com:8081")
    return text.rstrip("/")


TopicName: TypeAlias = Annotated[Text, matching(r"[A-Za-z0-9._-]{1,249}", "'{}' is not a Kafka topic name")]
_ClientOption: TypeAlias = Annotated[str | int | float | bool, ReadAs(Any, _read_option, TEXT_SCHEMA)]
_RETENTION = ReadAs(Text, lambda text: text if text == "forever" else read_lifetime(text))


@dataclass(frozen=True)
class KafkaSettings(Section):
    topics: Annotated[Listed[TopicName], NO_REPEATS] = ()
    """These topics are read, and `send` writes to the first. The default is `NAME.events`."""
    partitions: Annotated[int, count(10_000)] = 4
    """A topic that hitparade creates has this many partitions."""
    replication: Annotated[int, count(32_767)] | None = None
    """A topic that hitparade creates has this many replicas. By default, the cluster decides."""
    retention: Annotated[Duration | Literal["forever"] | None, _RETENTION] = None
    """A topic that hitparade creates keeps messages this long. By default, the cluster decides."""
    client_options: Keyed[Text, _ClientOption] = default({}, key="client")
    """These options go to kafka-python."""
    source_options: Keyed[Text, Text] = default({}, key="source")
    """These options go to Spark's Kafka source."""
    security: Annotated[Security | None, NONE_IF_EMPTY, NO_CREDENTIALS] = None
    """Sets up TLS and SASL for every Kafka client."""
    start: Annotated[Start, ReadAs(Text, _read_start)] = "earliest"
    """A topic is first read from `earliest`, from `latest` or from a time."""
    dead_letters: TopicName | None = None
    """Rejects go to this topic, unless it is `off`. The default is `NAME.dead-letters`."""
    group: Text | None = None
    """The stream notes its position in this consumer group, unless `off`. The default is `hitparade.NAME`."""
    format: Annotated[Literal["json", "avro", "protobuf"], Keyword("format")] = "json"
    """The messages are in this format. Avro needs `schema` or `registry`, and Protobuf needs `registry`."""
    schema: Annotated[Path | None, PATH_FROM_FILE] = None
    """This file holds the Avro schema. Its path starts from the deployment file's folder."""
    registry: Annotated[str | None, ReadAs(Text, _read_registry)] = None
    """This is the URL of the schema registry."""
    framing: Annotated[Literal["confluent", "none"], Keyword("framing")] | None = None
    """With `confluent`, which a registry implies, each Avro message starts with its schema's id."""

    @property
    def has_schemas(self) -> bool:
        """Says whether a message can be read only with the schema that it was written with."""
        return self.format != "json"

    @property
    def is_framed(self) -> bool:
        return self.framing == "confluent" or self.registry is not None

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> "KafkaSettings":
        if self.schema and self.format != "avro":
            written["schema"].refuse("'schema' is for Avro messages: add `format: avro`")
        if self.registry and "format" not in written:
            written["registry"].refuse("say what the messages are: add `format: avro` or `format: protobuf`")
        if self.format == "protobuf" and not self.registry:
            written["format"].refuse("Protobuf needs a `registry`, which has the schemas")
        if (
            self.has_schemas
            and one_of(written, ("schema", "registry")) == "registry"
            and self.framing == "none"
        ):
            written["framing"].refuse(
                "a registry needs `confluent`: it finds each schema by the id in the message"
            )
        topics = self.topics or (f"{earlier['name']}.events",)
        usual = f"{earlier['name']}.dead-letters"
        word = self.dead_letters or ("off" if usual in topics else "on")
        dead_letters = name_unless_off(word, usual)
        if dead_letters in topics:
            written["dead_letters"].refuse(
                f"the stream reads '{dead_letters}', so its rejects would go round for ever"
            )
        group = name_unless_off(self.group or "on", f"hitparade.{earlier['name']}")
        return replace(self, topics=topics, dead_letters=dead_letters, group=group)
