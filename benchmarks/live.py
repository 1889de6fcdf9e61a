"""The stages that need the stream running."""

import time
from collections.abc import Callable
from functools import partial
from itertools import chain

from redis import Redis

from benchmarks.figures import Figures
from benchmarks.load import Load, Messages
from benchmarks.probes import HotProbes, Probe, UnreadProbes, percentile
from benchmarks.processes import Command, Tick, median_seconds
from benchmarks.workload import STEADY_RATE, Workload, as_messages
from hitparade.config.model import ALL, Deployment
from hitparade.core.clock import Instant, now
from hitparade.serving.board import Board
from hitparade.serving.keys import Keys
from hitparade.serving.reader import BoardReader

_TWO_TICKS = 1_500_000
_TRIES = 200


class LiveStages:
    def __init__(
        self,
        start_stream: Callable[[], Command],
        deployment: Deployment,
        load: Load,
        redis: Redis,
        workload: Workload,
        figures: Figures,
    ) -> None:
        self._start_stream = start_stream
        self._deployment = deployment
        self._load = load
        self._redis = redis
        self._workload = workload
        self._figures = figures
        self._probes = HotProbes(redis)
        self._peak_bytes = 0
        figures.record(start_s=self._start())

    def steady(self) -> None:
        """The full step and the full hour of the history leave their windows in it."""
        workload = self._workload
        first = workload.expiry - workload.wait(30)
        last = workload.expiry + workload.wait(90)
        if now() > first:
            raise SystemExit("the stream took so long to start that the steady traffic missed the expiry")
        end = max(now() + workload.steady, last)
        unread = UnreadProbes(self._redis, self._deployment.stream.pinned)
        last_unread = end - workload.wait(60)
        probes, ticks = self._steadily(
            until=lambda: unread.watch() and now() >= end,
            extra=lambda: unread.make_if_due() if now() < last_unread else [],
        )
        third = len(probes) // 3
        self._figures.record(
            freshness_p99_s=percentile(probes, 99),
            freshness_p50_s=percentile(probes, 50),
            expiry_freshness_p99_s=percentile([p for p in probes if first <= p.sent_at <= last], 99),
            every_board_age_s=unread.longest_s,
            lag_growth=percentile(probes[-third:], 50) / percentile(probes[:third], 50),
            steady_tick_s=median_seconds(ticks),
        )

    def delays(self, seconds: int) -> list[Probe]:
        """Of steady traffic for that long."""
        return self._steadily(self._after(seconds))[0]

    def warm_drain(self, count: int) -> tuple[float, list[float]]:
        """Returns the events a second, and each shard's processor time, after a drain of a third as many."""
        self._drain(count // 3, self._workload.boundary + 1, 0)
        before = self._stream.shard_seconds()
        rate, _ = self._drain(count, self._workload.boundary + 2, 0)
        return rate, [seconds - before[shard] for shard, seconds in self._stream.shard_seconds().items()]

    def drains(self) -> None:
        """The rest of an hour's events, dated over the time since the boundary."""
        hour = self._workload.hour_events
        boundary = self._workload.boundary
        short = max(hour // 8, min(hour // 4, _TWO_TICKS))
        rate, longest = self._drain(max(hour - self._load.sent - 2 * short, short), boundary, 0)
        self._figures.record(live_events_per_s=rate, longest_tick_s=longest)
        # They are of one size, since the start weighs more on a short drain.
        usual, _ = self._drain(short, boundary + 1, 0)
        viral, _ = self._drain(short, boundary + 2, 0.5)
        self._figures.record(viral_ratio=viral / usual)

    def restart(self) -> None:
        killed = time.monotonic()
        self._stream.kill()
        self._peak_bytes = self.peak_bytes
        dying = time.monotonic() - killed
        self._figures.record(restart_s=dying + self._start())

    def an_hour_in(self) -> None:
        """It also warms a restarted stream for the stages that follow."""
        _, ticks = self._steadily(self._after(60))
        self._figures.record(later_tick_s=median_seconds(ticks))

    def idle(self) -> None:
        self._stream.run_until(self._after(60))  # The unread boards still have changes to publish.
        cores = self._stream.cores_during(lambda: self._stream.run_until(self._after(60)))
        self._figures.record(idle_cores=cores)

    def beside(self, batch: Command, run: int) -> None:
        """Until a live board builds on that `run`, which `batch` makes."""
        board = Keys(self._deployment.name).board("free", "daily", [ALL, ALL])

        def is_adopted() -> bool:
            if batch.is_running():
                return False
            *_, boundary, is_exact = str(self._redis.hget(board, "version")).split("-")
            return int(boundary) == run and is_exact == "0"

        probes, _ = self._steadily(is_adopted)
        self._figures.record(freshness_in_batch_p99_s=percentile(probes, 99))

    def hot_boards(self) -> list[Board]:
        """All of one version. The stream is suspended, since it publishes faster than they are read."""
        deployment = self._deployment
        keys = Keys(deployment.name)
        for _ in range(_TRIES):
            with self._stream.paused():
                versions = self._redis.pipeline(transaction=False)
                for chart, values in deployment.stream.pinned:
                    for key in keys.boards(chart, deployment.windows, values):
                        versions.hget(key, "version")
                if len(set(versions.execute()) - {None}) == 1:
                    return read_pinned(self._redis, deployment)
            time.sleep(0.3)
        raise SystemExit("the hot boards were never all of one version")

    @property
    def peak_bytes(self) -> int:
        return max(self._peak_bytes, self._stream.peak_bytes)

    def stop(self) -> None:
        self._stream.stop()

    def _start(self) -> float:
        """Returns the seconds until a new probe is on its board."""
        self._sent_before = self._load.sent
        self._stream = self._start_stream()
        self._load.send([self._probes.make()])
        self._stream.run_until(self._probes.watch)
        seconds = time.monotonic() - self._stream.started
        self._catch_up()
        return seconds

    def _steadily(
        self, until: Callable[[], bool], extra: Callable[[], Messages] = list
    ) -> tuple[list[Probe], list[Tick]]:
        """Returns the probes, and the whole ticks of that traffic."""
        traffic = self._workload.traffic(STEADY_RATE)
        first_probe = len(self._probes.seen)
        first_tick = len(self._stream.ticks)

        def between(start: Instant, end: Instant) -> Messages:
            return chain(as_messages(traffic.between(start, end)), self._probes.make(), extra())

        def is_over() -> bool:
            self._probes.watch()
            return until()

        with self._load.steady(between):
            self._stream.run_until(is_over)
        self._catch_up()
        ticks = [tick for tick in self._stream.ticks[first_tick:] if tick.events]
        return self._probes.seen[first_probe:], ticks[1:-1] or ticks

    def _drain(self, count: int, start: Instant, viral_share: float) -> tuple[float, float]:
        chunks = self._workload.chunks(count, start, now(), viral_share)
        return self._stream.drain(partial(self._load.send, map(as_messages, chunks)))

    def _catch_up(self) -> None:
        sent = self._load.sent - self._sent_before
        self._stream.run_until(lambda: self._probes.watch() and self._stream.events >= sent)

    def _after(self, seconds: int) -> Callable[[], bool]:
        deadline = now() + self._workload.wait(seconds)
        return lambda: now() >= deadline


def read_pinned(redis: Redis, deployment: Deployment) -> list[Board]:
    reader = BoardReader(redis, deployment.name)
    return [
        reader.board(chart, window, {"country": country, "category": category})
        for chart, (country, category) in deployment.stream.pinned
        for window in deployment.windows
    ]
