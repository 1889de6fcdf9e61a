"""Refreshes the cold boards in the background, on a few of Spark's task slots.

A sweep has to read the seam and the log since, whichever places it is for. So it takes all at once.
"""

import uuid
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing, suppress

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame, SparkSession

from hitparade.boards.board import Stamp
from hitparade.boards.heat import published_places
from hitparade.boards.writer import publish
from hitparade.charts.aggregate import sum_charts
from hitparade.charts.pinning import pin, release
from hitparade.charts.places import among, rolled_up
from hitparade.charts.rank import rank_sums
from hitparade.clock import Duration, Instant, now
from hitparade.config.model import Deployment, Place
from hitparade.errors import UnavailableError
from hitparade.lake.moderation import Moderation
from hitparade.spark.slots import background_slots
from hitparade.streaming.tail import Tail


class Sweeper:
    def __init__(self, spark: SparkSession, deployment: Deployment) -> None:
        self._spark, self._deployment = spark, deployment
        self._thread = ThreadPoolExecutor(1)
        self._running: Future[None] | None = None
        self._jobs: str | None = None
        """The Spark job group of the sweep under way; None once it is cancelled."""
        self._cold_as_of: Instant = 0
        self._took: Duration = 0
        self.moderation = Moderation()
        self._restored = 0
        """The last such decision that the cold boards are known to show."""

    def note_publication(self, as_of: Instant) -> None:
        """Of all the cold boards."""
        self._cold_as_of = max(self._cold_as_of, as_of)

    def note_restoration(self) -> None:
        """Lost boards came back as of the seam, so a sweep is due."""
        self._cold_as_of = 0

    def is_due(self, as_of: Instant) -> bool:
        """Whether one begun now would end as the cold boards reach their age limit, or later."""
        if self._running and not self._running.done():
            return False
        self.finish()
        lacks_items = self._restored < self.moderation.last_restore
        return lacks_items or as_of - self._cold_as_of + self._took >= self._deployment.stream.sweep

    def start(self, tail: Tail, log: DataFrame, hot: Collection[Place], stamp: Stamp, redis_url: str) -> None:
        self._jobs = f"sweep-{uuid.uuid4()}"
        self._running = self._thread.submit(self._sweep, self._jobs, tail, log, hot, stamp, redis_url)

    def finish(self) -> None:
        """Waits for the sweep under way, and raises what made it fail."""
        running, self._running = self._running, None
        if running:
            wait([running])
            if self._jobs:
                with suppress(UnavailableError):  # ticks report that Redis is down
                    running.result()

    def cancel(self) -> None:
        if self._running and self._jobs and not self._running.done():
            self._spark.sparkContext._jsc.sc().cancelJobGroupAndFutureJobs(self._jobs)
            self._jobs = None

    def close(self) -> None:
        with suppress(Py4JError, ConnectionError):  # the JVM may be what failed
            self.cancel()
        self._thread.shutdown(wait=False)

    def _sweep(
        self, jobs: str, tail: Tail, log: DataFrame, hot: Collection[Place], stamp: Stamp, redis_url: str
    ) -> None:
        deployment, moderation, started = self._deployment, self.moderation, now()
        slots = background_slots(self._spark.sparkContext.defaultParallelism)
        self._spark.sparkContext.setJobGroup(jobs, "Refreshing the cold boards")
        with closing(tail):
            cold = set(published_places(redis_url, deployment)).difference(hot)
            rows = rolled_up(tail.parts(log).coalesce(slots), sum_charts(deployment), deployment)
            boards = rank_sums(among(rows, hot, deployment, keep=False), deployment, moderation.hidden)
            pinned = pin(boards.coalesce(slots))
            try:
                publish(pinned, deployment, stamp, redis_url, cold, moderation.hidden)
            finally:
                release(pinned)
        self._took, self._restored = now() - started, moderation.last_restore
        self.note_publication(stamp.as_of)
