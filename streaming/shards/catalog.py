"""Holds a shard's part of the catalog, in which tasks look up the items of new events."""

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.streaming.state.arrays import ABSENT, Names


class Catalog:
    def __init__(self) -> None:
        self._items = Names(pa.large_string())
        self._parts = list[pa.Array]()

    def add(self, items: pa.Array, attributes: pa.Array) -> None:
        self._items.numbers(items)
        self._parts.append(attributes)

    def look_up(self, items: pa.Array) -> pa.Array | None:
        """Returns a struct for each item, null if it is not listed. An empty catalog returns None."""
        if not self._parts:
            return None
        if self._parts[1:]:
            self._parts = [pa.concat_arrays(self._parts)]
        encoded = pc.dictionary_encode(items)
        numbers = self._items.find(encoded.dictionary).take(encoded.indices.to_numpy())
        return self._parts[0].take(pa.array(numbers, mask=numbers == ABSENT))
