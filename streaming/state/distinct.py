"""Stores a `distinct` chart exactly. A member is one of the different values, such as a listener.

A pair is a row and one of its members. It has the number of that member's events in each window, which rises
and falls as any sum does. The row's own sums count its pairs that are above zero, and boards rank those.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.chart import Chart
from hitparade.config.windows import Span
from hitparade.ranking.changes import Changes
from hitparade.ranking.terms import Term
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.arrays import (
    ABSENT,
    LOW_HALF,
    GrowingColumns,
    KeyIndex,
    Names,
    chunks,
    marked,
)
from hitparade.streaming.state.moment import Moment
from hitparade.streaming.state.store import FEWEST_TO_TIDY
from hitparade.streaming.state.sums import SumStore


class DistinctStore(SumStore):
    def __init__(self, chart: Chart, moment: Moment) -> None:
        super().__init__(chart, moment)
        self._members = Names(pa.large_string())
        self._pairs = KeyIndex()
        """A pair's key is `row << 32 | member`."""
        self._added = GrowingColumns()
        self._pairs_tidied_at = 0

    def add(self, changes: Changes) -> None:
        """Unlike other stores, it takes a key many times."""
        keys, row_of = np.unique(
            changes.segment_of.astype(np.int64) << 32 | changes.item_of, return_inverse=True
        )
        rows = self._rows_for(replace(changes, segment_of=keys >> 32, item_of=keys & LOW_HALF))
        members = pc.dictionary_encode(changes.members)
        numbers = self._members.numbers(members.dictionary).take(members.indices.to_numpy())
        keys, firsts, pair_of = np.unique(
            rows.take(row_of) << 32 | numbers, return_index=True, return_inverse=True
        )
        pairs = self._pairs.find(keys)
        new = np.flatnonzero(pairs == ABSENT)
        pairs[new] = self._pairs.add(keys.take(new))
        self._added.grow(self._pairs.size)
        gains = {}
        for name, values in changes.columns.items():
            gained = self._count(name, pairs, _sums(pair_of, values, len(pairs)))
            if name in self._terms:
                gains[name] = _sums(row_of.take(firsts), gained, len(rows))
        changed = np.flatnonzero(np.logical_or.reduce([np.zeros(len(rows)), *gains.values()]))
        self._add({name: values.take(changed) for name, values in gains.items()}, rows.take(changed))

    def clear(self, rows: Numbers) -> None:
        self._clear_pairs(marked(rows, len(self)), self._added)
        super().clear(rows)

    def export(self) -> Iterator[Changes]:
        for pairs in self._living_pairs():
            keys = self._pairs.keys.take(pairs)
            columns = {name: self._added.take(name, pairs) for name in self._added}
            members = self._members.values.take(keys & LOW_HALF)
            where = self.segment_of(keys >> 32), self.item_of(keys >> 32)
            yield Changes(self.segments.values, self.items.values, *where, columns, members).trimmed()

    def tidy(self) -> None:
        super().tidy()
        if self._pairs.size > max(2 * self._pairs_tidied_at, FEWEST_TO_TIDY):
            if sum(map(len, self._living_pairs())) < 0.75 * self._pairs.size:
                self._keep_pairs(np.arange(len(self)))
            self._pairs_tidied_at = self._pairs.size

    def _count(self, name: str, pairs: Numbers, events: Numbers) -> Numbers:
        """Adds events to pairs, and returns 1 for each that enters the window and -1 for each that leaves."""
        before = self._added.take(name, pairs)
        self._added.add(name, pairs, events)
        return np.asarray((before + events > 0).astype(np.int64) - (before > 0))

    def _subtract(self, span: Span, leaving: dict[str, Numbers]) -> None:
        losses = {}
        for name, events in leaving.items():
            pairs = np.flatnonzero(events)
            gained = self._count(name, pairs, -events.take(pairs).astype(np.int64))
            losses[name] = -_sums(self._pairs.keys.take(pairs) >> 32, gained, len(self))
        super()._subtract(span, losses)

    def _start_afresh(self, span: Span, terms: Iterable[Term]) -> None:
        for term in terms:
            self._added.pop(term.column)
        super()._start_afresh(span, terms)

    def _turn(self, span: Span, terms: Iterable[Term], segments: Numbers) -> None:
        has_turned = marked(segments, self.segment_count()).take(self.segment_of(np.arange(len(self))))
        self._clear_pairs(has_turned, [term.column for term in terms if term.column in self._added])
        super()._turn(span, terms, segments)

    def _clear_pairs(self, is_cleared: Numbers, names: Iterable[str]) -> None:
        for pairs in chunks(self._pairs.size if is_cleared.any() else 0):
            own = pairs[is_cleared.take(self._pairs.keys.take(pairs) >> 32)]
            for name in names:
                self._added[name][own] = 0

    def _living_pairs(self) -> Iterator[Numbers]:
        for pairs in chunks(self._pairs.size):
            counts = (self._added.take(name, pairs) for name in self._added)
            yield pairs[np.logical_or.reduce([np.zeros(len(pairs)), *counts])]

    def _keep(self, rows: Numbers) -> None:
        self._keep_pairs(rows)
        super()._keep(rows)

    def _keep_pairs(self, rows: Numbers) -> None:
        """Drops the pairs and the members that count nowhere. The rows get the numbers from zero up."""
        pairs = np.concatenate([np.arange(0), *self._living_pairs()])
        pairs = pairs[marked(rows, len(self)).take(self._pairs.keys.take(pairs) >> 32)]
        keys = self._pairs.keys.take(pairs)
        members, member_of = np.unique(keys & LOW_HALF, return_inverse=True)
        names = self._members.values.take(members)
        self._members = Names(pa.large_string())
        for some in chunks(len(names)):
            self._members.numbers(names.take(some))
        self._pairs = KeyIndex()
        self._pairs.add(np.searchsorted(rows, keys >> 32) << 32 | member_of)
        self._added.keep(pairs)


def _sums(indexes: Numbers, counts: Numbers, size: int) -> Numbers:
    return np.bincount(indexes, counts, size).astype(np.int64)
