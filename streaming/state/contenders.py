"""The few rows of each place that could be on its board, so that ranking it does not cost all its rows.

Each place has a cut, and its contenders are all its rows above that. A row rises only when it is changed,
and is looked at then. So a board is exact as long as enough contenders are above the cut to fill it. When
refunds or expiry leave too few, they are chosen again from all rows.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Protocol

import numpy as np

from hitparade.charts.listing import just_below
from hitparade.charts.totals import Numbers
from hitparade.streaming.state.arrays import chunks, distinct, marked, run_starts

NO_SCORE = -np.inf

_ROW = 2**32 - 1
_NOBODY = np.zeros(0, np.int64)
_MOST_NEWCOMERS, _MOST_PIECES = 100_000, 12
_MOST_UNSORTED = 2_000_000


class Rows(Protocol):
    def __len__(self) -> int: ...
    def place_count(self) -> int: ...
    def place_of(self, rows: Numbers) -> Numbers: ...
    def is_shown(self, rows: Numbers) -> Numbers: ...


class Contenders:
    """`score` gives what rows cannot pass without a change. With a `length` of zero there are no cuts.

    A hidden row fills no place on a board, unless it `counts_hidden`. It stays, ready to be restored.
    Inside, a contender is one number: its place, and then its row.
    """

    def __init__(
        self, rows: Rows, score: Callable[[Numbers], Numbers], length: int, *, counts_hidden: bool = False
    ) -> None:
        self._rows, self._score, self._length, self._counts_hidden = rows, score, length, counts_hidden
        self._cuts = np.zeros(0)
        self._members: defaultdict[int, list[Numbers]] = defaultdict(list)
        self._newcomers: list[Numbers] = []
        self._choose_anew(np.arange(rows.place_count()))

    def consider(self, rows: Numbers, places: Numbers) -> None:
        """For rows that may have risen."""
        self._newcomers.append((places << 32 | rows)[self._score(rows) > self._cuts_now().take(places)])
        if sum(map(len, self._newcomers)) > _MOST_NEWCOMERS or len(self._newcomers) > _MOST_PIECES**2:
            self._keep(np.sort(np.concatenate(self._newcomers)))
            self._newcomers = []

    def fade(self, change: Callable[[Numbers], Numbers]) -> None:
        """Does to the cuts what time has done to all scores."""
        has_cut = self._cuts > NO_SCORE
        self._cuts[has_cut] = change(self._cuts[has_cut])

    def mend(self) -> None:
        """After many rows have sunk, one pass over all rows serves every place that needs it."""
        self.of(np.flatnonzero(self._cuts > NO_SCORE))

    def of(self, places: Numbers) -> Numbers:
        """Their rows, by place."""
        members = self._withdraw(places)
        scores = self._score(members & _ROW)
        cuts = self._cuts_now()
        is_clear = self._may_fill(members) & (just_below(scores) > cuts.take(members >> 32))
        clear = np.bincount(members[is_clear] >> 32, minlength=len(cuts))
        self._keep(members := self._pruned(members, scores))
        if len(short := places[(cuts.take(places) > NO_SCORE) & (clear.take(places) < self._length)]):
            self._choose_anew(short)
            self._keep(members := self._withdraw(places))
        return members & _ROW

    def _cuts_now(self) -> Numbers:
        if missing := self._rows.place_count() - len(self._cuts):
            self._cuts = np.append(self._cuts, np.full(missing, NO_SCORE))
        return self._cuts

    def _withdraw(self, places: Numbers) -> Numbers:
        newcomers = np.concatenate([_NOBODY, *self._newcomers])
        is_theirs = marked(places, self._rows.place_count()).take(newcomers >> 32)
        self._newcomers = [newcomers[~is_theirs]]
        held = (piece for place in places.tolist() for piece in self._members.pop(place, ()))
        return distinct([newcomers[is_theirs], *held])

    def _keep(self, members: Numbers) -> None:
        starts = run_starts(members >> 32)
        edges = [*starts.tolist(), len(members)]
        for place, start, end in zip((members.take(starts) >> 32).tolist(), edges, edges[1:], strict=False):
            (pieces := self._members[place]).append(members[start:end].copy())
            if len(pieces) > _MOST_PIECES:
                pieces[:] = [distinct(pieces)]

    def _may_fill(self, members: Numbers) -> Numbers:
        return np.ones(len(members), bool) if self._counts_hidden else self._rows.is_shown(members & _ROW)

    def _pruned(self, members: Numbers, scores: Numbers) -> Numbers:
        """Raises the cut of each crowded place, to leave half as many again as its board needs."""
        places, cuts, spare = members >> 32, self._cuts_now(), self._length + self._length // 2 + 1
        if self._length:
            filling = np.flatnonzero(self._may_fill(members) & (scores > cuts.take(places)))
            starts, own = run_starts(places.take(filling)), scores.take(filling)
            ends = np.append(starts[1:], len(filling))
            for crowded in np.flatnonzero(ends[: len(starts)] - starts > spare):
                last = float(np.partition(own[starts[crowded] : ends[crowded]], -spare)[-spare])
                place = places[filling[starts[crowded]]]
                cuts[place] = max(cuts[place], just_below(just_below(just_below(last))))
        return np.asarray(members[scores > cuts.take(places)])

    def _choose_anew(self, places: Numbers) -> None:
        self._withdraw(places)
        cuts, is_wanted = self._cuts_now(), marked(places, self._rows.place_count())
        cuts[places] = NO_SCORE
        found, unsorted = [_NOBODY], 0
        for rows in chunks(len(self._rows)):
            own = self._rows.place_of(rows)
            rows, own = rows[is_wanted.take(own)], own[is_wanted.take(own)]
            found.append((own << 32 | rows)[self._score(rows) > cuts.take(own)])
            if (unsorted := unsorted + len(found[-1])) > max(_MOST_UNSORTED, len(found[0])):
                found, unsorted = [self._sifted(found)], 0
        self._keep(self._sifted(found))

    def _sifted(self, parts: list[Numbers]) -> Numbers:
        members = np.sort(np.concatenate(parts))
        return self._pruned(members, self._score(members & _ROW))
