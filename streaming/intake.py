"""The Structured Streaming query: Kafka into the event log, each message once."""

import time
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Event, Lock

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.streaming.query import StreamingQuery

from hitparade.broker import Broker, offsets_json
from hitparade.charts.deliveries import Deliveries, receive
from hitparade.charts.pinning import Pins
from hitparade.clock import SECOND
from hitparade.errors import UnavailableError
from hitparade.ingest.from_kafka import log_source, with_records
from hitparade.ingest.messages import message_reader
from hitparade.ingest.spans import is_overflow, read_in_python
from hitparade.lake.log import EventLog, Head
from hitparade.lake.tables import Lake
from hitparade.spark.failures import root_cause
from hitparade.streaming.dead_letters import DeadLetters, mailable
from hitparade.streaming.offsets import (
    batch_ends,
    fresh_checkpoint,
    require_no_gap,
    resume_offsets,
    topic_ids,
)


class Intake:
    def __init__(self, spark: SparkSession, lake: Lake, broker: Broker) -> None:
        self._spark, self._deployment, self._broker = spark, lake.deployment, broker
        self._lake = lake
        self._log, self._read_messages = EventLog(spark, lake), message_reader(lake.deployment)
        self._dead_letters, self._start = DeadLetters(broker), Head()
        self._failure: Exception | None = None
        self._counts_lock, self._count, self._rejected = Lock(), 0, Counter[str]()
        self.appended = Event()
        self.may_continue = Event()
        """Made anew by each append. A stream that keeps running waits for it, which bounds a tick."""
        self._is_paced = self.is_appending = False

    def start(
        self, checkpoint: Path, *, once: bool, accept_gap: bool, starts: Mapping[str, int] | None = None
    ) -> StreamingQuery:
        partitions, settings = self._broker.partitions(), self._deployment.stream
        starts = self._broker.start_offsets(partitions) if starts is None else starts
        offsets = resume_offsets(self._log, self._broker, partitions, starts, accept_gap)
        self._dead_letters.prepare()
        # Stored with each append, so that a gap shows also in a partition that has had no message yet.
        self._start = Head(
            offsets={p.log_source: o for p, o in offsets.items()}, topic_ids=topic_ids(partitions)
        )
        options = {
            **self._broker.source_options,
            "subscribe": ",".join(self._start.topic_ids),
            "startingOffsets": offsets_json(offsets),
            "maxOffsetsPerTrigger": str(settings.max_events_per_tick),
        }
        writer = self._spark.readStream.format("kafka").options(**options).load().writeStream
        folder = fresh_checkpoint(checkpoint)
        writer = writer.foreachBatch(partial(self._on_batch, folder)).option("checkpointLocation", folder)
        self._is_paced = not once
        if once:
            return writer.trigger(availableNow=True).start()
        return writer.trigger(processingTime=f"{settings.tick // 1000} milliseconds").start()

    def wait_for_append(self, deadline: float) -> None:
        """Returns after an append or at the monotonic `deadline`, which one under way extends for a while."""
        grace = self._deployment.stream.fresh_for / SECOND / 4
        while not self.appended.wait(0.1) and time.monotonic() < deadline + grace * self.is_appending:
            pass

    def stop_pacing(self) -> None:
        self._is_paced = False

    def append(self, records: DataFrame, ends: Mapping[str, int] | None = None) -> bool:
        """Appends the Kafka records that the log does not have yet, and says whether there were any.

        `ends` is how far `records` reach. The log records that, and not its last message: the marker of a
        transaction has an offset too, and would seem to have expired unread.
        """
        head = self._log.head()
        if offsets := head.offsets:
            next_offset = F.create_map(*(F.lit(part) for pair in offsets.items() for part in pair))[
                log_source()
            ]
            records = records.where(F.col("offset") >= F.coalesce(next_offset, F.lit(0)))
        with self._read_messages(records) as rows, receive(rows, self._deployment) as deliveries:
            # Spark goes by names and offsets, so it reads on in the middle of a topic that was made again.
            if self._start.topic_ids and self._broker.topic_ids() != self._start.topic_ids:
                self._require_no_gap()
            read = {**self._start.offsets, **offsets}
            passed = {source: end for source, end in (ends or {}).items() if end > read.get(source, 0)}
            if only_markers := {name: end for name, end in passed.items() if name not in deliveries.sources}:
                self._log.set_offsets(read | only_markers, {**head.topic_ids, **self._start.topic_ids})
            if not deliveries.sources:
                return False
            self._store(_reaching(deliveries, passed), records)
            with self._counts_lock:
                self._count += deliveries.count
                self._rejected += deliveries.rejected
        return True

    def take_counts(self) -> tuple[int, Counter[str]]:
        """The events appended, and the rejects by reason, since the last call."""
        with self._counts_lock:
            counts, self._count, self._rejected = (self._count, self._rejected), 0, Counter()
        return counts

    def raise_if_failed(self, query: StreamingQuery) -> None:
        if (error := self._failure or query.exception()) is None:
            return
        self._require_no_gap()
        raise self._failure or UnavailableError(
            f"Reading from Kafka stopped: {root_cause(error)}. Start the stream again to resume."
        )

    def _require_no_gap(self) -> None:
        """Also says so, if Kafka is down."""
        self._broker.ensure_topics()
        offsets = {**self._start.offsets, **self._log.head().offsets}
        require_no_gap(self._broker.partitions(), Head(offsets=offsets, topic_ids=self._start.topic_ids))

    def _store(self, deliveries: Deliveries, records: DataFrame) -> None:
        kafka = self._deployment.kafka
        with Pins() as pins:
            if deliveries.rejected and (kafka.dead_letters or kafka.avro):
                # Read from Kafka again, so that a tick with no rejects carries no bytes along for them.
                rejects = pins.add(with_records(deliveries.rejects, records))
                # Before the offsets move: a stream that dies in between sends them again.
                self._dead_letters.send(mailable(rejects, self._lake), deliveries.rejected.total())
                if kafka.avro:  # `raw` may be what a wrong schema made of the message
                    deliveries = replace(deliveries, rejects=rejects.withColumnRenamed("value", "message"))
            self._log.append(deliveries, self._start)

    def _append_batch(self, records: DataFrame, ends: Mapping[str, int]) -> bool:
        try:
            return self.append(records, ends)
        except Exception as error:
            if not is_overflow(error):
                raise
        read = {**self._start.offsets, **self._log.head().offsets}
        spans = {
            p: range(read.get(p.log_source, p.first_offset), ends.get(p.log_source, 0))
            for p in self._broker.partitions()
        }
        unread = {partition: span for partition, span in spans.items() if span}
        return self.append(read_in_python(records.sparkSession, self._broker, unread), ends)

    def _on_batch(self, checkpoint: str, records: DataFrame, batch: int) -> None:
        self.is_appending = True
        # The query has its own session. A message may be large, so a count is no limit to a batch of them.
        records.sparkSession.conf.set("spark.sql.execution.arrow.maxBytesPerBatch", "16m")
        try:
            if self._append_batch(records, batch_ends(checkpoint, batch)):
                self.may_continue = Event()
                self.appended.set()
                while self._is_paced and not self.may_continue.wait(0.2):
                    pass
        except Exception as error:
            # Spark would hand it back as text, and a long text overflows the stack of its thread.
            self._failure = error
            raise RuntimeError("the append failed") from None
        finally:
            self.is_appending = False


def _reaching(deliveries: Deliveries, ends: Mapping[str, int]) -> Deliveries:
    sources = {
        name: replace(source, last_offset=max(source.last_offset, ends.get(name, 0) - 1))
        for name, source in deliveries.sources.items()
    }
    return replace(deliveries, sources=sources)
