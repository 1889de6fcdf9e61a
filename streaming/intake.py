"""Runs the Structured Streaming query that appends each message, or each row of a table, to the log once.

The query is planned once, and each micro-batch is one Spark job. When something that the plan holds changes,
the query starts again from the log's offsets.
"""

import time
import uuid
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Condition

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.streaming.query import StreamingQuery

from hitparade.core.folders import spark_url
from hitparade.ingest.messages import schema_reader
from hitparade.lake.log import EventLog
from hitparade.lake.moderation import read_moderation
from hitparade.lake.tables import Lake
from hitparade.runtime.kafka import Broker
from hitparade.streaming.appender import Append, Appender, LargeMessageError, OutdatedError
from hitparade.streaming.checkpoint import fresh_checkpoint, written_end
from hitparade.streaming.dead_letters import DeadLetters
from hitparade.streaming.intake_plan import QueryPlan, Tap
from hitparade.streaming.source_table import SourceTable
from hitparade.streaming.tidying import Tidier
from hitparade.streaming.topics import Topics
from hitparade.streaming.upstream import Upstream

_LOOK_EVERY_S = 0.25
_MOST_UNTAKEN = 10
_EXPECT_LARGE_FOR_S = 600
_QUERY_SETTINGS = {
    # No query resumes from Spark's checkpoint, so it is written in the cheapest way.
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing.FileSystemBasedCheckpointFileManager"
    ),
    "spark.sql.streaming.checkpoint.fileChecksum.enabled": "false",
    # Hadoop runs `chmod` for each file that it writes, and by default a checksum doubles their number.
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
    "spark.sql.streaming.minBatchesToRetain": "2",
}


@dataclass
class _QueryRun:
    """Holds the state of one query, from its start until it ends or is replaced."""

    appender: Appender
    query: StreamingQuery | None = None
    is_over: bool = False
    failure: Exception | None = None


class Intake:
    """Keeps a query running. One thread calls its methods, and Spark's thread appends."""

    def __init__(self, spark: SparkSession, lake: Lake, broker: Broker | None) -> None:
        """With no broker, it reads the deployment's table."""
        deployment = lake.deployment
        self._spark = spark
        self._lake = lake
        self._upstream: Upstream
        if broker:
            self._upstream = Topics(broker, deployment.stream.max_events_per_tick)
        else:
            assert deployment.source
            self._upstream = SourceTable(deployment.source.place, deployment)
        self._log = EventLog(spark, lake)
        self._dead_letters = DeadLetters(broker)
        self._changed = Condition()
        self._untaken = list[Append]()
        self._schemas = schema_reader(lake.deployment)
        self._tidier = Tidier(spark, lake)
        self._large_until = 0.0
        self._run: _QueryRun | None = None
        self._tap: Tap | None = None
        self._checkpoint = Path()
        self._once = False
        self.is_appending = False

    def start(
        self,
        checkpoint: Path,
        *,
        once: bool,
        accept_gap: bool,
        starts: Mapping[str, int] | None = None,
        tap: Tap | None = None,
    ) -> None:
        """Starts the query. With `once`, it returns when all that had arrived is in the log."""
        if accept_gap and not once and isinstance(self._upstream, SourceTable):
            # A query that passes over gaps would do so for as long as it runs.
            self.start(checkpoint, once=True, accept_gap=True)
            accept_gap = False
        self._checkpoint = checkpoint
        self._once = once
        self._tap = tap
        self._begin(accept_gap, starts)
        if once:
            try:
                while self._keep_running():
                    time.sleep(0.02)
            finally:
                self.stop()

    def use(self, tap: Tap | None) -> None:
        """Sets the tap for the appends that have not begun."""
        self._tap = tap

    def take(self, timeout_s: float) -> list[Append]:
        """Returns the appends since the last call, in order. Under a backlog, the query waits for this."""
        deadline = time.monotonic() + timeout_s
        self._tidier.follow_appends()  # This runs between ticks, so that it takes no core from one.
        while True:
            if not self._untaken:
                self._keep_running()
            with self._changed:
                if not self._untaken:
                    self._changed.wait(min(deadline - time.monotonic(), _LOOK_EVERY_S))
                if self._untaken or time.monotonic() >= deadline:
                    taken = self._untaken
                    self._untaken = []
                    self._changed.notify_all()
                    return taken

    def stop(self) -> None:
        self._end_query()
        self._tidier.stop()

    def _begin(self, accept_gap: bool, starts: Mapping[str, int] | None) -> None:
        start, recorded = self._upstream.resume(self._log, accept_gap, starts)
        if recorded:
            self._hand_over(Append(recorded, uuid.uuid4().hex, self._tap, 0, Counter()))
        if not self._dead_letters.has_topic:
            self._dead_letters.prepare()
        spark = SparkSession(self._spark.sparkContext, self._spark._jsparkSession.cloneSession())
        plan = self._plan()
        for name, value in (_QUERY_SETTINGS | plan.settings).items():
            spark.conf.set(name, value)
        run = self._run = _QueryRun(Appender(spark, self._upstream, self._dead_letters, start, plan))
        summaries = plan.summaries(self._upstream.messages(spark))
        folder = fresh_checkpoint(self._checkpoint)
        writer = summaries.writeStream.foreachBatch(partial(self._on_batch, run, folder))
        if self._once:
            writer = writer.trigger(availableNow=True)
        else:
            writer = writer.trigger(
                processingTime=f"{self._lake.deployment.stream.tick // 1000} milliseconds"
            )
        run.query = writer.option("checkpointLocation", spark_url(folder)).start()

    def _plan(self) -> QueryPlan:
        moderation = read_moderation(self._lake)
        tasks = self._spark.sparkContext.defaultParallelism
        postbox = self._dead_letters.postbox()
        return QueryPlan(
            self._lake, moderation, self._schemas, postbox, self._tap, tasks, self._expects_large()
        )

    def _expects_large(self) -> bool:
        """Says whether to plan for large messages. Even a small binary message may hold a large record."""
        return self._schemas is not None or time.monotonic() < self._large_until

    def _is_outdated(self, plan: QueryPlan) -> bool:
        return plan.tap is not self._tap or plan.takes_large_messages != self._expects_large()

    def _keep_running(self) -> bool:
        """Restarts an outdated query, or raises its failure. Returns False if the query has finished."""
        if (run := self._run) is None or run.query is None:
            return False
        is_active = run.query.isActive  # This comes first, since its last append may outdate it.
        is_outdated = self._is_outdated(run.appender.plan) or self._upstream.is_outdated(self._log)
        is_outdated &= not self.is_appending
        if run.failure is None and not is_outdated and is_active:
            return True
        error = run.failure or run.query.exception()
        if error is None and not is_outdated:
            return False
        problem = self._upstream.explain(self._log, None if run.failure else error)
        if run.failure and not isinstance(run.failure, OutdatedError):
            raise run.failure
        if problem:
            raise problem
        if isinstance(error, LargeMessageError):
            self._large_until = time.monotonic() + _EXPECT_LARGE_FOR_S
        self._end_query()
        self._begin(accept_gap=False, starts={})
        return True

    def _end_query(self) -> None:
        run = self._run
        self._run = None
        if run is None:
            return
        with self._changed:
            run.is_over = True
            self._changed.notify_all()
        with suppress(Py4JError, ConnectionError):  # The JVM may be what failed.
            if run.query:
                run.query.stop()
        self._upstream.close()

    def _on_batch(self, run: _QueryRun, checkpoint: Path, summaries: DataFrame, batch: int) -> None:
        try:
            self._await_taking(run)
            self._append(run, summaries, self._upstream.ends(written_end(checkpoint, batch)))
            # It waits here too, since Spark chooses the next micro-batch's end before it hands that over.
            self._await_taking(run)
        except Exception as error:
            # Spark would hand it back as text, and a long text overflows the stack of its thread.
            with self._changed:
                run.failure = error
                self._changed.notify_all()
            raise RuntimeError("the append failed") from None

    def _append(self, run: _QueryRun, summaries: DataFrame, ends: Mapping[str, int]) -> None:
        self.is_appending = True
        try:
            if run.is_over or self._is_outdated(run.appender.plan):
                raise OutdatedError
            if append := run.appender.append(summaries, ends):
                self._hand_over(append)
        finally:
            self.is_appending = False

    def _hand_over(self, append: Append) -> None:
        with self._changed:
            self._untaken.append(append)
            self._changed.notify_all()

    def _await_taking(self, run: _QueryRun) -> None:
        """Waits while too much is untaken. Small appends go on in a long tick, so the next is fresh."""
        most = self._lake.deployment.stream.max_events_per_tick // 4

        def has_room() -> bool:
            events = sum(append.events + append.rejected.total() for append in self._untaken)
            return len(self._untaken) < _MOST_UNTAKEN and events <= most

        with self._changed:
            self._changed.wait_for(lambda: self._once or run.is_over or has_room())
