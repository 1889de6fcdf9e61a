"""The stages that need the stream running: steady traffic, three drains, a cold read, and a batch run."""

import time
from collections.abc import Callable
from itertools import pairwise
from statistics import median, quantiles

from redis import Redis

from benchmarks.load import Load
from benchmarks.processes import Command, Tick
from benchmarks.workload import Workload
from hitparade.boards.keys import Keys
from hitparade.clock import SECOND, Instant, now

_COLD_BOARD = Keys("appstore").board("free", "daily", ["c90", "k3"])
_HOT_BOARD = Keys("appstore").board("free", "daily", ["all", "all"])
_TWO_TICKS = 1_500_000


class LiveStages:
    def __init__(
        self, stream: Command, load: Load, redis: Redis, workload: Workload, figures: dict[str, float]
    ) -> None:
        self._stream, self._load, self._redis, self._workload = stream, load, redis, workload
        self._wait(lambda: bool(stream.ticks))
        self.figures = figures
        figures["first_tick_s"] = stream.ticks[0].ended - stream.started

    def steady(self) -> None:
        seconds = 900 * self._workload.scale
        delays, self._early_ticks = self._steadily(self._for(seconds))
        third = len(delays) // 3
        self.figures["freshness_p99_s"] = _p99(delays)
        self.figures["lag_growth"] = median(delays[-third:]) / median(delays[:third])
        self.figures["cold_age_s"] = now() / SECOND - self._cold_as_of()

    def drains(self, seam: Instant) -> None:
        """The rest of an hour's events, dated over the time since the seam."""
        hour = self._workload.hour_events
        short = max(hour // 8, min(hour // 4, _TWO_TICKS))
        rest = max(hour - self._load.sent - 2 * short, short)
        self.figures["live_events_per_s"], self.figures["longest_tick_s"] = self._drain(rest, seam, 0)
        # Of one size, since the wait for the first append weighs more on a short drain.
        usual, viral = self._drain(short, seam + 1, 0)[0], self._drain(short, seam + 2, 0.5)[0]
        self.figures["viral_ratio"] = viral / usual

    def an_hour_in(self) -> None:
        """Tick time and a cold board's promotion, with an hour's events since the seam."""
        _, ticks = self._steadily(self._for(60))
        # The first ticks wait for the JIT compiler, and alone they would hide any growth.
        seconds = [tick.seconds for tick in self._early_ticks]
        self.figures["steady_tick_s"] = early = min(median(seconds[:4]), median(seconds))
        self.figures["tick_growth"] = median(tick.seconds for tick in ticks) / early

        with self._load.steady():
            self._wait(self._for(15))
            read_at = now()
            self._redis.sadd(Keys("appstore").reads, _COLD_BOARD)
            self._wait(lambda: self._cold_as_of() >= read_at / SECOND - 1)
            self.figures["cold_freshness_s"] = (now() - read_at) / SECOND
        self._catch_up()

    def beside(self, batch: Command) -> None:
        def is_adopted() -> bool:
            version = str(self._redis.hget(_HOT_BOARD, "version")).split("-")
            return not batch.is_running() and (int(version[3]), version[4]) == (2, "0")

        self.figures["freshness_in_batch_p99_s"] = _p99(self._steadily(is_adopted)[0])

    def _cold_as_of(self) -> float:
        return float(str(self._redis.hget(_COLD_BOARD, "as_of") or 0))

    def _steadily(self, until: Callable[[], bool]) -> tuple[list[float], list[Tick]]:
        """The delays of the probes, and the whole ticks of that traffic."""
        first_probe, first_tick = self._load.probes, len(self._stream.ticks)
        with self._load.steady():
            self._wait(until)
        self._catch_up()
        ticks = [tick for tick in self._stream.ticks[first_tick:] if tick.events]
        return self._load.delays[first_probe:], ticks[1:-1] or ticks

    def _drain(self, count: int, start: Instant, viral_share: float) -> tuple[float, float]:
        """Events a second from a filled topic, and the longest time between two publications."""
        self.wait_for_tick()
        with self._stream.paused():
            before = self._load.sent
            self._load.send(self._workload.chunks(count, start, now(), viral_share))
        first_tick, started = len(self._stream.ticks), time.monotonic()
        self._catch_up()
        ends = [started, *(tick.ended for tick in self._stream.ticks[first_tick:])]
        return (self._load.sent - before) / (ends[-1] - started), max(b - a for a, b in pairwise(ends))

    def _catch_up(self) -> None:
        self._wait(
            lambda: sum(tick.events for tick in self._stream.ticks) >= self._load.sent and self._load.watch()
        )

    def wait_for_tick(self) -> None:
        ticks = len(self._stream.ticks)
        self._wait(lambda: len(self._stream.ticks) > ticks)

    def _wait(self, condition: Callable[[], bool]) -> None:
        while not condition():
            if not self._stream.is_running():
                raise SystemExit("the stream has stopped")
            self._load.watch()
            time.sleep(0.25)

    @staticmethod
    def _for(seconds: float) -> Callable[[], bool]:
        deadline = time.monotonic() + seconds
        return lambda: time.monotonic() >= deadline


def _p99(delays: list[float]) -> float:
    return quantiles(delays, n=100, method="inclusive")[98]
