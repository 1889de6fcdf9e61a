"""Generates seeded traffic for the `arcade` and `counters` presets."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.core.clock import SECOND, Instant
from hitparade.devstack.demo.chance import as_delivered, draw_times, draw_zipf, numbered, some_late

NEWCOMER = "newcomer"
VIRAL = "video_0"

_REGIONS = pa.array(["eu", "na", "asia", "sa"])
_QUITTERS = 0.1
_DECREMENTS = 0.1


@dataclass(frozen=True)
class GameTraffic:
    seed: int
    players: int
    per_second: float
    newcomer_start: Instant

    def between(self, start: Instant, end: Instant) -> pa.Table:
        random = np.random.default_rng([self.seed, start, end])
        count = len(times := some_late(random, draw_times(random, self.per_second, start, end)))
        players = random.integers(0, self.players, count)
        scores = (random.lognormal(8, 0.7, count) * (random.random(count) >= _QUITTERS)).astype(np.int64)
        # The newcomer plays every two seconds, and gets better each time.
        own = (
            np.arange(-(-max(start, self.newcomer_start) // (2 * SECOND)), -(-end // (2 * SECOND)))
            * 2
            * SECOND
        )
        matches = pa.table(
            {
                "player": pa.concat_arrays([numbered("player", players), pa.repeat(NEWCOMER, len(own))]),
                "score": np.concatenate([scores, 3000 + (own - self.newcomer_start) // 2500]),
                "region": _REGIONS.take(np.concatenate([players, own * 0]) % len(_REGIONS)),
                "ts": np.concatenate([times, own]) // 1000,
            }
        )
        return as_delivered(random, [matches], start).rename_columns({"event_id": "session_id"})


@dataclass(frozen=True)
class CounterTraffic:
    seed: int
    counters: int
    per_second: float
    viral_start: Instant
    viral_share: float = 0.5

    def between(self, start: Instant, end: Instant) -> pa.Table:
        random = np.random.default_rng([self.seed, start, end])
        count = len(times := draw_times(random, self.per_second, start, end))
        is_viral = (times >= self.viral_start) & (random.random(count) < self.viral_share)
        changes = {
            "id": pc.if_else(
                is_viral, VIRAL, numbered("video", draw_zipf(random, self.counters, count, 0.7))
            ),
            "count": np.where(random.random(count) < _DECREMENTS, -1, 1),
            "ts": times // 1000,
        }
        return as_delivered(random, [pa.table(changes)], start)
