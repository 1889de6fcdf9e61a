"""Runs the speed layer. Spark's thread appends; this one publishes, after each append or silent tick."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass

from py4j.protocol import Py4JError
from pyspark.sql import SparkSession

from hitparade.boards.connection import connect
from hitparade.boards.owner import require_clock
from hitparade.broker import Broker
from hitparade.clock import SECOND, Instant, this_second
from hitparade.console import warn
from hitparade.errors import UnavailableError
from hitparade.home import Home
from hitparade.lake.tables import Lake
from hitparade.streaming.intake import Intake
from hitparade.streaming.live import LiveBoards, Tick

# For Spark to start the next micro-batch, before a tick goes ahead without one.
_GRACE_S = 1
_GRACE_BEHIND_S = 5
# Of the most events that a tick may take. Spark divides those among the partitions, and rounds down.
_FULL = 0.75


@dataclass(frozen=True)
class TickReport:
    tick: Tick | None
    """None if Redis was down. The events are in the log, and the next tick publishes them."""
    events: int
    rejected: Counter[str]
    seconds: float


def run_ticks(
    spark: SparkSession,
    lake: Lake,
    home: Home,
    *,
    once: bool = False,
    as_of: Instant | None = None,
    accept_gap: bool = False,
    starts: Mapping[str, int] | None = None,
    on_start: Callable[[], None] = lambda: None,
) -> Generator[TickReport, None, None]:
    """Yields after every tick, until it is closed. With `once`, one tick takes all that has arrived.

    `starts` is where `kafka.start` lay when the command began. By `on_start`, the log has recorded it.
    """
    deployment = lake.deployment
    with (
        lake.lock("stream", "Another stream", wait=not once),
        closing(LiveBoards(spark, lake, every_board=once)) as live,
    ):
        intake = Intake(spark, lake, Broker(home.kafka, deployment.kafka))
        checkpoint = home.checkpoint(deployment.name)
        query = intake.start(checkpoint, once=once, accept_gap=accept_gap, starts=starts)
        try:
            on_start()
            while once and query.isActive:
                time.sleep(0.1)
            is_behind = True
            while True:
                intake.raise_if_failed(query)
                follows_append = intake.appended.is_set()
                if follows_append:
                    intake.appended.clear()
                started, tick = time.monotonic(), None
                events, rejected = intake.take_counts() if follows_append or once else (0, Counter[str]())
                if follows_append or not intake.is_appending:
                    is_behind = events >= deployment.stream.max_events_per_tick * _FULL
                if is_behind:  # there is no time to spare
                    live.sweeper.cancel()
                let_append = intake.may_continue.set if follows_append else lambda: None
                # Under a backlog, the next append fills this tick's idle moments. Otherwise it only ages.
                on_head = let_append if is_behind else None
                try:
                    with connect(home.redis_url) as client:
                        require_clock(client)
                    tick = live.refresh(this_second() if as_of is None else as_of, home.redis_url, on_head)
                except UnavailableError as error:
                    if once:
                        raise
                    warn(f"{error} Events still reach the log, and the next tick tries again.")
                let_append()
                yield TickReport(tick, events, rejected, time.monotonic() - started)
                if once:
                    return
                if not is_behind and tick and live.sweeper.is_due(tick.mark.as_of):
                    live.sweep(home.redis_url)
                due = started + deployment.stream.tick / SECOND
                grace = _GRACE_BEHIND_S if is_behind else _GRACE_S
                intake.wait_for_append(max(due, time.monotonic() + grace))
        finally:
            intake.stop_pacing()
            with suppress(Py4JError, ConnectionError):  # the JVM may be what failed
                query.stop()
