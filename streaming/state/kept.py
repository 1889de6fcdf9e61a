"""Defines the protocols between a store and what it keeps from one publication of a window to the next.

That is a `Ranking` or a `Shortlist`. With it, a publication costs the changed rows and not all rows.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import pyarrow as pa

from hitparade.config.windows import Window
from hitparade.ranking.totals import Numbers, Totals


class Scored(NamedTuple):
    """Holds some rows of a store with all that it takes to score them."""

    rows: Numbers
    totals: Totals
    segments: Numbers
    """Holds, for each row, an index into the segments that were asked for."""
    markets: Mapping[str, Numbers]


class Sums(Protocol):
    """This is what a ranking or a shortlist needs of its store."""

    def __len__(self) -> int: ...
    def segment_count(self) -> int: ...
    def segment_of(self, rows: Numbers) -> Numbers: ...
    def rows_in(self, numbers: Numbers) -> Iterator[Numbers]: ...
    def without(self, rows: Numbers, others: Numbers) -> Numbers: ...
    def is_shown(self, rows: Numbers) -> Numbers: ...
    def labels(self, rows: Numbers) -> pa.Array: ...
    def sums(self, rows: Numbers, window: Window) -> list[Numbers]: ...
    def contenders(self, numbers: Numbers, window: Window) -> Numbers: ...
    def scored(self, rows: Numbers, numbers: Numbers, window: Window) -> Scored: ...


class Kept(Protocol):
    """This is kept for one window. Its store drops it if scores change, except row by row or by fading."""

    def note_change(self, rows: Numbers, segments: Numbers) -> bool:
        """Notes the rows that have changed. Returns False if it is no longer worth keeping."""
