"""Tells from their rows whether a file is a later version of another, or has nothing to do with it.

Rows are paired one to one, so of three equal rows in a file whose last version had two, one is new.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hitparade.core.clock import MINUTE, Instant

Choice: TypeAlias = Literal["skip", "keep"] | None
"""This says what to do with rows that may be old. None refuses them."""

HOW_TO_CHOOSE = "If they are the same events, add `--overlap skip`. If they are others, add `--overlap keep`."

_NO_TIME = np.iinfo(np.int64).min
_ODD = (np.int64(0x5851F42D4C957F2D), np.int64(0x2545F4914F6CDD1D))
"""These large odd numbers spread a time and a count over all bits of a key."""

_FEWEST_TO_TELL = 3
"""Fewer equal rows than this are as likely chance."""


@dataclass
class FileRows:
    """Holds the fingerprints of a file, or of all its versions. `table` has the columns of `file_rows`."""

    table: pa.Table
    _keys: dict[tuple[str, int], NDArray[np.int64]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def times(self) -> NDArray[np.int64]:
        return np.asarray(self.table["instant"].fill_null(_NO_TIME))

    @cached_property
    def is_dated(self) -> NDArray[np.bool_]:
        return np.not_equal(self.times, _NO_TIME)

    @cached_property
    def span(self) -> tuple[Instant, Instant]:
        """Returns the first and the last time. With no time, the span ends before it starts."""
        times = self.times[self.is_dated]
        return (int(times.min()), int(times.max())) if len(times) else (1, 0)

    @cached_property
    def lacks_seconds(self) -> bool:
        return not (self.times[self.is_dated] % MINUTE).any()

    @cached_property
    def fields(self) -> set[int]:
        return set(self.table["fields_hash"].unique().to_pylist())

    def within(self, first: Instant, last: Instant) -> NDArray[np.bool_]:
        return (self.times >= first) & (self.times <= last)

    def keys(self, column: str, precision: int) -> NDArray[np.int64]:
        """Returns a key for each row. Equal rows are numbered, so no two keys are equal."""
        if (column, precision) not in self._keys:
            plain = np.asarray(self.table[column]) + self.times // precision * _ODD[0]
            order = np.argsort(plain, kind="stable")
            numbers = np.empty_like(plain)
            numbers[order] = np.arange(len(plain)) - np.searchsorted(plain[order], plain[order])
            self._keys[column, precision] = plain + numbers * _ODD[1]
        return self._keys[column, precision]


class Overlap(NamedTuple):
    verdict: Literal["same events", "other events", "unclear"]
    new: NDArray[np.intp]
    """These are the positions of the equal rows in the new file."""
    old: NDArray[np.intp]
    """These are the positions of their partners in the old file."""


def compare(new: FileRows, whole: FileRows, old: FileRows, *, is_same_path: bool) -> Overlap:
    """Compares a file with `old`. Of its rows `whole`, `new` are those that no other file accounts for."""
    column = "row_hash" if old.fields == whole.fields else "item_hash"
    # A spreadsheet drops the seconds when it saves a file.
    precision = MINUTE if whole.lacks_seconds or old.lacks_seconds else 1
    _, in_new, in_old = np.intersect1d(
        new.keys(column, precision), old.keys(column, precision), assume_unique=True, return_indices=True
    )
    if is_same_path:
        is_version = True
        is_unclear = _is_changed(new, whole, old, in_new, in_old)
    else:
        is_version = len(in_old) == len(old) == len(whole) >= _FEWEST_TO_TELL
        is_unclear = not is_version and _is_alike(whole, old, len(in_old))
    if is_unclear:
        return Overlap("unclear", in_new, in_old)
    return Overlap("same events" if is_version else "other events", in_new, in_old)


def _is_changed(
    new: FileRows, whole: FileRows, old: FileRows, in_new: NDArray[np.intp], in_old: NDArray[np.intp]
) -> bool:
    """Tells whether a row that looks new may be an old one, edited. An export that rolls on has none."""
    added = np.delete(new.is_dated, in_new)
    lost = np.delete(old.is_dated, in_old)
    if not (added.any() and lost.any()):
        return False
    first, last = whole.span
    old_first, old_last = old.span
    if not len(in_old):
        return max(first, old_first) < min(last, old_last) or whole.span == old.span
    has_lost_rows = np.delete(old.within(first, last), in_old).any()
    return bool(has_lost_rows or np.delete(new.within(first, old_last - 1), in_new).any())


def _is_alike(whole: FileRows, old: FileRows, shared: int) -> bool:
    """Tells whether they share too much for two shops: nearly all of a file, or of the time both cover."""
    if shared >= 0.9 * min(len(whole), len(old)):
        return True
    in_both = max(old.within(*whole.span).sum(), whole.within(*old.span).sum())
    return bool(shared >= max(_FEWEST_TO_TELL, 0.75 * in_both))
