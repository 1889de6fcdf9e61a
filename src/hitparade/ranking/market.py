"""Measures the market of a velocity window: how busy the rest of an item's board is, now and usually.

The market is measured in events, so that no amount can move it. "Now" is their number faded by the fast
half-life, and "usually" by the slow one. The rest of the board leaves out the item itself, and the busiest
other item at each half-life, so that no single item can move it either.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from hitparade.config.windows import Velocity, Window
from hitparade.ranking.terms import FadedSum
from hitparade.ranking.totals import Numbers, Totals

# Equal counts that were added up in another order differ in their last digits.
_EQUAL = 1 - 1e-12
_NOBODY = -1


class Rest(NamedTuple):
    """Holds, for each row, the faded number of events on the rest of its board."""

    fast: Numbers
    slow: Numbers


def market_terms(window: Window) -> list[str]:
    """Returns the columns of the fast and the slow count, if the window is compared with its market."""
    match window.kind:
        case Velocity(fast=fast, slow=slow, market=True):
            return [FadedSum(half_life, of_ones=True).column for half_life in (fast, slow)]
        case _:
            return []


def market_sums(totals: Totals, segments: Numbers, windows: Iterable[Window]) -> dict[str, Numbers]:
    """Adds up each of the `market_terms` by segment. `segments` has the number of each row's segment."""
    names = {name for window in windows for name in market_terms(window)}
    return {name: np.bincount(segments, totals.term(name)) for name in names}


def rest_of_board(
    totals: Totals, segments: Numbers, sums: Mapping[str, Numbers], window: Window
) -> Rest | None:
    """Returns the rest of the board for each row, or None if the window has no market.

    `totals` may be any part of the segments that holds their busiest rows. The `sums` are of all rows.
    """
    if not (names := market_terms(window)):
        return None
    rows = np.arange(len(totals))
    by_fast, by_slow = (
        np.where(first.take(segments) == rows, second.take(segments), first.take(segments))
        for first, second in _leaders(totals, segments, names)
    )
    by_slow[by_slow == by_fast] = _NOBODY

    def remainder(name: str) -> Numbers:
        own = totals.term(name)
        or_zero = np.append(own, 0.0)  # `_NOBODY` selects this zero.
        return np.asarray(
            np.maximum(sums[name].take(segments) - own - or_zero[by_fast] - or_zero[by_slow], 0.0)
        )

    return Rest(*map(remainder, names))


def usual_rest(totals: Totals, segments: Numbers, sums: Mapping[str, Numbers], window: Window) -> Rest | None:
    """Returns, for each segment, the rest of the board as an item with no events would have it."""
    if not (names := market_terms(window)):
        return None
    size = len(sums[names[0]])
    by_fast, by_slow = (
        np.append(first, np.full(size - len(first), _NOBODY))
        for first, _ in _leaders(totals, segments, names)
    )
    by_slow[by_slow == by_fast] = _NOBODY
    or_zero = {name: np.append(totals.term(name), 0.0) for name in names}
    return Rest(*(np.maximum(sums[n] - or_zero[n][by_fast] - or_zero[n][by_slow], 0.0) for n in names))


def _leaders(totals: Totals, segments: Numbers, names: list[str]) -> list[tuple[Numbers, Numbers]]:
    """Returns, for each term, the row of every segment with the highest count, and the row with the next."""
    # An item's fast count can fade to zero while its slow one still matters.
    has_events = np.logical_or.reduce([totals.term(name) > 0 for name in names])
    leaders = []
    for name in names:
        counts = np.where(has_events, np.maximum(totals.term(name), 0.0), -np.inf)
        first = _highest(counts, segments, totals)
        counts[first[first != _NOBODY]] = -np.inf
        leaders.append((first, _highest(counts, segments, totals)))
    return leaders


def _highest(counts: Numbers, segments: Numbers, totals: Totals) -> Numbers:
    """Returns each segment's row with the highest count that is not negative. The lower id wins a tie."""
    highest = np.zeros(segments.max(initial=-1) + 1)
    np.maximum.at(highest, segments, counts)
    equals = np.flatnonzero(counts >= highest.take(segments) * _EQUAL)
    by_id = equals.take(pc.sort_indices(totals.items(equals)).to_numpy().astype(np.intp))
    filled, firsts = np.unique(segments.take(by_id), return_index=True)
    rows = np.full(len(highest), _NOBODY)
    rows[filled] = by_id.take(firsts)
    return rows
