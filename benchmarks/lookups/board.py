"""One board of many players: built by the hourly job, read through the client, and fed by the stream."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from redis import Redis

from benchmarks.deployed import Deployed, preset
from hitparade.client import Client
from hitparade.core.clock import HOUR, Instant, this_second
from hitparade.core.home import Home
from hitparade.devstack.demo.chance import numbered
from hitparade.devstack.demo.game_traffic import GameTraffic

_READS = 5000
_W = 5
_TIED_AT_ZERO = 0.2


def measure(home: Home, players: int, scores: int) -> dict[str, float]:
    definition = preset("arcade", "board")
    end = this_second()
    random = np.random.default_rng(1)
    definition["charts"] = {
        "best": {"max": "points", "ties": "earliest", "windows": ["all"], "every_item": True}
    }
    points = (random.lognormal(8, 0.7, players) * (random.random(players) >= _TIED_AT_ZERO)).astype(np.int64)
    times = end - 2 * HOUR + random.permutation(players) * (HOUR // players)
    ids = numbered("player", np.arange(players))
    deployed = Deployed(home, definition)
    with (
        Redis.from_url(home.redis_url, decode_responses=True, socket_timeout=None) as redis,
        Client("board", home.redis_url) as client,
    ):
        empty = _memory(redis)
        history = {"player": ids, "score": points, "session_id": ids, "ts": times}
        figures = {"players": players, "hourly_s": deployed.start_from(pa.table(history), end - HOUR)}
        figures["bytes_per_player"] = (_memory(redis) - empty) / players

        # Every depth, and the top 10,000 as often.
        order = np.lexsort((times, -points))
        ranks = np.concatenate(
            [random.integers(0, depth, _READS // 2) for depth in (players, min(players, 10_000))]
        )
        sample = ids.take(order[ranks]).to_pylist()
        found = [client.rank("best", "all", player) for player in sample]
        figures["rank_error"] = max(
            abs((f.rank if f else 0) - r - 1) / (r + 1) for f, r in zip(found, ranks, strict=True)
        )
        figures["rank_p99_ms"] = _p99(lambda player: client.rank("best", "all", player), sample)
        figures["around_p99_ms"] = _p99(lambda player: client.around("best", "all", player, _W), sample)
        tied = ids.take(random.choice(np.flatnonzero(points == 0), _READS)).to_pylist()
        figures["tied_around_p99_ms"] = _p99(lambda player: client.around("best", "all", player, _W), tied)
        figures["friends_p99_ms"] = _p99(
            lambda player: client.friends("best", "all", player, sample[:1000]), sample[:300]
        )
        figures |= _plain(redis, ids, points, sample)
    with deployed.streaming():
        figures["scores_per_s"] = deployed.drain(_traffic(players, scores, end), end - HOUR, end, "player")
    return figures


def measure_preset(home: Home, players: int) -> dict[str, float]:
    """The whole of `arcade`, where a score is on eight boards."""
    deployed = Deployed(home, preset("arcade", "preset"))
    end = this_second()
    traffic = _traffic(players, players, end)
    hourly = deployed.start_from(traffic(end - 2 * HOUR, end - HOUR), end - HOUR)
    with deployed.streaming():
        return {
            "preset_hourly_s": hourly,
            "preset_scores_per_s": deployed.drain(traffic, end - HOUR, end, "player"),
        }


def _traffic(players: int, an_hour: int, end: Instant) -> Callable[[Instant, Instant], pa.Table]:
    return GameTraffic(1, players, an_hour / 3600, newcomer_start=end).between


def _plain(redis: Any, ids: pa.Array, points: Any, sample: Sequence[str]) -> dict[str, float]:
    """One sorted set. It breaks ties by id, and is exact only up to 2^53."""
    before = _memory(redis)
    started = time.monotonic()
    for first in range(0, len(ids), 1000):
        redis.zadd(
            "plain",
            dict(
                zip(ids[first : first + 1000].to_pylist(), points[first : first + 1000].tolist(), strict=True)
            ),
        )
    seconds = time.monotonic() - started
    size = _memory(redis) - before

    def rank(player: str) -> Any:
        return (
            redis.pipeline(transaction=False)
            .zrevrank("plain", player, withscore=True)
            .zcard("plain")
            .execute()
        )

    def around(player: str) -> Any:
        place = redis.zrevrank("plain", player)
        return redis.zrevrange("plain", max(place - _W, 0), place + _W, withscores=True)

    figures = {"plain_rank_p99_ms": _p99(rank, sample), "plain_around_p99_ms": _p99(around, sample)}
    redis.delete("plain")
    return figures | {"plain_bytes_per_player": size / len(ids), "plain_writes_per_s": len(ids) / seconds}


def _memory(redis: Any) -> int:
    return int(redis.info("memory")["used_memory"])


def _p99(read: Callable[[str], object], players: Sequence[str]) -> float:
    seconds = []
    for player in players:
        started = time.perf_counter()
        read(player)
        seconds.append(time.perf_counter() - started)
    return float(np.percentile(seconds, 99) * 1000)
