"""Chooses how a deployment's Kafka messages are read."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

from pyspark.sql import DataFrame

from hitparade.config.model import Deployment
from hitparade.ingest.from_kafka import message_rows
from hitparade.ingest.from_schemas import SchemaReader

MessageReader: TypeAlias = Callable[[DataFrame], AbstractContextManager[DataFrame]]
"""Takes Kafka records, and yields rows of text as `clean` takes them."""


def message_reader(deployment: Deployment) -> MessageReader:
    """Returns the reader. It needs no running Spark, and refuses a schema file that cannot be used."""
    if reader := schema_reader(deployment):
        return reader.rows
    return lambda records: nullcontext(message_rows(records, deployment))


def schema_reader(deployment: Deployment) -> SchemaReader | None:
    return SchemaReader(deployment) if deployment.kafka.has_schemas else None
