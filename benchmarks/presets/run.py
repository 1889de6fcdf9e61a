"""Prints the figures, and writes build/bench-presets.json."""

import argparse
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
from redis import Redis

from benchmarks.deployed import Deployed, own_servers, preset
from benchmarks.figures import Figures, Target
from benchmarks.presets import changes, music, sketch
from hitparade.core.clock import HOUR, Instant, this_second
from hitparade.core.home import Home
from hitparade.devstack.demo.feed_traffic import FeedTraffic
from hitparade.devstack.demo.shop_traffic import ShopTraffic

_STAGES = ("sketch", "limits", "scopes", "music", "changes")
_RATIOS = {
    "limits_ratio": ("limits_events_per_s", "no_limits_events_per_s"),
    "scopes_ratio": ("many_scopes_events_per_s", "few_scopes_events_per_s"),
}
_TARGETS = dict.fromkeys(_RATIOS, Target(least=0.8))
_Stage = Iterator[tuple[str, dict[str, float]]]


def _measure(
    home: Home, definition: dict[str, Any], traffic: Callable[[Instant, Instant], pa.Table]
) -> dict[str, float]:
    """An hour of the traffic is history, and the next hour is drained."""
    deployed = Deployed(home, definition)
    end = this_second()
    hourly = deployed.start_from(traffic(end - 2 * HOUR, end - HOUR), end - HOUR)
    with deployed.streaming(), Redis.from_url(home.redis_url) as redis:
        rate = deployed.drain(traffic, end - HOUR, end, "item_id")
        boards = int(str(redis.scard(f"{definition['name']}:boards")))
    return {"events_per_s": rate, "hourly_s": hourly, "boards": boards}


def _limits(home: Home) -> _Stage:
    traffic = ShopTraffic(1, 1_000_000, 1_000_000, 530, farm_start=0, farm_per_second=25)
    pinned = [{"chart": chart} for chart in ("units", "revenue", "downloads")]
    for name in ("limits", "no_limits"):
        definition: dict[str, Any] = preset("bestsellers", name) | {"stream": {"pinned": pinned}}
        for chart in definition["charts"].values() if name == "no_limits" else ():
            del chart["limits"]
        yield name, _measure(home, definition, traffic.between)


def _scopes(home: Home) -> _Stage:
    for name, scopes in {"many_scopes": 100_000, "few_scopes": 10}.items():
        traffic = FeedTraffic(1, 1_000_000, scopes, 1_000_000, 280, this_second(), skew=0.5)
        pinned = [{"chart": "posts", "scope": f"team_{n + 1}"} for n in range(min(scopes, 1000))]
        yield name, _measure(home, preset("feed", name) | {"stream": {"pinned": pinned}}, traffic.between)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--skip", nargs="+", choices=_STAGES, default=[])
    skipped = parser.parse_args().skip
    figures = Figures("bench-presets.json", _TARGETS, _RATIOS)
    if "sketch" not in skipped:
        figures.record(**sketch.measure())
    with own_servers() as home:
        for stage, run in {
            "limits": _limits,
            "scopes": _scopes,
            "music": music.measure,
            "changes": changes.measure,
        }.items():
            for name, found in () if stage in skipped else run(home):
                figures.record(**{f"{name}_{key}": value for key, value in found.items()})
    figures.show()


if __name__ == "__main__":
    main()
