"""The `counters` preset: how soon a change shows, how many the stream takes, and a read from the lake."""

import numpy as np
import pyarrow as pa

from benchmarks.deployed import Deployed, as_messages, preset
from benchmarks.load import Messages
from hitparade.client import Client
from hitparade.client.counters import from_lake
from hitparade.core.clock import HOUR, SECOND, Instant, now, this_second
from hitparade.core.home import Home
from hitparade.devstack.demo.game_traffic import CounterTraffic
from hitparade.lake.read_only import ReadOnlyLake

_RATE = 1000


def measure(home: Home, counters: int, changes: int, seconds: int) -> dict[str, float]:
    deployed = Deployed(home, preset("counters", "tally"))
    end = this_second()
    spread, hot = (
        CounterTraffic(seed, counters, changes / 3600, 0, share) for seed, share in ((1, 0), (2, 1))
    )
    deployed.start_from(spread.between(end - 2 * HOUR, end - HOUR), end - HOUR)
    with deployed.streaming():
        light = CounterTraffic(3, counters, _RATE, 0, 0)
        figures = {"counter_freshness_p95_s": _freshness(deployed, light, seconds)}
        figures["counter_lake_read_s"] = _lake_read(deployed)
        figures["counter_ops_per_s"] = deployed.drain(spread.between, end - HOUR, end, "id")
        figures["hot_counter_ops_per_s"] = deployed.drain(hot.between, end - HOUR + 1, end + 1, "id")
    return figures


def _freshness(deployed: Deployed, traffic: CounterTraffic, seconds: int) -> float:
    """A probe counter goes up ten times a second, amid the traffic."""

    def between(start: Instant, end: Instant) -> Messages:
        probe = pa.table({"id": ["probe"], "count": [1], "ts": [end // 1000]})
        return [*as_messages(traffic.between(start, end), "id"), *as_messages(probe, "id")]

    with Client("tally", deployed.home.redis_url) as client:
        delays = deployed.delays(between, lambda: client.counter("probe").value, seconds)
    return float(np.percentile(delays, 95))


def _lake_read(deployed: Deployed) -> float:
    started = now()
    from_lake(ReadOnlyLake(deployed.home.tables("tally"), deployed.deployment), ["video_1"], {})
    return (now() - started) / SECOND
