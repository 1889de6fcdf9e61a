"""Holds terms by key in an executor's memory, as the arrays that scoring and ranking work on."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

HIGHEST = "_highest"
"""A column whose name begins so merges to its highest value, and any other to its sum."""

REACHED = f"{HIGHEST}_time"
"""Under `ties: earliest`, this is when a sum last changed, plus `TIME_OFFSET`, so that zero means never."""
TIME_OFFSET = 2**56

Numbers = NDArray[Any]

_ROWS_TO_BUFFER = 2_000_000
_MOST_KEYS = 2**63


@dataclass(frozen=True)
class Totals:
    """Holds a row for each key. The key is in `labels`, and each term is an array."""

    labels: pa.Table
    terms: Mapping[str, Numbers]
    """A term that is zero throughout may be absent."""

    @classmethod
    def from_arrow(cls, rows: pa.Table, labels: Sequence[str]) -> "Totals":
        """All columns but the `labels` are terms, in which null is zero."""
        numbers = (name for name in rows.column_names if name not in labels)
        terms = ((name, rows[name].fill_null(0).to_numpy()) for name in numbers)
        return cls(rows.select(labels), {name: values for name, values in terms if values.any()})

    def __len__(self) -> int:
        return len(self.labels)

    def term(self, name: str) -> Numbers:
        return self.terms[name] if name in self.terms else np.zeros(len(self), np.int64)

    def items(self, rows: NDArray[np.intp]) -> pa.Array:
        return as_texts(self.labels["item_id"].take(rows))

    def take(self, rows: NDArray[np.intp]) -> "Totals":
        terms = {name: values.take(rows) for name, values in self.terms.items()}
        return Totals(self.labels.take(rows), terms)


def with_reached(rows: pa.Table) -> pa.Table:
    """Puts `REACHED` in the place of a column `ts`."""
    if "ts" not in rows.column_names:
        return rows
    return rows.drop_columns("ts").append_column(REACHED, pc.add(rows["ts"].cast(pa.int64()), TIME_OFFSET))


def merger(column: str) -> np.ufunc:
    return np.maximum if column.startswith(HIGHEST) else np.add


def as_texts(items: pa.ChunkedArray) -> pa.Array:
    """Returns items as texts. The stream keeps them as numbers into a dictionary until they are chosen."""
    column = items.combine_chunks()
    return (column.dictionary_decode() if pa.types.is_dictionary(column.type) else column).cast(pa.string())


def add_up(rows: pa.Table, labels: Sequence[str]) -> pa.Table:
    """Returns a row for each key. Terms that are zero throughout are left out."""
    totals = Totals.from_arrow(rows, labels)
    key_of, keys = _numbered([rows[name] for name in labels])
    row_of_key = np.empty(keys, np.intp)
    row_of_key[key_of] = np.arange(len(rows))
    added = totals.labels.take(row_of_key)
    for name, values in totals.terms.items():
        merged = np.zeros(keys, values.dtype)
        merger(name).at(merged, key_of, values)
        added = added.append_column(name, pa.array(merged))
    return added


def _numbered(columns: Sequence[pa.ChunkedArray]) -> tuple[Numbers, int]:
    """Numbers the different rows from 0, and returns each row's number and how many there are."""
    keys = np.zeros(len(columns[0]), np.int64)
    possible = 1
    for column in columns:
        own, different = _encoded(column.combine_chunks())
        if possible * different >= _MOST_KEYS:
            keys, possible = _encoded(pa.array(keys))
        keys = keys * different + own
        possible *= different
    return _encoded(pa.array(keys))


def _encoded(values: pa.Array) -> tuple[Numbers, int]:
    encoded = pc.dictionary_encode(values, "encode")
    return encoded.indices.to_numpy().astype(np.int64), len(encoded.dictionary)


def fold(tables: Iterable[pa.Table], labels: Sequence[str]) -> Totals | None:
    """Adds up a task's rows as they arrive, so that memory follows its keys and not its rows."""
    parts: list[pa.Table] = []
    waiting = 0

    def added() -> pa.Table:
        return add_up(pa.concat_tables(parts, promote_options="default"), labels)

    for rows in filter(len, tables):
        parts.append(rows)
        if (waiting := waiting + len(rows)) >= max(_ROWS_TO_BUFFER, 2 * len(parts[0])):
            parts = [added()]
            waiting = 0
    return Totals.from_arrow(added(), labels) if parts else None


def run_starts(in_order: Numbers) -> Numbers:
    """Returns the index at which each different value of a sorted array begins."""
    is_first = np.ones(len(in_order), bool)
    is_first[1:] = in_order[1:] != in_order[:-1]
    return np.flatnonzero(is_first)
