"""Holds the steps on Arrow arrays that its library lacks, or is slow at."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

NO_TEXT = pa.scalar(None, pa.string())

_RARE = 200

Step: TypeAlias = Callable[[pa.Array], pa.Array]
QuickWay: TypeAlias = tuple[Step, Step]
"""Pairs a test for one spelling with a step that reads a whole array of texts in that spelling."""


def offsets_of(texts: pa.Array) -> NDArray[np.int32]:
    """Returns where each value starts in `bytes_of`, and where the last one ends."""
    if not len(texts):
        return np.zeros(1, np.int32)
    offsets: NDArray[np.int32] = np.frombuffer(texts.buffers()[1], np.int32, len(texts) + 1, 4 * texts.offset)
    return offsets - offsets[:1]


def bytes_of(texts: pa.Array) -> NDArray[np.uint8]:
    """Returns all values end to end, without a copy. A null may have left bytes among them."""
    _, offsets, data = texts.buffers()
    if not len(texts) or data is None:
        return np.zeros(0, np.uint8)
    ends = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    return np.frombuffer(data, np.uint8)[ends[0] : ends[-1]]


def gathered(batches: Iterable[pa.RecordBatch], rows: int, size: float = math.inf) -> Iterator[pa.Table]:
    """Joins small batches into tables of at least that many rows, or bytes. The last may have fewer."""
    waiting: list[pa.RecordBatch] = []
    waiting_bytes = 0
    for batch in batches:
        waiting.append(batch)
        waiting_bytes += batch.get_total_buffer_size()
        if sum(map(len, waiting)) >= rows or waiting_bytes >= size:
            yield pa.Table.from_batches(waiting)
            waiting = []
            waiting_bytes = 0
    if any(map(len, waiting)):
        yield pa.Table.from_batches(waiting)


def with_columns(batch: pa.RecordBatch, columns: Mapping[str, pa.Array]) -> pa.RecordBatch:
    """Returns the batch with these columns in place of those that have their names."""
    return pa.record_batch([columns.get(name, batch[name]) for name in batch.column_names], batch.schema)


def has_values(array: pa.Array) -> bool:
    return bool(array.null_count < len(array))


def may_be_longer(texts: pa.Array, characters: int) -> bool:
    """Counts bytes, which is quicker than counting characters."""
    return texts.nbytes > characters and (pc.max(pc.binary_length(texts)).as_py() or 0) > characters


def spliced(array: pa.Array, is_replaced: pa.Array, replacements: pa.Array) -> pa.Array:
    """Does the work of Arrow's `replace_with_mask`, which takes several times as long on text."""
    rows = np.flatnonzero(is_replaced)
    if len(rows) * _RARE < len(array):  # The runs between them are copied whole.
        pieces = []
        start = 0
        for number, row in enumerate(rows.tolist()):
            pieces += [array.slice(start, row - start), replacements.slice(number, 1)]
            start = row + 1
        return pa.concat_arrays([*pieces, array.slice(start)])
    indices = np.arange(len(array))
    indices[rows] = len(array) + np.arange(len(rows))
    return pa.concat_arrays([array, replacements]).take(indices)


def matching(pattern: str) -> Step:
    options = pc.MatchSubstringOptions(f"^(?:{pattern})$")
    return lambda texts: pc.match_substring_regex(texts, options=options)


def one_by_one(read: Callable[[str], object], kind: pa.DataType) -> Step:
    """Returns a step that calls `read` once for each distinct text."""

    def read_all(texts: pa.Array) -> pa.Array:
        coded = texts.dictionary_encode()
        return pa.array(map(read, coded.dictionary.to_pylist()), kind).take(coded.indices)

    return read_all


def by_spelling(texts: pa.Array, spellings: Sequence[QuickWay], otherwise: Step) -> pa.Array:
    """Reads each text by the first spelling that it has. Nulls stay null."""
    if not spellings:
        return otherwise(texts)
    (find, read), *others = spellings
    fits = find(texts)
    if not fits.false_count:
        return read(texts)
    if not fits.true_count:
        return by_spelling(texts, others, otherwise)
    is_other = pc.invert(fits).fill_null(False)
    rest = by_spelling(texts.filter(is_other), others, otherwise)
    return spliced(read(pc.if_else(fits, texts, NO_TEXT)), is_other, rest)
