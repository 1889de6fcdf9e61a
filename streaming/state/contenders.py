"""Keeps the few rows of each segment that could be on its board, so that ranking does not cost all rows.

Each segment has a cut, which lies at about one and a half times the length of its board. Its contenders are
all its rows above that. A row rises only when it is changed, and is looked at then. So a board is exact as
long as enough contenders are above the cut to fill it. When refunds or expiry leave too few, they are chosen
again from all rows, in the same tick.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Protocol

import numpy as np

from hitparade.ranking.listing import just_below
from hitparade.ranking.totals import Numbers, run_starts
from hitparade.streaming.state.arrays import LOW_HALF, chunks, distinct, marked

NO_SCORE = -np.inf

_NOBODY = np.zeros(0, np.int64)
_MOST_NEWCOMERS = 100_000
_MOST_PIECES = 12
_MOST_UNSORTED = 2_000_000


class SegmentRows(Protocol):
    """This is what contenders need of their store."""

    def __len__(self) -> int: ...
    def segment_count(self) -> int: ...
    def segment_of(self, rows: Numbers) -> Numbers: ...
    def may_fill(self, rows: Numbers, scores: Numbers) -> Numbers: ...


class Contenders:
    """Keeps the contenders of one window, for all segments of a store.

    `score` gives what rows cannot pass without a change. With a `length` of zero there are no cuts. A hidden
    row fills no place on a board, unless `counts_hidden` is set. It stays, ready to be restored. Nor does a
    row fill one that `at_most` passes over.

    Inside, a contender is the one number `segment << 32 | row`, so that a sort groups them by segment.
    """

    def __init__(
        self,
        rows: SegmentRows,
        score: Callable[[Numbers], Numbers],
        length: int,
        *,
        counts_hidden: bool = False,
    ) -> None:
        self._rows = rows
        self._score = score
        self._length = length
        self._counts_hidden = counts_hidden
        self._cuts = np.zeros(0)
        self._members: defaultdict[int, list[Numbers]] = defaultdict(list)
        self._newcomers: list[Numbers] = []
        self._choose_anew(np.arange(rows.segment_count()))

    def consider(self, rows: Numbers, segments: Numbers) -> None:
        """Takes in those of the changed rows that are above their cuts."""
        self._newcomers.append((segments << 32 | rows)[self._score(rows) > self._cuts_now().take(segments)])
        if sum(map(len, self._newcomers)) > _MOST_NEWCOMERS or len(self._newcomers) > _MOST_PIECES**2:
            self._keep(np.sort(np.concatenate(self._newcomers)))
            self._newcomers = []

    def fade(self, change: Callable[[Numbers], Numbers]) -> None:
        """Does to the cuts what time has done to all scores."""
        has_cut = self._cuts > NO_SCORE
        self._cuts[has_cut] = change(self._cuts[has_cut])

    def mend(self) -> None:
        """Checks every segment after many rows have sunk, so that one pass over all rows serves them all."""
        self.of(np.flatnonzero(self._cuts > NO_SCORE))

    def of(self, segments: Numbers) -> Numbers:
        """Returns the contenders of these segments, by segment. Too few are chosen again from all rows."""
        members = self._withdraw(segments)
        scores = self._score(members & LOW_HALF)
        cuts = self._cuts_now()
        is_clear = self._may_fill(members, scores) & (just_below(scores) > cuts.take(members >> 32))
        clear = np.bincount(members[is_clear] >> 32, minlength=len(cuts))
        self._keep(members := self._pruned(members, scores))
        if len(short := segments[(cuts.take(segments) > NO_SCORE) & (clear.take(segments) < self._length)]):
            self._choose_anew(short)
            self._keep(members := self._withdraw(segments))
        return members & LOW_HALF

    def _cuts_now(self) -> Numbers:
        if missing := self._rows.segment_count() - len(self._cuts):
            self._cuts = np.append(self._cuts, np.full(missing, NO_SCORE))
        return self._cuts

    def _withdraw(self, segments: Numbers) -> Numbers:
        """Removes and returns the contenders of these segments, in order. `_keep` puts them back."""
        newcomers = np.concatenate([_NOBODY, *self._newcomers])
        is_theirs = marked(segments, self._rows.segment_count()).take(newcomers >> 32)
        self._newcomers = [newcomers[~is_theirs]]
        held = (piece for segment in segments.tolist() for piece in self._members.pop(segment, ()))
        return distinct([newcomers[is_theirs], *held])

    def _keep(self, members: Numbers) -> None:
        starts = run_starts(members >> 32)
        edges = [*starts.tolist(), len(members)]
        for segment, start, end in zip((members.take(starts) >> 32).tolist(), edges, edges[1:], strict=False):
            (pieces := self._members[segment]).append(members[start:end].copy())
            if len(pieces) > _MOST_PIECES:
                pieces[:] = [distinct(pieces)]

    def _may_fill(self, members: Numbers, scores: Numbers) -> Numbers:
        return (
            np.ones(len(members), bool)
            if self._counts_hidden
            else self._rows.may_fill(members & LOW_HALF, scores)
        )

    def _pruned(self, members: Numbers, scores: Numbers) -> Numbers:
        """Raises the cut of each crowded segment, to leave half as many again as its board needs."""
        segments = members >> 32
        cuts = self._cuts_now()
        spare = self._length + self._length // 2 + 1
        if self._length:
            filling = np.flatnonzero(self._may_fill(members, scores) & (scores > cuts.take(segments)))
            starts = run_starts(segments.take(filling))
            own = scores.take(filling)
            ends = np.append(starts[1:], len(filling))
            for crowded in np.flatnonzero(ends[: len(starts)] - starts > spare):
                last = float(np.partition(own[starts[crowded] : ends[crowded]], -spare)[-spare])
                segment = segments[filling[starts[crowded]]]
                cuts[segment] = max(cuts[segment], just_below(just_below(just_below(last))))
        return np.asarray(members[scores > cuts.take(segments)])

    def _choose_anew(self, segments: Numbers) -> None:
        """Chooses from all rows of these segments. The cuts rise on the way, so few rows are sorted."""
        self._withdraw(segments)
        cuts = self._cuts_now()
        is_wanted = marked(segments, self._rows.segment_count())
        cuts[segments] = NO_SCORE
        found = [_NOBODY]
        unsorted = 0
        for rows in chunks(len(self._rows)):
            own = self._rows.segment_of(rows)
            rows = rows[is_wanted.take(own)]
            own = own[is_wanted.take(own)]
            found.append((own << 32 | rows)[self._score(rows) > cuts.take(own)])
            if (unsorted := unsorted + len(found[-1])) > max(_MOST_UNSORTED, len(found[0])):
                found = [self._sifted(found)]
                unsorted = 0
        self._keep(self._sifted(found))

    def _sifted(self, parts: list[Numbers]) -> Numbers:
        members = np.sort(np.concatenate(parts))
        return self._pruned(members, self._score(members & LOW_HALF))
