"""The `counters` preset: how soon a change shows, how many the stream takes, and a read from the lake."""

import time

import numpy as np
import pyarrow as pa

from benchmarks.deployed import Deployed, as_messages, preset
from benchmarks.load import Messages
from benchmarks.processes import Command
from hitparade.client import Client
from hitparade.client.counters import from_lake
from hitparade.core.clock import HOUR, SECOND, Instant, now, this_second
from hitparade.core.home import Home
from hitparade.devstack.demo.game_traffic import CounterTraffic
from hitparade.lake.read_only import ReadOnlyLake

_RATE = 1000
_WARM_UP_S = 45


def measure(home: Home, counters: int, changes: int, seconds: int) -> dict[str, float]:
    deployed = Deployed(home, preset("counters", "tally"))
    end = this_second()
    spread, hot = (
        CounterTraffic(seed, counters, changes / 3600, 0, share) for seed, share in ((1, 0), (2, 1))
    )
    deployed.start_from(spread.between(end - 2 * HOUR, end - HOUR), end - HOUR)
    with deployed.streaming() as stream:
        light = CounterTraffic(3, counters, _RATE, 0, 0)
        figures = {"counter_freshness_p95_s": _freshness(deployed, stream, light, seconds)}
        figures["counter_lake_read_s"] = _lake_read(deployed)
        figures["counter_ops_per_s"] = deployed.drain(spread.between, end - HOUR, end, "id")
        figures["hot_counter_ops_per_s"] = deployed.drain(hot.between, end - HOUR + 1, end + 1, "id")
    return figures


def _freshness(deployed: Deployed, stream: Command, traffic: CounterTraffic, seconds: int) -> float:
    """A probe counter goes up ten times a second, amid the traffic."""
    sent: list[float] = []
    seen: list[float] = []

    def between(start: Instant, end: Instant) -> Messages:
        sent.append(time.monotonic())
        probe = pa.table({"id": ["probe"], "count": [1], "ts": [end // 1000]})
        return [*as_messages(traffic.between(start, end), "id"), *as_messages(probe, "id")]

    def has_seen_enough() -> bool:
        count = client.counter("probe").value
        seen.extend([time.monotonic()] * (count - len(seen)))
        return bool(seen) and sent[len(seen) - 1] > sent[0] + _WARM_UP_S + seconds

    with Client("tally", deployed.home.redis_url) as client, deployed.load.steady(between):
        stream.run_until(has_seen_enough)
    delays = [end - start for start, end in zip(sent, seen, strict=False) if start > sent[0] + _WARM_UP_S]
    return float(np.percentile(delays, 95))


def _lake_read(deployed: Deployed) -> float:
    started = now()
    from_lake(ReadOnlyLake(deployed.home.tables("tally"), deployed.deployment), ["video_1"], {})
    return (now() - started) / SECOND
