"""Makes the members of a leaderboard's sorted sets, and finds the part of each, in bulk."""

import zlib
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.schemas.entries import BEFORE_FIELDS, UNLISTED
from hitparade.serving.leaderboards.layout import LeaderboardKeys

Numbers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]

_MOST_SORTED_BYTES = 64
_FEW_TIES = 2


class Parts:
    """Numbers the parts of some leaderboards in one sequence. A row's owner is its leaderboard's index."""

    def __init__(self, leaderboards: Sequence[LeaderboardKeys]) -> None:
        self.item_keys = [board.items(part) for board in leaderboards for part in board.parts]
        self.order_keys = [board.order(part) for board in leaderboards for part in board.parts]
        self._cuts = {owner: board.cuts for owner, board in enumerate(leaderboards) if board.cuts}
        self._counts = np.array([len(board.parts) for board in leaderboards], np.int64)
        self._first = np.cumsum(self._counts) - self._counts

    def of_items(self, owners: Numbers, items: pa.Array) -> Numbers:
        if not self._cuts:
            return self._first[owners]
        hashes = np.fromiter(map(zlib.crc32, items.to_pylist()), np.int64, len(items))
        return self._first[owners] + hashes % self._counts[owners]

    def of_members(self, owners: Numbers, members: pa.Array) -> Numbers:
        """Returns the number of each member's part. `owners` must be sorted."""
        numbers = self._first[owners]
        for owner, cuts in self._cuts.items():
            start, end = np.searchsorted(owners, [owner, owner + 1]).tolist()
            for cut in cuts if end > start else ():
                numbers[start:end] += flags(pc.greater_equal(members[start:end], cut.encode()))
        return numbers


def members_of(entries: pa.Array, items: pa.Array) -> pa.Array:
    """Joins binary entries and items into binary members. A null entry leaves only the item."""
    if pc.match_substring(entries, BEFORE_FIELDS).true_count:
        entries = pc.list_element(pc.split_pattern(entries, BEFORE_FIELDS, max_splits=1), 0)
    return pc.binary_join_element_wise(entries, items, b" ", null_handling="replace")


def are_listed(entries: pa.Array) -> Flags:
    return ~flags(pc.starts_with(entries, UNLISTED).fill_null(True))


def rough_order(members: pa.Array) -> Numbers:
    """Returns the indices that nearly sort the members, far faster than Arrow sorts them.

    It compares eight bytes as one number.
    Redis changes a large sorted set three times as fast in this order, since the path to a member is then
    mostly the path to the last one, which is still in the CPU's cache. Nothing else depends on it.
    """
    width = min(-(-pc.max(pc.binary_length(members)).as_py() // 8) * 8, _MOST_SORTED_BYTES)
    padded = pc.ascii_rpad(pc.binary_slice(members, 0, width).view(pa.string()), width, "\0")
    words = np.frombuffer(padded.buffers()[2], ">u8", len(members) * width // 8).reshape(len(members), -1)
    keys = np.zeros(len(members), np.int64)
    span = 1
    for word in words.T:
        distinct, ranks = np.unique(word.astype(np.uint64), return_inverse=True)
        if (span := span * len(distinct)) >= 2**63:
            break
        keys = keys * len(distinct) + ranks
        if len(distinct) * _FEW_TIES > len(members):
            break
    return np.argsort(keys)


def flags(column: pa.Array) -> Flags:
    return np.asarray(column.to_numpy(zero_copy_only=False))
