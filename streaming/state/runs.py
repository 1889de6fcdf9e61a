"""Keeps a number for each of many fingerprints, at 22 bytes each, in sorted runs that merge as they pile up.

A fingerprint stands in for an event id, or for a group of a limit. It is a hash of 64 bits and a check of 32.
Among 50 million, a new one equals another by chance once in 10^21 times.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hitparade.ranking.totals import Numbers

_LONGEST_RUN = 4_000_000  # A merge of this many holds up a tick for a fifth of a second.


class Fingerprints(NamedTuple):
    hashes: Numbers
    checks: Numbers

    def take(self, rows: Numbers) -> "Fingerprints":
        return Fingerprints(self.hashes.take(rows), self.checks.take(rows))

    def starts(self) -> Numbers:
        """Returns the index at which each different fingerprint begins. They must be in order."""
        is_first = np.ones(len(self.hashes), bool)
        is_first[1:] = (self.hashes[1:] != self.hashes[:-1]) | (self.checks[1:] != self.checks[:-1])
        return np.flatnonzero(is_first)

    def grouped(self, *order: Numbers) -> tuple[Numbers, Numbers]:
        """Returns the rows by hash, with equal fingerprints in that `order`, and where each group starts."""
        rows = np.argsort(self.hashes)
        hashes = self.hashes.take(rows)
        is_repeated = np.zeros(len(rows), bool)
        is_repeated[1:] = hashes[1:] == hashes[:-1]
        is_repeated[:-1] |= is_repeated[1:].copy()
        repeated = rows[is_repeated]
        keys = (key.take(repeated) for key in (*order[::-1], self.checks, self.hashes))
        rows[is_repeated] = repeated.take(np.lexsort(tuple(keys)))
        return rows, self.take(rows).starts()


class _SortedRun:
    """Holds fingerprints in order. A bit for each start of a hash spares most absent ones the search."""

    def __init__(self, prints: Fingerprints, numbers: Numbers) -> None:
        self.prints = prints
        self.numbers = numbers
        self._bits = len(numbers).bit_length() + 3

    def __len__(self) -> int:
        return len(self.numbers)

    def find(self, sought: Fingerprints) -> tuple[Numbers, Numbers]:
        """Returns the rows of `sought` that it has, and their numbers."""
        hashes, checks = self.prints
        starts = self._starts(sought)
        rows = np.flatnonzero(self._filter.take(starts >> 3) >> (starts & 7).astype(np.uint8) & 1)
        suspects = sought.take(rows)
        nearest = np.minimum(np.searchsorted(hashes, suspects.hashes), len(hashes) - 1)
        is_hit = (hashes.take(nearest) == suspects.hashes) & (checks.take(nearest) == suspects.checks)
        return rows[is_hit], self.numbers.take(nearest[is_hit])

    @cached_property
    def _filter(self) -> Numbers:
        has_start = np.zeros(2**self._bits, bool)
        has_start[self._starts(self.prints)] = True
        return np.packbits(has_start, bitorder="little")

    def _starts(self, prints: Fingerprints) -> Numbers:
        return np.asarray((prints.hashes.view(np.uint64) >> np.uint64(64 - self._bits)).view(np.int64))


class Runs:
    """Maps fingerprints to numbers. `combine` joins the numbers of one, and `nothing` is its identity."""

    def __init__(self, combine: np.ufunc, nothing: int) -> None:
        self._combine = combine
        self._nothing = nothing
        self._runs: list[_SortedRun] = []

    def find(self, sought: Fingerprints) -> Numbers:
        """Returns each fingerprint's number, or `nothing`. It is quickest if they are in order."""
        found = np.full(len(sought.hashes), self._nothing)
        for run in self._runs:
            rows, numbers = run.find(sought)
            found[rows] = self._combine(found.take(rows), numbers)
        return found

    def add(self, prints: Fingerprints, numbers: Numbers) -> None:
        """Adds numbers for these fingerprints, which must be in order."""
        if not len(numbers):
            return
        self._runs.append(self._combined(prints, numbers))
        while self._runs[1:] and len(self._runs[-2]) <= 2 * len(self._runs[-1]) and self._merge_last():
            pass

    def settle(self) -> None:
        """Merges the runs when no more will come, since fewer make a search quicker."""
        while self._runs[1:] and self._merge_last():
            pass

    def _merge_last(self) -> bool:
        older, newer = self._runs[-2:]
        if len(older) + len(newer) > _LONGEST_RUN:
            return False
        both = Fingerprints(*map(np.concatenate, zip(older.prints, newer.prints, strict=True)))
        order = np.argsort(both.hashes, kind="stable")  # This merges what is sorted already.
        numbers = np.concatenate([older.numbers, newer.numbers])
        self._runs[-2:] = [self._combined(both.take(order), numbers.take(order))]
        return True

    def _combined(self, prints: Fingerprints, numbers: Numbers) -> _SortedRun:
        if len(starts := prints.starts()) == len(numbers):
            return _SortedRun(prints, numbers)
        return _SortedRun(prints.take(starts), self._combine.reduceat(numbers, starts))
