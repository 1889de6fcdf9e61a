"""Chooses how a deployment's Kafka messages are read."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

import pyarrow as pa
from pyspark.sql import DataFrame

from hitparade.config.model import Deployment
from hitparade.events.messages import message_texts
from hitparade.ingest.from_avro import AvroReader, Writers, with_avro_texts
from hitparade.ingest.from_kafka import message_rows

MessageReader: TypeAlias = Callable[[DataFrame], AbstractContextManager[DataFrame]]
"""Takes Kafka records, and yields rows of text as `clean` takes them."""


def message_reader(deployment: Deployment) -> MessageReader:
    """Returns the reader. It needs no running Spark, and refuses a schema file that cannot be used."""
    if avro := avro_reader(deployment):
        return avro.rows
    return lambda records: nullcontext(message_rows(records, deployment))


def avro_reader(deployment: Deployment) -> AvroReader | None:
    return AvroReader(deployment, deployment.kafka.avro) if deployment.kafka.avro else None


def with_field_texts(
    deployment: Deployment, writers: Writers | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Puts `_raw`, `_problem` and the text of each field in the place of the bytes in `_message`."""
    if avro := deployment.kafka.avro:
        yield from with_avro_texts(deployment, writers or {}, avro.is_framed, batches)
        return
    for batch in batches:
        others = {name: batch[name] for name in batch.column_names if name != "_message"}
        yield pa.record_batch(others | message_texts(batch["_message"], deployment))
