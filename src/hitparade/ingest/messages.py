"""Chooses how a deployment's Kafka messages are read."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeAlias

from pyspark.sql import DataFrame

from hitparade.config.model import Deployment
from hitparade.ingest.from_avro import AvroReader
from hitparade.ingest.from_kafka import message_rows

MessageReader: TypeAlias = Callable[[DataFrame], AbstractContextManager[DataFrame]]
"""Takes Kafka records, and yields rows of text as `clean` takes them."""


def message_reader(deployment: Deployment) -> MessageReader:
    """Needs no running Spark, and refuses a schema file that cannot be used."""
    if avro := deployment.kafka.avro:
        return AvroReader(deployment, avro).rows
    return lambda records: nullcontext(message_rows(records, deployment))
