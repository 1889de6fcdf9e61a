"""Runs Spark jobs beside the ticks, one piece of work at a time."""

import uuid
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Generic, TypeVar

from py4j.protocol import Py4JError
from pyspark.sql import SparkSession

_Result = TypeVar("_Result")


class Background(Generic[_Result]):
    def __init__(self, spark: SparkSession, description: str) -> None:
        self._context = spark.sparkContext
        self._description = description
        self._jobs = uuid.uuid4().hex
        self._thread = ThreadPoolExecutor(1)
        self._running: Future[_Result] | None = None

    @property
    def is_busy(self) -> bool:
        """Stays true from the start of a piece of work until its result is taken."""
        return self._running is not None

    def start(self, work: Callable[[], _Result]) -> None:
        assert self._running is None
        self._running = self._thread.submit(self._run, work)

    def result(self, *, wait: bool) -> _Result | None:
        """Returns the result, or None if there is none yet. It raises what made the work fail."""
        if self._running is None or not (wait or self._running.done()):
            return None
        running = self._running
        self._running = None
        return running.result()

    def close(self) -> None:
        if self._running:
            with suppress(Py4JError, ConnectionError):  # The JVM may be what failed.
                self._context._jsc.sc().cancelJobGroupAndFutureJobs(self._jobs)
        self._thread.shutdown(wait=False)

    def _run(self, work: Callable[[], _Result]) -> _Result:
        self._context.setJobGroup(self._jobs, self._description)
        self._context.setLocalProperty("spark.scheduler.pool", "background")
        return work()
