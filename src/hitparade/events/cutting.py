"""Cuts the fields out of the messages that have a common shape, with no Python object for any of them."""

import json
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.config.model import Deployment
from hitparade.events.arrays import by_spelling, bytes_of, offsets_of, one_by_one
from hitparade.events.shapes import Shape, shape_of

FEWEST_OF_A_SHAPE = 250
"""With fewer messages than this, decoding them takes less time than compiling their pattern."""

_MOST_MISSES = 4
_LONGEST = 4000  # So few bytes cannot hold an integer that Python refuses to read.
_QUOTE, _COLON, _BACKSLASH, _START_OF_NULL = b'":\\n'

_Rows = NDArray[np.signedinteger[Any]]


def cut_fields(messages: pa.Array, deployment: Deployment) -> tuple[dict[str, pa.Array], NDArray[np.bool_]]:
    """Returns the text of each field, and which messages were cut. The others' texts are null."""
    cutter = _Cutter(messages)
    is_cut = np.zeros(len(messages), bool)
    is_open = (cutter.key_counts > 0) & (np.diff(cutter.offsets) <= _LONGEST)
    misses = 0
    while misses < _MOST_MISSES:
        sizes = np.bincount(cutter.key_counts[is_open], minlength=1)
        if sizes.max() < FEWEST_OF_A_SHAPE:
            break
        rows = np.flatnonzero(is_open & (cutter.key_counts == sizes.argmax()))
        sample = rows[len(rows) * (misses + 1) // (_MOST_MISSES + 1)]
        shape = shape_of(messages[sample].as_py(), deployment)
        taken = cutter.cut(rows, shape) if shape else rows[:0]
        is_cut[taken] = True
        is_open[taken] = False
        is_open[sample] = False
        misses += len(taken) < max(FEWEST_OF_A_SHAPE, len(rows) // 20)
    return {name: cutter.texts(name) for name in deployment.sources}, is_cut


class _Cutter:
    def __init__(self, messages: pa.Array) -> None:
        self._messages = messages.view(pa.binary())
        self._bytes = bytes_of(messages)
        self.offsets = offsets_of(messages)
        colons = np.flatnonzero(self._bytes == _COLON)
        self._colons = colons[self._bytes[colons - 1] == _QUOTE]
        self._first_colons = np.searchsorted(self._colons, self.offsets)
        self.key_counts = np.diff(self._first_colons)
        """A string with `":` in it raises the count, so its message is not tried with its shape."""
        self._spans: dict[str, tuple[NDArray[np.int32], NDArray[np.bool_]]] = {}
        """Holds for each field its start and end in each message, and which messages have it."""

    def cut(self, rows: _Rows, shape: Shape) -> _Rows:
        """Notes where the fields are in those of the rows that have the shape, and returns those."""
        if len(rows) > 0.8 * len(self._messages):  # A look at the others costs less than a copy of these.
            has_shape = np.asarray(pc.match_substring_regex(self._messages, shape.pattern))[rows]
        else:
            has_shape = np.asarray(pc.match_substring_regex(self._messages.take(rows), shape.pattern))
        rows = np.compress(has_shape, rows)
        first = self._first_colons[rows]
        for name, slots in shape.slots.items():
            for key, after, before in reversed(slots):  # The best comes last, and overwrites.
                starts = self._colons[first + key] + after
                ends = self.offsets[rows + 1] if key + 1 == shape.keys else self._colons[first + (key + 1)]
                self._note(name, rows, starts, ends - before)
        return rows

    def _note(self, name: str, rows: _Rows, starts: _Rows, ends: _Rows) -> None:
        initials = self._bytes[starts]
        if not (is_given := initials != _START_OF_NULL).all():
            rows = rows[is_given]
            starts = starts[is_given]
            ends = ends[is_given]
            initials = initials[is_given]
        if name not in self._spans:
            self._spans[name] = np.repeat(self.offsets[:-1], 2), np.zeros(len(self._messages), bool)
        spans, is_found = self._spans[name]
        is_quoted = initials == _QUOTE
        spans[::2][rows] = starts + is_quoted
        spans[1::2][rows] = ends - is_quoted
        is_found[rows] = True

    def texts(self, name: str) -> pa.Array:
        if name not in self._spans:
            return pa.nulls(len(self._messages), pa.string())
        spans, is_found = self._spans[name]
        # As offsets, the spans make an array in which the values alternate with the text between them.
        pieces = pa.StringArray.from_buffers(len(spans) - 1, pa.py_buffer(spans), pa.py_buffer(self._bytes))
        texts = pieces.take(pa.array(np.arange(0, len(spans), 2), mask=None if is_found.all() else ~is_found))
        if not (bytes_of(texts) == _BACKSLASH).any():
            return texts
        return by_spelling(
            texts, [(lambda each: pc.match_substring(each, "\\"), _unescaped)], lambda same: same
        )


_unescaped = one_by_one(lambda text: json.loads(f'"{text}"'), pa.string())
