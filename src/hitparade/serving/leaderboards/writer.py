"""Writes entries to their leaderboards in Redis. A write can be repeated.

An entry is a field of a hash and, if it is listed, a member of a sorted set. The writer reads the fields to
learn which members must leave, and then changes both. All work on single entries is done in Arrow.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from redis import RedisCluster

from hitparade.serving import scripts
from hitparade.serving.leaderboards.layout import LeaderboardKeys
from hitparade.serving.leaderboards.members import (
    Flags,
    Numbers,
    Parts,
    are_listed,
    flags,
    members_of,
    rough_order,
)
from hitparade.serving.wire import PackedCommand, pack_with, send

ENTRIES_AT_ONCE = 250_000
"""This many entries are sorted together. The more there are, the less each costs Redis."""

_ENTRIES_PER_ROUND_TRIP = 500  # A transaction of this many holds up readers for some milliseconds.
_READS_PER_WRITE = 4  # A round trip that only reads takes this many times the entries.

_Start: TypeAlias = Callable[[str], tuple[str | int, ...]]
"""Makes the first words of a command from its key."""


def write_leaderboard(
    client: Any, leaderboard: LeaderboardKeys, items: pa.Array, entries: pa.Array, *, is_new: bool
) -> int:
    """Makes Redis hold these entries, and returns how many differed. A null entry removes its item.

    No item may come twice. With `is_new`, Redis holds nothing for these items, or else these very entries.
    """
    return write_leaderboards(
        client, [leaderboard], np.zeros(len(items), np.int64), items, entries, is_new=is_new
    )


def write_leaderboards(
    client: Any,
    leaderboards: Sequence[LeaderboardKeys],
    owners: Numbers,
    items: pa.Array,
    entries: pa.Array,
    *,
    is_new: bool,
) -> int:
    """Writes many small leaderboards at once. `owners` has each item's leaderboard, by index."""
    parts = Parts(leaderboards)
    changed = 0
    for start in range(0, len(items), ENTRIES_AT_ONCE):
        rows = slice(start, start + ENTRIES_AT_ONCE)
        changed += _write(client, parts, owners[rows], _binary(items[rows]), _binary(entries[rows]), is_new)
    return changed


def _write(client: Any, parts: Parts, owners: Numbers, items: pa.Array, new: pa.Array, is_new: bool) -> int:
    hashes = parts.of_items(owners, items)
    old = pa.nulls(len(items), pa.binary()) if is_new else _held(client, parts, hashes, items)
    changed = np.flatnonzero(flags(pc.not_equal(old.fill_null(b""), new.fill_null(b""))))
    if not len(changed):
        return 0
    changed = changed[rough_order(_take(members_of(new, items), changed))]
    changed = changed[_grouping(owners[changed])]
    rows = pa.record_batch({"owner": owners, "hash": hashes, "item": items, "old": old, "new": new})
    moves, puts = _edits(rows.take(changed), parts)
    for trip in sorted(puts):
        if isinstance(client, RedisCluster):
            # It has no transaction across keys. With the order first, a retry still finds the old entries.
            send(client, moves[trip])
            send(client, puts[trip])
        else:
            send(client, moves[trip] + puts[trip], is_atomic=True)
    return len(changed)


def _held(client: Any, parts: Parts, hashes: Numbers, items: pa.Array) -> pa.Array:
    by_key = _grouping(hashes)
    trips = defaultdict(list)
    held = list[bytes | None]()
    rows = np.arange(len(items)) // _READS_PER_WRITE
    for trip, read in _commands(rows, hashes[by_key], parts.item_keys, _plain("HMGET"), items.take(by_key)):
        trips[trip].append(read)
    for reads in trips.values():
        held += chain.from_iterable(send(client, reads))
    return pa.array(held, pa.binary()).take(pc.inverse_permutation(by_key))


def _edits(rows: pa.RecordBatch, parts: Parts) -> tuple[dict[int, list[PackedCommand]], ...]:
    """Returns the commands for the sorted sets, and those for the hashes, by round trip.

    An item that comes or goes changes the count in its hash, which takes a script. The rest takes plain
    commands, which cost Redis less.
    """
    owners = rows["owner"].to_numpy()
    hashes = rows["hash"].to_numpy()
    items = rows["item"]
    old = rows["old"]
    new = rows["new"]
    comes = flags(old.is_null())
    goes = flags(new.is_null())
    stays = ~comes & ~goes
    moves = defaultdict(list)
    puts = defaultdict(list)

    def move(where: Flags, entries: pa.Array, start: _Start, *score: bytes) -> None:
        if where.any() and len(chosen := np.flatnonzero(where & are_listed(entries))):
            members = members_of(_take(entries, chosen), _take(items, chosen))
            numbers = parts.of_members(owners[chosen], members)
            for trip, each in _commands(chosen, numbers, parts.order_keys, start, *score, members):
                moves[trip].append(each)

    def put(where: Flags, start: _Start, *columns: pa.Array) -> None:
        if len(chosen := np.flatnonzero(where)):
            own = (_take(column, chosen) for column in columns)
            for trip, each in _commands(chosen, hashes[chosen], parts.item_keys, start, *own):
                puts[trip].append(each)

    move(~comes, old, _plain("ZREM"))
    move(~goes, new, _plain("ZADD"), b"0")
    put(stays, _plain("HSET"), items, new)
    put(comes, _script(scripts.PUT), items, new)
    put(goes, _script(scripts.TAKE_OUT), items)
    return moves, puts


def _commands(
    rows: Numbers, parts: Numbers, names: Sequence[str], start: _Start, *columns: pa.Array | bytes
) -> Iterator[tuple[int, PackedCommand]]:
    """Yields a command for each round trip and key, with the trip's number, which follows from the rows."""
    groups = rows // _ENTRIES_PER_ROUND_TRIP * len(names) + parts
    arguments = _packed(*columns)
    if (groups[1:] < groups[:-1]).any():
        order = _grouping(groups)
        groups = groups[order]
        arguments = arguments.take(order)
    bounds = np.flatnonzero(np.diff(groups, prepend=-1, append=-1))
    _, offsets, data = arguments.buffers()
    spans = pairwise(np.frombuffer(offsets, np.int32)[bounds].tolist())
    data = memoryview(data)
    sizes = np.diff(bounds).tolist()
    for group, size, (first, end) in zip(groups[bounds[:-1]].tolist(), sizes, spans, strict=True):
        trip, part = divmod(group, len(names))
        yield trip, pack_with(names[part], start(names[part]), size * len(columns), data[first:end])


def _packed(*columns: pa.Array | bytes) -> pa.Array:
    """Spells each row as the protocol does, with an argument for each column. The arrays are binary."""
    pieces = []
    for column in columns:
        if isinstance(column, bytes):
            pieces.append(b"$%d\r\n%b" % (len(column), column))
            continue
        lengths = pc.binary_length(column)
        headers = pa.array([b"$%d" % length for length in range((pc.max(lengths).as_py() or 0) + 1)])
        pieces += [headers.take(lengths), column]
    return pc.binary_join_element_wise(*pieces, b"", b"\r\n")


def _grouping(numbers: Numbers) -> Numbers:
    """Returns the indices of a stable sort. NumPy has a radix sort for small types."""
    return np.argsort(numbers.astype(np.min_scalar_type(numbers.max())), kind="stable")


def _plain(name: str) -> _Start:
    return lambda key: (name, key)


def _script(text: str) -> _Start:
    return lambda key: ("EVAL", text, 1, key)


def _take(column: pa.Array, rows: Numbers) -> pa.Array:
    """Takes the rows, which must be distinct and in order."""
    return column if len(rows) == len(column) else column.take(rows)


def _binary(texts: pa.Array | pa.ChunkedArray) -> pa.Array:
    binary = texts.cast(pa.binary())
    return binary.combine_chunks() if isinstance(binary, pa.ChunkedArray) else binary
