"""The `kafka` section."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from hitparade.config.node import Node


@dataclass(frozen=True)
class KafkaSettings:
    topics: tuple[str, ...]
    partitions: int
    client_options: Mapping[str, str | int | float | bool]
    source_options: Mapping[str, str]


def read_kafka(node: Node, name: str, timezone: str) -> KafkaSettings:
    section = node.section(("topics", "partitions", "client", "source"))
    topics = section.get("topics").items() or [section.get("topic", f"{name}.events")]
    for topic in topics:
        if not re.fullmatch(r"[A-Za-z0-9._-]{1,249}", topic.text()):
            topic.refuse(f"'{topic.text()}' is not a Kafka topic name")
    return KafkaSettings(
        topics=tuple(dict.fromkeys(topic.text() for topic in topics)),
        partitions=section.get("partitions", "4").count(10_000),
        client_options={key.text(): value.option() for key, value in section.get("client").pairs()},
        source_options=section.get("source").text_options(),
    )
