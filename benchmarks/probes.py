"""Probes: events that are timed from sending them to reading them on a board. No read is reported."""

import json
from collections import Counter, deque
from collections.abc import Collection, Sequence
from decimal import Decimal
from itertools import cycle, product
from random import Random
from typing import Any, NamedTuple

import numpy as np
from redis import Redis

from benchmarks.load import Messages
from benchmarks.workload import CATEGORIES, COUNTRIES
from hitparade.config.chart import Segment
from hitparade.config.model import ALL
from hitparade.core.clock import MINUTE, SECOND, Duration, Instant, now
from hitparade.serving.keys import Keys

_KEYS = Keys("appstore")
_REVENUE = 10**9  # One probe puts its app on top, and the app's score then counts the probes.
_PATIENCE = 15 * MINUTE


class Probe(NamedTuple):
    sent_at: Instant
    seconds: float


def percentile(probes: Sequence[Probe], percent: float) -> float:
    return float(np.percentile([probe.seconds for probe in probes], percent))


class HotProbes:
    """They go to the worldwide board of all time."""

    def __init__(self, redis: Redis) -> None:
        self._redis = redis
        self._waiting: deque[Instant] = deque()
        self._made = 0
        self.seen: list[Probe] = []

    def make(self) -> Messages:
        self._made += 1
        self._waiting.append(now())
        return _probe("probe", self._made)

    def watch(self) -> bool:
        """Notes the probes that have reached the board, and says whether all have."""
        if self._waiting:
            board = _KEYS.board("grossing", "all", [ALL, ALL])
            count = _count(self._redis.fcall_ro("hitparade_rank", 1, board, "probe"))
            if count > self._made:
                raise SystemExit(f"{board} counts {count} probes, but {self._made} were sent")
            while len(self.seen) < count:
                sent_at = self._waiting.popleft()
                self.seen.append(Probe(sent_at, (now() - sent_at) / SECOND))
            if self._waiting:
                _waited(self._waiting[0], board)
        return not self._waiting


class _Awaited(NamedTuple):
    board: str
    probes: int
    sent_at: Instant


class UnreadProbes:
    """Each goes to another country and category, and is awaited there and on the country's own board."""

    _SEND_EVERY = SECOND // 2
    _LOOK_EVERY = SECOND

    def __init__(self, redis: Redis, hot: Collection[Segment]) -> None:
        segments = list(product(COUNTRIES, CATEGORIES))
        Random(1).shuffle(segments)
        self._redis = redis
        self._hot = set(hot)
        self._segments = cycle(segments)
        self._windows = cycle(("daily", "weekly", "all"))
        self._counts: Counter[tuple[str, str]] = Counter()
        self._waiting: deque[_Awaited] = deque()
        self._made = self._next_send = self._next_look = 0
        self.longest_s = 0.0

    def make_if_due(self) -> Messages:
        if (sent_at := now()) < self._next_send:
            return []
        self._next_send = sent_at + self._SEND_EVERY
        self._made += 1
        country, category = next(self._segments)
        window = next(self._windows)
        for values in ((country, category), (country, ALL)):
            self._counts[values] += 1
            if Segment("grossing", values) not in self._hot:
                board = _KEYS.board("grossing", window, values)
                self._waiting.append(_Awaited(board, self._counts[values], sent_at))
        return _probe("unread_probe", self._made, country=country, category=category)

    def watch(self) -> bool:
        """Says whether all have reached their boards. It looks once a second, which adds to their wait."""
        if now() >= self._next_look:
            self._next_look = now() + self._LOOK_EVERY
            # The sending thread may append meanwhile.
            awaited = [self._waiting.popleft() for _ in range(len(self._waiting))]
            pipeline = self._redis.pipeline(transaction=False)
            for one in awaited:
                pipeline.fcall_ro("hitparade_rank", 1, one.board, "unread_probe")
            for one, entry in zip(awaited, pipeline.execute(), strict=True):
                self.longest_s = max(self.longest_s, _waited(one.sent_at, one.board) / SECOND)
                if _count(entry) < one.probes:
                    self._waiting.append(one)
        return not self._waiting


def _probe(app: str, number: int, **segment: str) -> Messages:
    event = {"event_id": f"{app}{number}", "app_id": app, "type": "purchase", "tier": "free", **segment}
    return [(app, json.dumps(event | {"revenue": _REVENUE, "ts": now() // 1000}).encode())]


def _count(entry: Any) -> int:
    return int(Decimal(entry[1])) // _REVENUE if isinstance(entry, list) else 0


def _waited(sent_at: Instant, board: str) -> Duration:
    if (waited := now() - sent_at) > _PATIENCE:
        raise SystemExit(f"a probe has not reached {board} in {_PATIENCE // MINUTE} minutes")
    return waited
