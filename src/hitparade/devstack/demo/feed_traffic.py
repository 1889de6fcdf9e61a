"""Generates seeded traffic for the `feed` preset. One post is pushed by bots, its author and one fan."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hitparade.core.clock import Instant
from hitparade.devstack.demo.chance import Integers, as_delivered, draw_times, draw_zipf, numbered, some_late

PUSHED = "buy_followers"
PUSHES_PER_SECOND = 3

_TYPES = pa.array(["view", "reaction", "comment"])
_TYPE_SHARES = [0.8, 0.15, 0.05]


@dataclass(frozen=True)
class FeedTraffic:
    seed: int
    posts: int
    scopes: int
    users: int
    per_second: float
    push_start: Instant
    skew: float = 1.0

    def between(self, start: Instant, end: Instant) -> pa.Table:
        random = np.random.default_rng([self.seed, start, end])
        count = len(times := some_late(random, draw_times(random, self.per_second, start, end)))
        posts = draw_zipf(random, self.posts, count, self.skew)
        users = random.integers(0, self.users, count)
        honest = self._events(random, numbered("post", posts), posts, users, times, np.zeros(count, bool))
        count = len(times := draw_times(random, PUSHES_PER_SECOND, max(start, self.push_start), end))
        pushers = random.integers(0, 10, count)  # They are the author, the fan, and eight bots.
        pushed = self._events(random, pa.repeat(PUSHED, count), pushers * 0, pushers, times, pushers > 1)
        return as_delivered(random, [honest, pushed], start)

    def _events(
        self,
        random: np.random.Generator,
        ids: pa.Array,
        posts: Integers,
        users: Integers,
        times: Integers,
        is_bot: NDArray[np.bool_],
    ) -> pa.Table:
        return pa.table(
            {
                "type": _TYPES.take(random.choice(len(_TYPES), len(ids), p=_TYPE_SHARES)),
                "item_id": ids,
                "scope": numbered("team", posts % self.scopes),
                "user_id": numbered("user", users),
                "author": numbered("user", posts % self.users),
                "is_bot": is_bot,
                "ts": times // 1000,
            }
        )
