"""The `counters` preset: how soon a change shows, how many the stream takes, and a read from the lake."""

import time
from threading import Event, Thread

import numpy as np

from benchmarks.deployed import Deployed, preset
from hitparade.client import Client
from hitparade.client.counters import from_lake
from hitparade.clock import HOUR, SECOND, now, this_second
from hitparade.demo.game_traffic import CounterTraffic
from hitparade.home import Home
from hitparade.lake.read_only import ReadOnlyLake

_RATE = 1000
_WARM_UP_S = 45


def measure(home: Home, counters: int, changes: int, seconds: int) -> dict[str, float]:
    deployed, end = Deployed(home, preset("counters", "tally")), this_second()
    spread, hot = (
        CounterTraffic(seed, counters, changes / 3600, 0, share) for seed, share in ((1, 0), (2, 1))
    )
    deployed.start_from(spread.between(end - 2 * HOUR, end - HOUR), end - HOUR)
    with deployed.streaming():
        figures = {
            "counter_freshness_p95_s": _freshness(deployed, CounterTraffic(3, counters, _RATE, 0, 0), seconds)
        }
        figures["counter_lake_read_s"] = _lake_read(deployed)
        figures["counter_ops_per_s"] = deployed.drain(spread.between, end - HOUR, end, "id")
        figures["hot_counter_ops_per_s"] = deployed.drain(hot.between, end - HOUR + 1, end + 1, "id")
    return figures


def _freshness(deployed: Deployed, traffic: CounterTraffic, seconds: int) -> float:
    """A probe counter goes up five times a second, amid the traffic."""
    sent: list[float] = []
    stopping, seen = Event(), list[float]()

    def produce() -> None:
        until = now()
        while not stopping.wait(0.2):
            since, until = until, now()
            sent.append(time.monotonic())
            probe = {"id": "probe", "count": 1, "ts": until // 1000}
            deployed.send([*traffic.between(since, until).to_pylist(), probe], "id")

    (producing := Thread(target=produce)).start()
    try:
        with Client("tally", deployed.home.redis_url) as client:
            while not seen or sent[len(seen) - 1] < sent[0] + _WARM_UP_S + seconds:
                deployed.require_stream()
                seen += [time.monotonic()] * (client.counter("probe").value - len(seen))
                time.sleep(0.05)
    finally:
        stopping.set()
        producing.join()
    delays = [end - start for start, end in zip(sent, seen, strict=False) if start > sent[0] + _WARM_UP_S]
    return float(np.percentile(delays, 95))


def _lake_read(deployed: Deployed) -> float:
    started = now()
    from_lake(ReadOnlyLake(deployed.home.tables("tally"), deployed.deployment), ["video_1"], {})
    return (now() - started) / SECOND
