"""Reads a span of one partition with kafka-python, on any machine."""

import time
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from kafka import KafkaConsumer, TopicPartition
from kafka.errors import KafkaTimeoutError

from hitparade.broker.bootstrap import reachable
from hitparade.broker.client import Broker, Partition
from hitparade.broker.secrets import hide_sign_in

_FILE_OPTIONS = ("ssl_cafile", "ssl_certfile", "ssl_keyfile", "ssl_crlfile")
_PATIENCE_S = 120  # as Spark's source has
_RECORDS_AT_ONCE = 20_000


@dataclass(frozen=True, repr=False)
class SpanReader:
    """It carries the credentials and the certificates, which only the driver has."""

    options: Mapping[str, Any]
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, broker: Broker, *, may_expire: bool) -> "SpanReader":
        options = broker.client_options(
            KafkaConsumer,
            isolation_level=broker.isolation_level,
            auto_offset_reset="earliest" if may_expire else "none",
        )
        files = {name: Path(options[name]).read_bytes() for name in _FILE_OPTIONS if name in options}
        return cls(options | {"bootstrap_servers": broker.servers.split(",")}, files)

    def read(self, partition: Partition, span: range) -> Iterator[list[Any]]:
        """Yields lists of records."""
        hide_sign_in()
        key = TopicPartition(partition.topic, partition.number)
        with TemporaryDirectory() as folder, closing(self._consumer(Path(folder))) as consumer:
            consumer.assign([key])
            consumer.seek(key, span.start)
            position, moved_at = span.start, time.monotonic()
            while position < span.stop:
                fetched = consumer.poll(200, _RECORDS_AT_ONCE).get(key, [])
                if records := [record for record in fetched if record.offset < span.stop]:
                    yield records
                if (reached := consumer.position(key)) > position:
                    position, moved_at = reached, time.monotonic()
                elif time.monotonic() > moved_at + _PATIENCE_S:
                    raise KafkaTimeoutError(f"{partition.name} sends nothing at offset {position}")

    def _consumer(self, folder: Path) -> Any:
        for name, content in self.files.items():
            (folder / name).write_bytes(content)
        paths = {name: str(folder / name) for name in self.files}
        return KafkaConsumer(**reachable({**self.options, **paths}))
