"""Remembers the event ids that arrived lately, each with the earliest `ts` that it has come with.

They are kept in generations, each from some position of the log on, so that the oldest can go at once.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.runs import Fingerprints, Runs

_NEVER = np.iinfo(np.int64).max


class Arrivals(NamedTuple):
    ids: Fingerprints
    times: Numbers
    positions: Numbers
    sequences: Numbers
    is_held: Numbers


class Copies(NamedTuple):
    is_beaten: Numbers
    """Says for each row whether an earlier copy counts in its place."""
    displaces: Numbers
    """These rows are dated before a copy that has counted."""
    displaced_times: Numbers


class RecentIds:
    def __init__(self) -> None:
        self._generations: dict[int, Runs] = {}

    def keep(self, starts: Sequence[int]) -> None:
        """Keeps the generations that begin at these positions, which are in order, and forgets the others."""
        old = self._generations
        self._generations = {start: old.get(start) or Runs(np.minimum, _NEVER) for start in starts}
        for start in starts[:-1]:
            self._generations[start].settle()

    def remember(self, ids: Fingerprints, times: Numbers, positions: Numbers) -> None:
        order = np.argsort(ids.hashes)
        starts = list(self._generations)
        generations = np.maximum(np.searchsorted(starts, positions.take(order), side="right") - 1, 0)
        for number in np.flatnonzero(np.bincount(generations)):
            rows = order[generations == number]
            self._generations[starts[number]].add(ids.take(rows), times.take(rows))

    def judge(self, arrivals: Arrivals) -> Copies:
        """Finds the copies, and remembers the ids. One held for review beats none, and is not kept."""
        order, starts = arrivals.ids.grouped(arrivals.times, arrivals.positions, arrivals.sequences)
        ids = arrivals.ids.take(order)
        times = arrivals.times.take(order)
        may_win = ~arrivals.is_held.take(order)
        earliest = np.minimum.reduce([runs.find(ids) for runs in self._generations.values()])
        # `ahead` counts the earlier copies in this tick that could beat each delivery.
        ahead = np.cumsum(may_win) - may_win
        ahead -= np.repeat(ahead.take(starts), np.diff(starts, append=len(order)))
        is_beaten = (ahead > 0) | (earliest <= times)
        displaces = np.flatnonzero(may_win & ~is_beaten & (earliest != _NEVER))
        # A copy is remembered as well, so that the next one is measured from it.
        kept = np.flatnonzero(may_win)
        latest = next(reversed(self._generations.values()))
        latest.add(ids.take(kept), np.minimum(times, earliest).take(kept))
        by_row = np.empty(len(order), bool)
        by_row[order] = is_beaten
        return Copies(by_row, order.take(displaces), earliest.take(displaces))
