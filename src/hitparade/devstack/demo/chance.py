"""Holds what all generated traffic has in common: a long tail, copies, and events that come late."""

import json
from collections.abc import Iterator, Sequence
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.core.clock import HOUR, SECOND, Instant

Integers = NDArray[np.int64]

_DUPLICATES = 0.01
_LATE = 0.02
_MEAN_DELAY = HOUR // 2


def draw_zipf(random: np.random.Generator, size: int, count: int, skew: float = 1.0) -> Integers:
    return np.searchsorted(_cumulative_shares(size, skew), random.random(count)).astype(np.int64)


def draw_times(random: np.random.Generator, per_second: float, start: Instant, end: Instant) -> Integers:
    count = random.poisson(per_second * max(end - start, 0) / SECOND)
    return random.integers(min(start, end - 1), end, count)


def some_late(random: np.random.Generator, arrivals: Integers) -> Integers:
    count = len(arrivals)
    return arrivals - (random.exponential(_MEAN_DELAY, count) * (random.random(count) < _LATE)).astype(
        np.int64
    )


def numbered(prefix: str, indices: Integers) -> pa.Array:
    return pc.binary_join_element_wise(prefix, pa.array(indices + 1).cast(pa.string()), "_")


def as_delivered(random: np.random.Generator, parts: Sequence[pa.Table], start: Instant) -> pa.Table:
    """Gives the events ids, shuffles them, and sends a few of them twice."""
    events = pa.concat_tables(parts)
    numbers = pa.array(np.arange(len(events))).cast(pa.string())
    events = events.add_column(0, "event_id", pc.binary_join_element_wise(f"{start:x}", numbers, "-"))
    resent = events.filter(random.random(len(events)) < _DUPLICATES)
    return pa.concat_tables([events, resent]).take(random.permutation(len(events) + len(resent)))


def as_messages(events: pa.Table, key: str = "app_id") -> Iterator[tuple[str, bytes]]:
    for event in events.to_pylist():
        yield event[key], json.dumps({k: v for k, v in event.items() if v is not None}).encode()


@cache
def _cumulative_shares(size: int, skew: float) -> NDArray[np.float64]:
    weights = np.cumsum(np.arange(1, size + 1, dtype=np.float64) ** -skew)
    return np.asarray(weights / weights[-1])
