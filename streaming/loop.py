"""Runs the speed layer. Spark's thread appends, and this one counts and publishes."""

import time
from collections import Counter
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass

from pyspark.sql import SparkSession

from hitparade.core.clock import SECOND, Instant, now, this_second
from hitparade.core.console import warn
from hitparade.core.errors import BusyError, UnavailableError
from hitparade.core.home import Home
from hitparade.health.lag import Lag
from hitparade.lake.tables import Lake
from hitparade.runtime.kafka import Broker
from hitparade.serving.connection import connect
from hitparade.serving.owner import require_clock
from hitparade.streaming.appender import Append
from hitparade.streaming.folder_intake import FolderIntake
from hitparade.streaming.intake import Intake
from hitparade.streaming.live import LiveBoards, StateSize
from hitparade.streaming.position import showing_position
from hitparade.streaming.publisher import Tick

_GRACE_S = 0.5  # Spark gets this long to start the next micro-batch, before a tick goes ahead without one.
_IDLE_SHARE = 0.1  # Ticks without events may take this share of the time.
_LONGEST_REST_S = 5


@dataclass(frozen=True)
class TickReport:
    tick: Tick | None
    """This is None if Redis was down. The events are in the log, and the next tick publishes them."""
    events: int
    rejected: Counter[str]
    passed_over: Counter[str]
    conflicts: int
    """This many events have the id of an event on another item."""
    seconds: float
    waited_s: float | None
    """The first of its events was read this long before their boards were published."""
    state: StateSize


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
    on_lag: Callable[[Lag | None], None] | None = None,
) -> Generator[TickReport, None, None]:
    """Yields after every tick, until it is closed. With `once`, one tick takes all that has arrived.

    `starts` is where `kafka.start` lay when the command began. By `on_start`, the log has recorded it.
    """
    deployment = lake.deployment
    broker = None if deployment.source else Broker(home.kafka, deployment.kafka)
    with (
        lake.lock("stream", "Another stream", wait=not once),
        showing_position(lake, broker, on_lag),
        closing(LiveBoards(spark, lake, only_once=once)) as live,
    ):
        intake = _intake_of(spark, lake, broker)
        try:
            intake.start(home.checkpoint(deployment.name), once=once, accept_gap=accept_gap, starts=starts)
            on_start()
            appends = intake.take(0)
            while True:
                started = time.monotonic()
                tick = _tick(live, [] if once else appends, as_of, home, once=once)
                seconds = time.monotonic() - started
                yield _report(live, tick, appends, seconds)
                if once:
                    return
                intake.use(live.tap)
                rest = 0 if appends or live.is_recounting else min(seconds / _IDLE_SHARE, _LONGEST_REST_S)
                due = started + max(deployment.stream.tick / SECOND + _GRACE_S * bool(appends), rest)
                appends = _next_appends(intake, due, patience=deployment.stream.fresh_for / SECOND / 4)
        finally:
            intake.stop()


def take_new_rows(spark: SparkSession, lake: Lake, home: Home) -> list[Append]:
    """Appends what is new in the deployment's `source`. A table is left to a stream that is running."""
    intake = _intake_of(spark, lake, None)
    turn = lake.lock("stream", "A stream", wait=False) if isinstance(intake, Intake) else nullcontext()
    with suppress(BusyError), turn:
        intake.start(home.checkpoint(lake.deployment.name), once=True, accept_gap=False)
        appends = intake.take(0)
        intake.stop()
        return appends
    return []


def _intake_of(spark: SparkSession, lake: Lake, broker: Broker | None) -> Intake | FolderIntake:
    source = lake.deployment.source
    return FolderIntake(spark, lake, source) if source and source.folder else Intake(spark, lake, broker)


def _report(live: LiveBoards, tick: Tick | None, appends: Sequence[Append], seconds: float) -> TickReport:
    first_arrival = next((append.head.last_arrival for append in appends if append.events), None)
    return TickReport(
        tick,
        events=sum(append.events for append in appends),
        rejected=sum((append.rejected for append in appends), Counter[str]()),
        passed_over=sum((Counter(append.passed_over) for append in appends), Counter[str]()),
        conflicts=live.take_conflicts(),
        seconds=seconds,
        waited_s=(now() - first_arrival) / SECOND if tick and first_arrival else None,
        state=live.state_size(),
    )


def _tick(
    live: LiveBoards, appends: Sequence[Append], as_of: Instant | None, home: Home, *, once: bool
) -> Tick | None:
    live.advance(this_second() if as_of is None else as_of, appends)
    try:
        with connect(home.redis_url) as client:
            require_clock(client)
        # If time stands still, no cold board ever has its turn.
        return live.publish(home.redis_url, every_board=as_of is not None)
    except UnavailableError as error:
        if once:
            raise
        warn(f"{error} Events still reach the log, and the next tick tries again.")
        return None


def _next_appends(intake: Intake | FolderIntake, due: float, patience: float) -> list[Append]:
    """Waits for appends until the monotonic time `due`, or `patience` seconds more if one is under way."""
    while not (appends := intake.take(max(due - time.monotonic(), 0.05))):
        if time.monotonic() >= due + patience * intake.is_appending:
            break
    return appends
