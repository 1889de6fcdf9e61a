"""Reads a span of one partition with kafka-python, on any machine."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaTimeoutError

from hitparade.runtime.kafka.client import Broker, Partition
from hitparade.runtime.kafka.portable import PortableClient

_PATIENCE_S = 120  # Spark's source waits as long.
_RECORDS_AT_ONCE = 20_000


@dataclass(frozen=True)
class SpanReader:
    client: PortableClient

    @classmethod
    def of(cls, broker: Broker, *, may_expire: bool) -> "SpanReader":
        options = {
            "isolation_level": broker.isolation_level,
            "auto_offset_reset": "earliest" if may_expire else "none",
        }
        return cls(PortableClient.of(broker, KafkaConsumer, **options))

    def read(self, partition: Partition, span: range) -> Iterator[list[Any]]:
        """Yields lists of records."""
        key = TopicPartition(partition.topic, partition.number)
        with self.client.connect() as consumer:
            consumer.assign([key])
            consumer.seek(key, span.start)
            position = span.start
            moved_at = time.monotonic()
            while position < span.stop:
                fetched = consumer.poll(200, _RECORDS_AT_ONCE).get(key, [])
                if records := [record for record in fetched if record.offset < span.stop]:
                    yield records
                if (reached := consumer.position(key)) > position:
                    position = reached
                    moved_at = time.monotonic()
                elif time.monotonic() > moved_at + _PATIENCE_S:
                    raise KafkaTimeoutError(f"{partition.name} sends nothing at offset {position}")
