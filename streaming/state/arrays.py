"""Provides growing columns, and hash tables that are searched for a whole array of keys at once."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike

from hitparade.ranking.totals import HIGHEST, Numbers, run_starts

ABSENT = -1
LOW_HALF = 2**32 - 1
"""This mask takes the second number out of a pair that is packed as `first << 32 | second`."""

_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_FULLEST = 0.6
_CHUNK = 500_000


def chunks(size: int) -> Iterator[Numbers]:
    """Yields all row numbers, a few at a time. A pass over all at once would need far more memory."""
    return (np.arange(first, min(first + _CHUNK, size)) for first in range(0, size, _CHUNK))


def distinct(pieces: Sequence[Numbers]) -> Numbers:
    """Returns the different numbers among the pieces, in order."""
    numbers = np.sort(np.concatenate(pieces))
    return numbers.take(run_starts(numbers))


def marked(numbers: Numbers, size: int) -> Numbers:
    """Says for each number below `size` whether it is among these."""
    is_among = np.zeros(size, bool)
    is_among[numbers] = True
    return is_among


def grown(array: Numbers, size: int) -> Numbers:
    """Returns the array with room for that many. The zeros at its end take memory only once written."""
    if size <= len(array):
        return array
    longer = np.zeros(max(size, 2 * len(array)), array.dtype)
    longer[: len(array)] = array
    return longer


class GrowingColumns:
    """Holds named arrays of one length. One that was never written is all zeros, and takes no memory."""

    def __init__(self) -> None:
        self.size = 0
        self._arrays: dict[str, Numbers] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._arrays))

    def __getitem__(self, name: str) -> Numbers:
        return self._arrays[name][: self.size]

    def grow(self, size: int) -> None:
        self.size = size
        for name in self:
            self._arrays[name] = grown(self._arrays[name], size)

    def writable(self, name: str, kind: DTypeLike) -> Numbers:
        if name not in self._arrays:
            self._arrays[name] = np.zeros(self.size, kind)
        return self[name]

    def take(self, name: str, rows: Numbers) -> Numbers:
        values = self._arrays[name].take(rows) if name in self._arrays else np.zeros(len(rows), np.int64)
        return values.astype(np.int64) if values.dtype == np.int32 else values

    def add(self, name: str, rows: Numbers, values: Numbers) -> None:
        """Merges values into rows, none of which may come twice. Sums take 32 bits until one needs more."""
        if name.startswith(HIGHEST):
            column = self.writable(name, values.dtype)
            column[rows] = np.maximum(column.take(rows), values)
            return
        column = self.writable(name, np.int32 if values.dtype == np.int64 else values.dtype)
        sums = column.take(rows) + values
        if column.dtype == np.int32 and np.abs(sums).max(initial=0) > np.iinfo(np.int32).max:
            self._arrays[name] = column = column.astype(np.int64)
        column[rows] = sums

    def pop(self, name: str) -> Numbers | None:
        return self._arrays.pop(name)[: self.size] if name in self._arrays else None

    def keep(self, rows: Numbers) -> None:
        self.size = len(rows)
        for name in self:
            self._arrays[name] = self._arrays[name].take(rows)


class KeyIndex:
    """Gives 64-bit keys the numbers from zero up, in the order in which they were added.

    It is a hash table with open addressing. Each round of a search probes one slot for every key that is
    still sought, so Python loops over the rounds and not over the keys.
    """

    def __init__(self) -> None:
        self.size = 0
        self._keys = np.zeros(1, np.int64)
        # A slot holds a key's number plus one, so that zero means free.
        self._slots = np.zeros(16, np.int32)

    @property
    def keys(self) -> Numbers:
        return self._keys[: self.size]

    def find(self, keys: Numbers, are_same: Callable[[Numbers, Numbers], Numbers] | None = None) -> Numbers:
        """Returns the number of each key, or `ABSENT`.

        Where keys are only hashes, `are_same` decides. It takes indexes into `keys`, and the numbers found.
        """
        found = np.full(len(keys), ABSENT)
        sought = np.arange(len(keys))
        slots = self._first_slots(keys)
        tries = 0
        while len(sought):
            numbers = self._slots.take(slots) - 1
            is_taken = numbers != ABSENT
            hits = np.flatnonzero(is_taken & (self._keys.take(numbers) == keys))
            if are_same:
                hits = hits[are_same(sought.take(hits), numbers.take(hits))]
            found[sought.take(hits)] = numbers.take(hits)
            is_taken[hits] = False
            rest = np.flatnonzero(is_taken)
            tries += 1
            sought = sought.take(rest)
            keys = keys.take(rest)
            slots = self._next(slots.take(rest), tries)
        return found

    def add(self, keys: Numbers) -> Numbers:
        """Adds keys that it lacks, and returns their numbers."""
        numbers = np.arange(self.size, self.size + len(keys))
        self._keys = grown(self._keys, self.size + len(keys))
        self._keys[numbers] = keys
        self.size += len(keys)
        if self.size <= len(self._slots) * _FULLEST:
            self._place(numbers)
            return numbers
        self._slots = np.zeros(2 ** int(self.size / _FULLEST).bit_length(), np.int32)
        for some in chunks(self.size):
            self._place(some)
        return numbers

    def _place(self, numbers: Numbers) -> None:
        """Gives each number a free slot. Of several that write to one slot, all but the last try again."""
        slots = self._first_slots(self._keys.take(numbers))
        marks = (numbers + 1).astype(np.int32)
        tries = 0
        while len(marks):
            free = np.flatnonzero(self._slots.take(slots) == 0)
            self._slots[slots.take(free)] = marks.take(free)
            rest = np.flatnonzero(self._slots.take(slots) != marks)
            tries += 1
            slots = self._next(slots.take(rest), tries)
            marks = marks.take(rest)

    def _first_slots(self, keys: Numbers) -> Numbers:
        mixed = keys.view(np.uint64) * _SCRAMBLE
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _SCRAMBLE
        return np.asarray((mixed >> np.uint64(65 - len(self._slots).bit_length())).view(np.int64))

    def _next(self, slots: Numbers, tries: int) -> Numbers:
        """Returns the slots to try next. Growing strides reach every slot, and keep searches short."""
        return np.asarray((slots + tries) & (len(self._slots) - 1))


class Names:
    """Gives texts or bytes the numbers from zero up. A hash only finds a name: its content decides."""

    def __init__(self, kind: pa.DataType) -> None:
        self._kind = kind
        self._index = KeyIndex()
        self._content = np.zeros(1, np.uint8)
        self._offsets = np.zeros(1, np.int64)

    def __len__(self) -> int:
        return self._index.size

    @property
    def values(self) -> pa.Array:
        buffers = [None, pa.py_buffer(self._offsets), pa.py_buffer(self._content)]
        return pa.Array.from_buffers(self._kind, len(self), buffers)

    def find(self, names: pa.Array) -> Numbers:
        return self._find(names.cast(self._kind), hashes_of(names))

    def numbers(self, names: pa.Array) -> Numbers:
        """Returns the number of each name, and adds those that it lacks. No name may come twice."""
        hashes = hashes_of(names)
        names = names.cast(self._kind)
        numbers = self._find(names, hashes)
        if len(new := np.flatnonzero(numbers == ABSENT)):
            self._append(names.take(new))
            numbers[new] = self._index.add(hashes.take(new))
        return numbers

    def _find(self, names: pa.Array, hashes: Numbers) -> Numbers:
        stored = self.values

        def are_same(rows: Numbers, numbers: Numbers) -> Numbers:
            return np.asarray(pc.equal(names.take(rows), stored.take(numbers)))

        return self._index.find(hashes, are_same)

    def _append(self, names: pa.Array) -> None:
        count = len(self)
        used = int(self._offsets[len(self)])
        ends = np.frombuffer(names.buffers()[1], np.int64)[1 : len(names) + 1] + used
        self._offsets = grown(self._offsets, count + len(names) + 1)
        self._offsets[count + 1 : count + len(names) + 1] = ends
        self._content = grown(self._content, int(ends[-1]))
        self._content[used : ends[-1]] = np.frombuffer(names.buffers()[2], np.uint8)[: ends[-1] - used]


def hashes_of(names: pa.Array) -> Numbers:
    """Returns Python's own hashes. Their key differs in each process, so no sender can choose collisions."""
    return np.fromiter(map(hash, names.to_numpy(zero_copy_only=False)), np.int64, len(names))
