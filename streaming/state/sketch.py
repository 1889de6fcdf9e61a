"""Keeps the heaviest items of each segment in bounded memory, by Space-Saving for weights of either sign.

A segment holds what it has seen of each item since it last took the item in. In each window, its floor bounds
the sum of any item that it does not hold. An item comes in with that floor as its slack, and so is off by no
more. When the segment is over capacity, the items whose weight, seen plus slack, is among the heaviest in no
window leave and raise the floors. A floor stays below the weight of all changes divided by the capacity.

Apache DataSketches' frequent items take neither a negative weight nor decay, which refunds and windows need.
"""

from collections.abc import Iterable

import numpy as np

from hitparade.config.windows import Decay, Span, Window
from hitparade.ranking import limbs
from hitparade.ranking.changes import Changes
from hitparade.ranking.terms import Term, terms_of
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.sums import SumStore, leaving_column


class SketchStore(SumStore):
    def add(self, changes: Changes) -> None:
        held = len(self)
        rows = self._rows_for(changes)
        new = rows[rows >= held]
        for name in set(map(_slack_column, self.chart.windows)):
            self.columns.writable(name, np.float64)[new] = self.by_segment.take(name, self.segment_of(new))
        self._add(changes.columns, rows)
        self._evict()

    def max_errors(self, numbers: Numbers, window: Window) -> Numbers:
        floors = self.by_segment.take(_slack_column(window), numbers)
        return floors * self._scale(terms_of(window)[0].column) if isinstance(window.kind, Decay) else floors

    def _evict(self) -> None:
        assert self.chart.sketch
        capacity = self.chart.sketch
        every = np.arange(len(self))
        segments = self.segment_of(every)
        if not len(crowded := np.flatnonzero(np.bincount(segments) > capacity)):
            return
        weights = {_slack_column(window): self._weights(window, every) for window in self.chart.windows}
        stays = np.ones(len(self), bool)
        for segment in crowded:
            rows = np.flatnonzero(segments == segment)
            stays[rows] = False
            for own in weights.values():
                stays[rows.take(np.argpartition(own.take(rows), -capacity)[-capacity:])] = True
            for name, own in weights.items():
                floors = self.by_segment.writable(name, np.float64)
                floors[segment] = own.take(rows[~stays.take(rows)]).max(initial=floors[segment])
        self._keep(np.flatnonzero(stays))

    def _weights(self, window: Window, rows: Numbers) -> Numbers:
        terms = terms_of(window)
        weights = self.columns.take(_slack_column(window), rows)
        if isinstance(window.kind, Decay):
            return np.asarray(weights + np.abs(self.columns.take(terms[0].column, rows)))
        # An item that is dropped takes with it the sum of its events that are about to leave the window.
        for names in ([term.column for term in terms], list(map(leaving_column, terms))):
            weights = weights + np.abs(limbs.approximately([self.columns.take(name, rows) for name in names]))
        return weights

    def _start_afresh(self, span: Span, terms: Iterable[Term]) -> None:
        super()._start_afresh(span, terms)
        for window in self._windows_of(span):
            self.columns.pop(_slack_column(window))
            self.by_segment.pop(_slack_column(window))

    def tidy(self) -> None:
        """Does nothing, since the capacity bounds the rows, and a segment must keep its floors."""


def _slack_column(window: Window) -> str:
    """Names the column of a row's slack, and of a segment's floor.

    The name begins with that of the window's term, so `SumStore.move` rescales it with a faded one.
    """
    return f"{terms_of(window)[0].column}_slack"
