"""The speed layer's sketch on 20 million distinct items, beside holding every item's total."""

import time
import tracemalloc
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from hitparade.config.chart import ALWAYS, ONE, Chart
from hitparade.config.windows import AllTime, Window
from hitparade.devstack.demo.chance import Integers, draw_zipf, numbered
from hitparade.ranking.changes import Changes
from hitparade.ranking.terms import terms_of
from hitparade.streaming.state.moment import Moment
from hitparade.streaming.state.sketch import SketchStore
from hitparade.streaming.state.sums import SumStore

_ITEMS = 20_000_000
_POPULAR_EVENTS = 20_000_000
_TICKS = 80
_CAPACITY = 10_000
_WINDOW = Window("all", AllTime())
_CHART = Chart("hits", ALWAYS, "sum", ONE, (_WINDOW,), (), (), 1000, "item")
_UNITS = terms_of(_WINDOW)[1].column


def measure() -> dict[str, float]:
    sketch = SketchStore(replace(_CHART, sketch=_CAPACITY), Moment(0, {}, ()))
    exact = np.zeros(_ITEMS, np.int64)
    for items in _ticks():
        np.add.at(exact, items, 1)
    seconds, megabytes = _fill(sketch)
    names = sketch.labels(np.arange(len(sketch))).to_pylist()
    held = np.array([int(name.partition("_")[2]) - 1 for name in names])
    seen = sketch.columns[_UNITS]
    (floor,) = sketch.max_errors(np.arange(1), _WINDOW)
    ours = held[np.argsort(-seen)]
    theirs = np.argsort(-exact)[:1000]
    if np.abs(seen - exact[held]).max() > floor:
        raise SystemExit("a score is off by more than the stated error")
    return {
        "sketch_distinct_items": int(np.count_nonzero(exact)),
        "sketch_mb": megabytes,
        "exact_mb": _fill(SumStore(_CHART, Moment(0, {}, ())))[1],
        **{f"sketch_recall_{k}": len(np.intersect1d(ours[:k], theirs[:k])) / k for k in (100, 1000)},
        "sketch_max_error": floor,
        "sketch_top_100_error": int(np.abs(np.sort(seen)[::-1][:100] - exact[ours[:100]]).max()),
        "sketch_score_100": int(exact[theirs[99]]),
        "sketch_events_per_s": int(exact.sum()) / seconds,
    }


def _fill(store: SumStore) -> tuple[float, float]:
    """The seconds that it takes, and the megabytes that the store has allocated at the end."""
    tracemalloc.start()
    seconds = sum(_add(store, items) for items in _ticks())
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return seconds, size / 1e6


def _add(store: SumStore, items: Integers) -> float:
    names = numbered("item", items)
    started = time.monotonic()
    for _, changes in Changes.of([], names, {_UNITS: np.ones(len(items), np.int64)}).for_shards(
        store.chart, 1
    ):
        store.add(changes)
    return time.monotonic() - started


def _ticks() -> Iterator[Integers]:
    """Every item once, and as many events again by Zipf's law. Each leader starts at some tick of its own."""
    random = np.random.default_rng(1)
    debuts = random.integers(0, _TICKS, _ITEMS)
    for tick, unique in enumerate(np.array_split(random.permutation(_ITEMS), _TICKS)):
        popular = draw_zipf(random, _ITEMS, 2 * _POPULAR_EVENTS // _TICKS)
        yield np.concatenate([unique, popular[debuts[popular] <= tick]])
