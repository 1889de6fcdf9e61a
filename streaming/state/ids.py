"""Remembers the event ids that arrived lately, each with the `ts` of the copy that counts.

They are kept in generations, each from some position of the log on, so that the oldest can go at once.
The time shares its 64 bits with 8 of the item's hash. Those tell most conflicts from plain copies, and take
no memory of their own. Under `duplicates: latest` times are negated, so that the lowest still wins.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hitparade.config.model import Duplicates
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.runs import Fingerprints, Runs

REVERSED = ("_tap_reversed", "_tap_reversed_check")
"""These columns have the fingerprint of the id that an event reverses."""

_NEVER = np.iinfo(np.int64).max
_HINT_BITS = 8
_EARLIEST = -(2 ** (63 - _HINT_BITS))  # This is in the year 828. All earlier times count as equal.


class Arrivals(NamedTuple):
    ids: Fingerprints
    times: Numbers
    positions: Numbers
    sequences: Numbers
    is_held: Numbers
    item_hints: Numbers


class Copies(NamedTuple):
    is_beaten: Numbers
    """Says for each row whether another copy counts in its place."""
    displaces: Numbers
    """These rows beat a copy that has counted."""
    displaced_times: Numbers
    conflicts: int
    """This many rows have the id of an event on another item."""


class RecentIds:
    def __init__(self, rule: Duplicates = "earliest") -> None:
        self._sign = -1 if rule == "latest" else 1
        self._generations: dict[int, Runs] = {}

    def keep(self, starts: Sequence[int]) -> None:
        """Keeps the generations that begin at these positions, which are in order, and forgets the others."""
        old = self._generations
        self._generations = {start: old.get(start) or Runs(np.minimum, _NEVER) for start in starts}
        for start in starts[:-1]:
            self._generations[start].settle()

    def remember(self, ids: Fingerprints, times: Numbers, positions: Numbers, item_hints: Numbers) -> None:
        packed = _packed(self._sign * times, item_hints)
        order = np.argsort(ids.hashes)
        starts = list(self._generations)
        generations = np.maximum(np.searchsorted(starts, positions.take(order), side="right") - 1, 0)
        for number in np.flatnonzero(np.bincount(generations)):
            rows = order[generations == number]
            self._generations[starts[number]].add(ids.take(rows), packed.take(rows))

    def knows(self, ids: Fingerprints) -> Numbers:
        return np.asarray(self._lowest(ids) != _NEVER)

    def judge(self, arrivals: Arrivals) -> Copies:
        """Finds the copies, and remembers the ids. One held for review beats none, and is not kept."""
        sign = self._sign
        precedence = arrivals.times, arrivals.positions, arrivals.sequences
        order, starts = arrivals.ids.grouped(*(precedence if sign > 0 else (-key for key in precedence)))
        ids = arrivals.ids.take(order)
        packed = _packed(sign * arrivals.times, arrivals.item_hints).take(order)
        may_win = ~arrivals.is_held.take(order)
        earliest = self._lowest(ids)
        # `ahead` counts the earlier copies in this tick that could beat each delivery.
        ahead = np.cumsum(may_win) - may_win
        ahead -= np.repeat(ahead.take(starts), np.diff(starts, append=len(order)))
        # Of two with one time, the first to arrive wins, or else the last.
        beats = np.less_equal if sign > 0 else np.less
        is_beaten = (ahead > 0) | beats(earliest >> _HINT_BITS, packed >> _HINT_BITS)
        displaces = np.flatnonzero(may_win & ~is_beaten & (earliest != _NEVER))
        winners = np.flatnonzero(may_win & ~is_beaten)
        counting = earliest.copy()
        counting[winners] = packed.take(winners)
        followers = np.flatnonzero(ahead > 0)
        leaders = np.flatnonzero(may_win & (ahead == 0))
        counting[followers] = counting.take(leaders.take(np.searchsorted(leaders, followers) - 1))
        rivals = np.where(is_beaten, counting, earliest)
        is_conflict = (rivals != _NEVER) & ((rivals ^ packed).astype(np.uint8) != 0)
        # A copy is remembered as well, so that the next one is measured from it.
        kept = np.flatnonzero(may_win)
        latest = next(reversed(self._generations.values()))
        latest.add(ids.take(kept), counting.take(kept))
        by_row = np.empty(len(order), bool)
        by_row[order] = is_beaten
        displaced_times = sign * (earliest.take(displaces) >> _HINT_BITS)
        conflicts = int(is_conflict.sum()) if sign > 0 else 0  # A later version may name any item.
        return Copies(by_row, order.take(displaces), displaced_times, conflicts)

    def _lowest(self, ids: Fingerprints) -> Numbers:
        return np.asarray(np.minimum.reduce([runs.find(ids) for runs in self._generations.values()]))


def _packed(times: Numbers, item_hints: Numbers) -> Numbers:
    return np.asarray(np.clip(times, _EARLIEST, -_EARLIEST - 2) << _HINT_BITS | item_hints.astype(np.uint8))
