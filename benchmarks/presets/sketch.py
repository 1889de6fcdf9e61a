"""The speed layer's summary on 20 million distinct items, beside holding every item's total."""

import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from hitparade.charts.places import PLACE
from hitparade.charts.terms import terms_of
from hitparade.charts.totals import Totals, add_up
from hitparade.config.windows import AllTime, Window
from hitparade.demo.chance import Integers, draw_zipf, numbered
from hitparade.streaming.summary import Summary

_ITEMS, _POPULAR_EVENTS, _TICKS, _CAPACITY = 20_000_000, 20_000_000, 80, 10_000
_WINDOW = Window("all", AllTime())
_UNITS = terms_of(_WINDOW)[1].column
_SCRAMBLE = np.int64(-0x61C8864680B583EB)


def measure() -> dict[str, float]:
    summary, exact, seconds, peak = Summary(_WINDOW), np.zeros(_ITEMS, np.int64), 0.0, 0
    for items in _ticks():
        np.add.at(exact, items, 1)
        events = _as_totals(items)
        started = time.monotonic()
        summary = summary.add(add_up([events], in_order=False), lambda _: _CAPACITY)
        seconds, peak = seconds + time.monotonic() - started, max(peak, len(summary.packed()))
    assert summary.held is not None
    held = np.array([int(name.partition("_")[2]) - 1 for name in summary.held.labels["item_id"].to_pylist()])
    seen, (floor,) = summary.held.term(_UNITS), summary.floors.values()
    ours, theirs = held[np.argsort(-seen)], np.argsort(-exact)[:1000]
    if np.abs(seen - exact[held]).max() > floor:
        raise SystemExit("a score is off by more than the stated error")
    return {
        "sketch_distinct_items": np.count_nonzero(exact),
        "sketch_mb": peak / 1e6,
        "exact_mb": _as_totals(np.arange(_ITEMS)).to_arrow().nbytes / 1e6,
        **{f"sketch_recall_{k}": len(np.intersect1d(ours[:k], theirs[:k])) / k for k in (100, 1000)},
        "sketch_max_error": floor,
        "sketch_top_100_error": int(np.abs(np.sort(seen)[::-1][:100] - exact[ours[:100]]).max()),
        "sketch_score_100": int(exact[theirs[99]]),
        "sketch_events_per_s": int(exact.sum()) / seconds,
    }


def _ticks() -> Iterator[Integers]:
    """Every item once, and as many events again by Zipf's law. Each leader starts at some tick of its own."""
    random = np.random.default_rng(1)
    debuts = random.integers(0, _TICKS, _ITEMS)
    for tick, unique in enumerate(np.array_split(random.permutation(_ITEMS), _TICKS)):
        popular = draw_zipf(random, _ITEMS, 2 * _POPULAR_EVENTS // _TICKS)
        yield np.concatenate([unique, popular[debuts[popular] <= tick]])


def _as_totals(items: Integers) -> Totals:
    labels = pa.table({PLACE: pa.repeat(b"c", len(items)), "item_id": numbered("item", items)})
    return Totals(items * _SCRAMBLE, labels, {_UNITS: np.ones(len(items), np.int64)})
