"""Stands in for the intake's query where the source is a folder. A thread loads the files that land."""

import uuid
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Event, Thread

from pyspark.sql import SparkSession

from hitparade.config.source import SourceSettings
from hitparade.core.clock import SECOND
from hitparade.ingest.landing import Landing
from hitparade.lake.tables import Lake
from hitparade.streaming.appender import Append
from hitparade.streaming.intake_plan import Tap
from hitparade.streaming.tidying import Tidier

_SHORTEST_REST_S = 2  # Each look lists the whole folder.


class _StoppedError(Exception):
    """The stream has stopped while the intake waited for a file to be finished."""


class FolderIntake:
    is_appending = False
    """A load takes seconds, so no tick waits for one."""

    def __init__(self, spark: SparkSession, lake: Lake, source: SourceSettings) -> None:
        self._landing = Landing(spark, lake, source)
        self._rest_s = max(lake.deployment.stream.tick / SECOND, _SHORTEST_REST_S)
        self._outcomes: SimpleQueue[Append | Exception] = SimpleQueue()
        self._tidier = Tidier(spark, lake)
        self._stopping = Event()
        self._thread = Thread(target=self._keep_looking, name="landing", daemon=True)

    def start(
        self, checkpoint: Path, *, once: bool, accept_gap: bool, starts: Mapping[str, int] | None = None
    ) -> None:
        """With `once`, it returns when all that had landed is in the log."""
        if once:
            self._look()
        else:
            self._thread.start()

    def use(self, tap: Tap | None) -> None:
        """A load has no tap: the tick reads its events from the log."""

    def take(self, timeout_s: float) -> list[Append]:
        self._tidier.follow_appends()
        appends: list[Append] = []
        with suppress(Empty):
            while outcome := self._outcomes.get(timeout=0 if appends else timeout_s):
                if isinstance(outcome, Exception):
                    raise outcome
                appends.append(outcome)
        return appends

    def stop(self) -> None:
        """Waits for the load that is under way."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._tidier.stop()

    def _keep_looking(self) -> None:
        try:
            while True:
                self._look()
                self._pause(self._rest_s)
        except _StoppedError:
            pass
        except Exception as error:
            self._outcomes.put(error)

    def _look(self) -> None:
        with closing(self._landing.take(self._pause)) as loads:
            for head, events, rejected in loads:
                self._outcomes.put(Append(head, uuid.uuid4().hex, None, events, rejected))
                self._pause(0)

    def _pause(self, seconds: float) -> None:
        if self._stopping.wait(seconds):
            raise _StoppedError
