"""Reads messages from Kafka again, by the offsets that the log has for them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import DELETED, Deployment
from hitparade.core.console import counted
from hitparade.core.errors import InputError
from hitparade.ingest.deliveries import receive
from hitparade.ingest.from_kafka import log_source, with_records
from hitparade.ingest.messages import message_reader
from hitparade.ingest.spans import read_spans
from hitparade.lake.deliveries import Deliveries
from hitparade.lake.head import Head
from hitparade.ranking.pinning import Pins
from hitparade.runtime.kafka import Broker, Partition

KAFKA_ORIGIN = ["log_source", "log_offset"]


@contextmanager
def receive_again(
    wanted: DataFrame, head: Head, broker: Broker, deployment: Deployment
) -> Iterator[Deliveries]:
    """Reads the messages whose position, source, offset and arrival are in `wanted`, or else refuses.

    Each keeps its time of arrival. So the same span can be read a third time, and an approval still holds.
    """
    with Pins() as pins:
        records = pins.add(_records(wanted, head, broker))
        if missing := wanted.count() - records.count():
            raise _gone(f"{counted(missing, 'message')} of the span: compaction may have removed them")
        with message_reader(deployment)(records) as rows, receive(rows, deployment) as deliveries:
            if deliveries.rejected and not deliveries.count:
                reason, _ = deliveries.rejected.most_common(1)[0]
                raise InputError(f"No message of the span can be read under this deployment: {reason}")
            rejects = deliveries.rejects
            if deployment.kafka.has_schemas:  # `raw` may be what a wrong schema made of the message.
                rejects = with_records(rejects, records).withColumnRenamed("value", "message")
            arrivals = wanted.select(*KAFKA_ORIGIN, "arrived_at")
            yield replace(
                deliveries,
                events=_as_first_arrived(deliveries.events, arrivals),
                rejects=rejects.drop("arrived_at").join(arrivals, KAFKA_ORIGIN),
            )


def _as_first_arrived(events: DataFrame, arrivals: DataFrame) -> DataFrame:
    events = events.withColumnRenamed("arrived_at", "_read_at").join(arrivals, KAFKA_ORIGIN)
    if DELETED in events.columns:  # A delete with no time is dated by its arrival.
        is_undated = F.col(DELETED) & (F.col("ts") == F.col("_read_at"))
        events = events.withColumn("ts", F.when(is_undated, F.col("arrived_at")).otherwise(F.col("ts")))
    return events.drop("_read_at")


def _records(wanted: DataFrame, head: Head, broker: Broker) -> DataFrame:
    """Returns the records in the order of their first arrival, which decides between copies of an event."""
    partitions = {partition.log_source: partition for partition in broker.existing_partitions()}
    spans: dict[Partition, range] = {}
    bounds = wanted.groupBy("log_source").agg(F.min("log_offset"), F.max("log_offset"))
    for source, first, last in bounds.collect():
        if not (partition := partitions.get(source)):
            raise _gone(f"{source.removeprefix('kafka:')}, or `kafka.topics` no longer names it")
        name = f"{partition.topic} partition {partition.number}"
        is_remade = head.topic_ids.get(partition.topic, partition.topic_id) != partition.topic_id
        if is_remade or last >= min(partition.end_offset, head.offsets.get(source, 0)):
            raise _gone(f"those messages of {name}: the topic was cut back, or made again")
        if first < partition.first_offset:
            raise _gone(f"offsets {first} to {min(last, partition.first_offset - 1)} of {name}")
        spans[partition] = range(first, last + 1)
    records = read_spans(wanted.sparkSession, broker, spans)
    placed = records.withColumns({"log_source": log_source(), "log_offset": F.col("offset")})
    found = placed.join(wanted.select(*KAFKA_ORIGIN, "log_position"), KAFKA_ORIGIN)
    return found.orderBy("log_position", *KAFKA_ORIGIN).select(records.columns)


def _gone(what: str) -> InputError:
    return InputError(
        f"Kafka no longer holds {what}. Nothing was changed. A later --from may still be there."
    )
