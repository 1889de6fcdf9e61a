"""Reads Kafka's topics for the intake."""

from collections.abc import Mapping
from typing import Any

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.core.errors import UnavailableError
from hitparade.ingest.from_kafka import log_source
from hitparade.ingest.spans import is_overflow, read_in_python
from hitparade.lake.log import EventLog, Head
from hitparade.runtime.kafka import Broker, Partition, offsets_json
from hitparade.runtime.kafka.topic_ids import TopicIds
from hitparade.runtime.spark.failures import root_cause
from hitparade.streaming.offsets import require_no_gap, resume_offsets, topic_ids
from hitparade.streaming.upstream import Resumption


class Topics:
    def __init__(self, broker: Broker, most_messages: int) -> None:
        self._broker = broker
        self._most_messages = most_messages
        self._ids = TopicIds(broker)
        self._offsets: dict[Partition, int] = {}
        self._start = Head()

    def resume(self, log: EventLog, accept_gap: bool, starts: Mapping[str, int] | None) -> Resumption:
        partitions = self._broker.partitions()
        starts = self._broker.start_offsets(partitions) if starts is None else starts
        self._offsets, recorded = resume_offsets(log, self._broker, partitions, starts, accept_gap)
        # Each append stores these, so that a gap shows also in a partition that has had no message yet.
        offsets = {partition.log_source: offset for partition, offset in self._offsets.items()}
        self._start = Head(offsets=offsets, topic_ids=topic_ids(partitions))
        return Resumption(self._start, recorded)

    def messages(self, spark: SparkSession) -> DataFrame:
        options = {
            **self._broker.source_options,
            "subscribe": ",".join(self._start.topic_ids),
            "startingOffsets": offsets_json(self._offsets),
            "maxOffsetsPerTrigger": str(self._most_messages),
        }
        return _as_messages(spark.readStream.format("kafka").options(**options).load())

    def ends(self, written: Any) -> dict[str, int]:
        return {
            f"kafka:{topic}:{number}": end for topic, ends in written.items() for number, end in ends.items()
        }

    def is_outdated(self, log: EventLog) -> bool:
        return False

    def read_otherwise(
        self, spark: SparkSession, error: Exception, starts: Mapping[str, int], ends: Mapping[str, int]
    ) -> DataFrame | None:
        """If a record's timestamp overflows Spark's source, it reads the records in Python."""
        if not is_overflow(error):
            return None
        spans = {
            p: range(starts.get(p.log_source, p.first_offset), ends.get(p.log_source, 0))
            for p in self._broker.partitions()
        }
        unread = {partition: span for partition, span in spans.items() if span}
        return _as_messages(read_in_python(spark, self._broker, unread))

    def require_same(self, log: EventLog) -> None:
        """Spark goes by names and offsets, so it reads on in the middle of a topic that was made again."""
        if self._ids.read() != self._start.topic_ids:
            self._require_no_gap(log)

    def explain(self, log: EventLog, error: Exception | None) -> Exception | None:
        self._require_no_gap(log)
        # Spark refuses starting offsets that lack a partition, as when one was added while it began.
        if error is None or len(self._broker.partitions()) > len(self._offsets):
            return None
        return UnavailableError(
            f"Reading from Kafka stopped: {root_cause(error)}. Start the stream again to resume."
        )

    def close(self) -> None:
        self._ids.close()

    def _require_no_gap(self, log: EventLog) -> None:
        """Raises an error if Kafka does not continue where the log ends, or if it is down."""
        self._broker.ensure_topics()
        offsets = {**self._start.offsets, **log.head().offsets}
        require_no_gap(self._broker.partitions(), Head(offsets=offsets, topic_ids=self._start.topic_ids))


def _as_messages(records: DataFrame) -> DataFrame:
    return records.select(
        F.col("value").alias("_value"),
        F.col("key").alias("_key"),
        log_source().alias("log_source"),
        F.col("offset").alias("log_offset"),
        F.unix_millis("timestamp").alias("_sent"),
    )
