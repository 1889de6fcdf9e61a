"""Keeps the boards of a window of exact sums in order. Publishing one sorts only the changed rows.

Each segment keeps the start of its ranking, a little longer than its board. Its floor is the last entry that
it has kept, and an unchanged row cannot pass that. If refunds, expiry or hiding leave too few entries above
the floor, the segment is ranked again from all its rows, in the same tick.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.windows import Window
from hitparade.ranking import limbs
from hitparade.ranking.rendering import Entries, Rendered, as_boards, ranked
from hitparade.ranking.totals import Numbers, as_texts
from hitparade.streaming.state.arrays import LOW_HALF, GrowingColumns, distinct, marked
from hitparade.streaming.state.kept import Sums

_NO_ROWS = np.zeros(0, np.int32)
_ABOVE_ALL = np.iinfo(np.int64).max
_MOST_UNSORTED = 1_000_000
_FEWEST_TO_FORGET = 100_000
_ORDER = np.dtype([("segment", ">u4"), ("billions", ">i8"), ("millionths", ">i8")])


class _ExactScores(NamedTuple):
    segments: Numbers
    rows: Numbers
    billions: Numbers
    millionths: Numbers
    """Holds what is left of the score without its billions, in millionths."""

    def take(self, chosen: Numbers) -> "_ExactScores":
        return _ExactScores(*(column.take(chosen) for column in self))

    def exact(self) -> pa.Array:
        return limbs.exactly([self.millionths, np.zeros_like(self.billions), self.billions])


class _Ranked(NamedTuple):
    scored: _ExactScores
    """These are in order of segment and rank."""
    items: pa.Array
    item_of: Numbers
    counts: Numbers
    """Holds the number of entries of each segment."""


class Ranking:
    def __init__(self, store: Sums, window: Window, length: int) -> None:
        self._store = store
        self._window = window
        self._length = length
        self._rows: dict[int, Numbers] = {}
        self._changed: list[Numbers] = []
        """Holds the changed rows, each as `segment << 32 | row`."""
        self._floors = GrowingColumns()
        """Holds each segment's floor. Its score is zero where the segment has kept all that it can list."""
        self._floors.grow(store.segment_count())
        self._floor("billions")[:] = _ABOVE_ALL  # Nothing is known yet of these segments' rows.

    def note_change(self, rows: Numbers, segments: Numbers) -> bool:
        """Notes changed rows. Returns False once so many have changed that starting again is quicker."""
        self._changed.append(segments << 32 | rows)
        return sum(map(len, self._changed)) <= max(len(self._store) // 4, _FEWEST_TO_FORGET)

    def boards(self, numbers: Numbers) -> Iterator[Rendered]:
        """Returns the boards of the segments with these numbers, which are in order."""
        self._floors.grow(self._store.segment_count())
        changed = self._take_changes(numbers)
        order = self._rank(numbers, [self._above_floors(changed)], changed)
        if len(short := numbers[(order.counts < self._length) & self._has_floor(numbers)]):
            self._rank_anew(short)
            order = self._rank(numbers, [])
        scored = order.scored
        is_first = (np.diff(scored.billions, prepend=-1) | np.diff(scored.millionths, prepend=-1)) != 0
        scores = scored.take(np.flatnonzero(is_first)).exact()
        entries = Entries(order.items, order.item_of, scores, np.cumsum(is_first) - 1)
        return as_boards(entries, order.counts, np.full(len(numbers), self._length))

    def _take_changes(self, numbers: Numbers) -> Numbers:
        changed = np.concatenate([np.arange(0), *self._changed])
        is_theirs = marked(numbers, self._store.segment_count()).take(changed >> 32)
        self._changed = [changed[~is_theirs]]
        return distinct([changed[is_theirs]]) & LOW_HALF

    def _rank_anew(self, numbers: Numbers) -> None:
        """Ranks segments from all their rows. The floors rise on the way, so most rows are never sorted."""
        self._floor("billions")[numbers] = self._floor("millionths")[numbers] = 0
        self._rows |= dict.fromkeys(numbers.tolist(), _NO_ROWS)
        found = []
        for rows in self._store.rows_in(numbers):
            found.append(self._above_floors(rows))
            if sum(len(each.rows) for each in found) > _MOST_UNSORTED:
                self._rank(numbers, found)
                found = []
        self._rank(numbers, found)

    def _rank(
        self, numbers: Numbers, entrants: Sequence[_ExactScores], changed: Numbers = _NO_ROWS
    ) -> _Ranked:
        """Takes the `changed` rows out of the kept order, merges the `entrants` in, and keeps the result."""
        kept = np.concatenate([_NO_ROWS, *(self._rows.get(n, _NO_ROWS) for n in numbers.tolist())])
        kept = self._store.without(kept.astype(np.int64), changed)
        both = _ExactScores(*map(np.concatenate, zip(self._scored(kept), *entrants, strict=True)))
        items = self._items(both.rows)
        order = _merging(both, items, len(kept))
        scored = both.take(order)
        starts = np.searchsorted(scored.segments, numbers)
        counts = np.diff(starts, append=len(order))
        self._keep(numbers, scored, starts, counts)
        return _Ranked(scored, items, order, counts)

    def _keep(self, numbers: Numbers, scored: _ExactScores, starts: Numbers, counts: Numbers) -> None:
        most = self._length + self._length // 8 + 8
        ends = starts + np.minimum(counts, most)
        rows = scored.rows.astype(np.int32)
        for number, start, end in zip(numbers.tolist(), starts.tolist(), ends.tolist(), strict=True):
            self._rows[number] = rows[start:end].copy()
        last = scored.take(ends[counts > most] - 1)
        for name in ("rows", "billions", "millionths"):
            self._floor(name)[last.segments] = getattr(last, name)

    def _above_floors(self, rows: Numbers) -> _ExactScores:
        """Scores the shown rows, and returns those that rank no lower than their floors. Ids settle a tie."""
        scored = self._scored(rows[self._store.is_shown(rows)])
        billions, millionths = (
            self._floor(name).take(scored.segments) for name in ("billions", "millionths")
        )
        is_close = scored.billions == billions
        is_above = np.where(is_close, scored.millionths > millionths, scored.billions > billions)
        level = np.flatnonzero(
            is_close & (scored.millionths == millionths) & self._has_floor(scored.segments)
        )
        floors = self._floor("rows").take(scored.segments.take(level))
        is_above[level] = np.asarray(pc.less_equal(self._items(scored.rows.take(level)), self._items(floors)))
        return scored.take(np.flatnonzero(is_above))

    def _scored(self, rows: Numbers) -> _ExactScores:
        millionths, units, billions = limbs.carried(self._store.sums(rows, self._window))
        return _ExactScores(self._store.segment_of(rows), rows, billions, units * 10**6 + millionths)

    def _items(self, rows: Numbers) -> pa.Array:
        return as_texts(pa.chunked_array([self._store.labels(rows)]))

    def _has_floor(self, segments: Numbers) -> Numbers:
        return np.asarray((self._floor("billions") | self._floor("millionths")).take(segments) != 0)

    def _floor(self, name: str) -> Numbers:
        return self._floors.writable(name, np.int64)


def _sort_keys(scored: _ExactScores, items: pa.Array) -> pa.Array:
    """Returns bytes that sort by segment, from the highest score down, and by id. No score is negative."""
    numbers = np.empty(len(items), _ORDER)
    numbers["segment"] = scored.segments
    numbers["billions"] = ~scored.billions
    numbers["millionths"] = ~scored.millionths
    starts = pa.Array.from_buffers(pa.binary(_ORDER.itemsize), len(items), [None, pa.py_buffer(numbers)])
    return pc.binary_join_element_wise(starts.cast(pa.binary()), items.view(pa.binary()), b"")


def _merging(scored: _ExactScores, items: pa.Array, in_order: int) -> Numbers:
    """Returns the order of entries of which the first so many are `in_order` already."""
    if in_order == len(items):
        return np.arange(in_order)
    new = _ExactScores(*(column[in_order:] for column in scored))
    order = ranked(new.segments, items[in_order:], new.exact()).item_of + in_order
    if not in_order:
        return order
    keys = _sort_keys(scored, items)
    gaps = pc.search_sorted(keys[:in_order], keys.take(order)).to_numpy().astype(np.int64)
    return np.insert(np.arange(in_order), gaps, order)
