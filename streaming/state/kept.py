"""What boards keep between two publications, so that one costs its changes and not all rows."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, Protocol

import pyarrow as pa

from hitparade.config.windows import Window
from hitparade.ranking.totals import Numbers, Totals


class Scored(NamedTuple):
    rows: Numbers
    totals: Totals
    segments: Numbers
    """For each row, an index into the segments that were asked for."""
    markets: Mapping[str, Numbers]


class Sums(Protocol):
    """What they need of their store."""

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
    """Of one window. Its store drops it if scores change in any other way than row by row, or by fading."""

    def note_change(self, rows: Numbers, segments: Numbers) -> bool:
        """False if it is no longer worth keeping."""
