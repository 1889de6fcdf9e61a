"""Finds the writers' schemas for Avro and Protobuf messages, on the driver. The executors decode."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.events.avro.decoder import AvroSchema
from hitparade.events.messages import FRAME
from hitparade.events.registry import Registry
from hitparade.events.schema_messages import NOT_LOOKED_UP, Writers
from hitparade.ingest.from_kafka import origin, with_texts
from hitparade.ranking.pinning import Pins

MOST_NEW_IDS = 1000
"""One append looks up this many ids, the commonest first. Noise on a topic could hold a million."""

_LARGEST_SCHEMA = 10_000_000


class SchemaReader:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        kafka = deployment.kafka
        self._schemas = (
            _read_schema(kafka.schema) if kafka.schema else Registry(str(kafka.registry), kafka.format)
        )

    @property
    def writers(self) -> Writers | None:
        """Returns the schema file's schema, or None if the schemas come from a registry."""
        return self._schemas if isinstance(self._schemas, AvroSchema) else None

    def registered(self, new_ids: Counter[int] | None = None) -> Writers | None:
        """Asks the registry about `new_ids`, and returns all that it has said. With none, it returns None."""
        if isinstance(self._schemas, AvroSchema):
            return None
        commonest = sorted((new_ids or {}).items(), key=lambda pair: (-pair[1], pair[0]))[:MOST_NEW_IDS]
        return {number: self._schemas.find(number) for number, _ in commonest} | self._schemas.known

    @contextmanager
    def rows(self, records: DataFrame) -> Iterator[DataFrame]:
        messages = records.select(F.col("value").alias("_message"), *origin())
        if isinstance(self._schemas, AvroSchema):
            yield with_texts(messages, self._deployment, self._schemas)
            return
        with Pins() as pins:
            messages = pins.add(messages)  # Two passes share one read of Kafka.
            yield with_texts(messages, self._deployment, _find_writers(messages, self._schemas))


def _read_schema(path: Path) -> AvroSchema:
    try:
        with path.open("rb") as file:
            content = file.read(_LARGEST_SCHEMA + 1)
        if len(content) > _LARGEST_SCHEMA:
            raise InputError(f"kafka.schema: {path} is over 10 MB")
        return AvroSchema.parse([json.loads(content)])
    except OSError as error:
        raise InputError(f"kafka.schema: cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"kafka.schema: {path} is not an Avro schema in JSON: {error}") from None


def _find_writers(messages: DataFrame, registry: Registry) -> Writers:
    frame = F.hex(F.substring("_message", 1, FRAME))
    ids = messages.select(F.conv(frame, 16, 10).cast("long").alias("id"))
    # With a zero byte first, the frame's number is the id. A registry's ids have 31 bits.
    ids = ids.where((F.octet_length("_message") >= FRAME) & (F.col("id") < 2**31))
    new = ids.where(~F.col("id").isin(list(registry.known))).groupBy("id").count()
    commonest = new.orderBy(F.desc("count"), "id").limit(MOST_NEW_IDS).collect()
    return {number: registry.find(number) for number, _ in commonest} | registry.known


def unknown_ids(reasons: pa.ChunkedArray, messages: pa.ChunkedArray) -> list[int]:
    """Returns the schema id of each message that was rejected because nobody has looked that id up."""
    unread = messages.filter(pc.starts_with(reasons, NOT_LOOKED_UP))
    return [int.from_bytes(message[1:FRAME]) for message in unread.to_pylist()]
