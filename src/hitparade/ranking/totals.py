"""Holds terms by key in an executor's memory, as the arrays that scoring and ranking work on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

HASH = "_hash"

HIGHEST = "_highest"
"""A column whose name begins so merges to its highest value, and any other to its sum."""

REACHED = f"{HIGHEST}_time"
"""Under `ties: earliest`, this is when a sum last changed, plus `TIME_OFFSET`, so that zero means never."""
TIME_OFFSET = 2**56

Numbers = NDArray[Any]

_ROWS_TO_BUFFER = 1_000_000


@dataclass(frozen=True)
class Totals:
    """Holds a row for each key. The key is in `labels`, and each term is an array."""

    hashes: NDArray[np.int64]
    """These are hashes of the labels. They only bring equal keys together: the labels decide."""
    labels: pa.Table
    terms: Mapping[str, Numbers]
    """A term that is zero throughout may be absent."""

    @classmethod
    def from_arrow(cls, rows: pa.Table, labels: Sequence[str]) -> "Totals":
        names = (name for name in rows.column_names if name not in (HASH, *labels))
        terms = {name: rows[name].to_numpy() for name in names}
        return cls(rows[HASH].to_numpy(), rows.select(labels), terms)

    def __len__(self) -> int:
        return len(self.hashes)

    def term(self, name: str) -> Numbers:
        return self.terms[name] if name in self.terms else np.zeros(len(self), np.int64)

    def items(self, rows: NDArray[np.intp]) -> pa.Array:
        return as_texts(self.labels["item_id"].take(rows))

    def take(self, rows: NDArray[np.intp]) -> "Totals":
        terms = {name: values.take(rows) for name, values in self.terms.items()}
        return Totals(self.hashes.take(rows), self.labels.take(rows), terms)

    def without_zeros(self) -> "Totals":
        return replace(self, terms={name: values for name, values in self.terms.items() if values.any()})


def merger(column: str) -> np.ufunc:
    return np.maximum if column.startswith(HIGHEST) else np.add


def as_texts(items: pa.ChunkedArray) -> pa.Array:
    """Returns items as texts. The stream keeps them as numbers into a dictionary until they are chosen."""
    column = items.combine_chunks()
    return (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).cast(pa.string())


def add_up(parts: Sequence[Totals], *, in_order: bool = True) -> Totals:
    """Adds the parts up to a row for each key, in hash order. Say whether each is `in_order`, for speed."""
    hashes = np.concatenate([part.hashes for part in parts])
    labels = pa.concat_tables(part.labels for part in parts).combine_chunks()
    order = np.argsort(hashes, kind="stable" if in_order else None)
    sorted_hashes = hashes.take(order)
    repeats = np.flatnonzero(sorted_hashes[1:] == sorted_hashes[:-1]) + 1
    if not labels.take(order.take(repeats)).equals(labels.take(order.take(repeats - 1))):
        order, repeats = _order_by_labels(hashes, labels)
    is_first = np.ones(len(hashes), bool)
    is_first[repeats] = False
    firsts = order[is_first]
    key_of = np.empty(len(hashes), np.intp)
    key_of[order] = np.cumsum(is_first) - 1
    terms: dict[str, Numbers] = {}
    for part, keys in zip(parts, np.split(key_of, np.cumsum([len(part) for part in parts])), strict=False):
        for name, values in part.terms.items():
            if name not in terms:
                terms[name] = np.zeros(len(firsts), values.dtype)
            merger(name).at(terms[name], keys, values)
    return Totals(hashes.take(firsts), labels.take(firsts), terms)


def _order_by_labels(hashes: NDArray[np.int64], labels: pa.Table) -> tuple[Numbers, Numbers]:
    """Sorts by the labels too. This is slow, and is needed only when two keys share a hash."""
    keys = labels.add_column(0, HASH, pa.array(hashes))
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names])
    columns = keys.take(order).columns
    is_repeat = np.logical_and.reduce([pc.equal(column[1:], column[:-1]).to_numpy() for column in columns])
    return order.to_numpy().astype(np.intp), np.flatnonzero(is_repeat) + 1


def fold(batches: Iterable[pa.RecordBatch], labels: Sequence[str]) -> Totals | None:
    """Adds up a partition as it arrives, so that memory follows its keys and not its rows."""
    done: list[Totals] = []
    waiting: list[Totals] = []
    rows = 0
    for batch in batches:
        waiting.append(Totals.from_arrow(pa.table(batch), labels).without_zeros())
        if (rows := rows + len(batch)) >= _ROWS_TO_BUFFER:
            done.append(add_up(waiting, in_order=False))
            waiting = []
            rows = 0
            if sum(map(len, done[1:])) >= len(done[0]):
                done = [add_up(done)]
    if waiting:
        done.append(add_up(waiting, in_order=False))
    return add_up(done) if len(done) > 1 else next(iter(done), None)
