"""Finds the text of each field in JSON messages.

Those of a common shape are cut apart in place, and the others are decoded. Both ways give the same texts.
"""

import base64

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment
from hitparade.events.arrays import NO_TEXT, bytes_of, offsets_of, spliced
from hitparade.events.cutting import FEWEST_OF_A_SHAPE, cut_fields
from hitparade.events.decoding import decode
from hitparade.events.json_fields import RECORDS_AT_ONCE, field_texts

EMPTY_MESSAGE = "an empty message"
IN_BASE64 = "(raw is in base64)"
"""A reason ends in this if its message is not text."""


def message_texts(values: pa.Array, deployment: Deployment) -> dict[str, pa.Array]:
    """Returns `_raw`, `_problem` and the text of each field, for an array of bytes."""
    if values.null_count:
        values = spliced(values, values.is_null(), pa.repeat(pa.scalar(b"", values.type), values.null_count))
    raw, problems = _as_text(values)
    texts = _decoded(raw, deployment) if len(raw) < FEWEST_OF_A_SHAPE else _cut_or_decoded(raw, deployment)
    if texts["_problem"].null_count < len(raw):
        empty = pc.if_else(pc.equal(raw, ""), EMPTY_MESSAGE, NO_TEXT)
        texts["_problem"] = pc.coalesce(problems, empty, texts["_problem"])
    return {"_raw": raw} | texts


def _as_text(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Returns the messages as text, and a problem for each that is in base64 because it is not UTF-8."""
    try:
        return values.cast(pa.string()), pa.nulls(len(values), pa.string())
    except pa.ArrowInvalid:
        values = values.cast(pa.binary())
    ends = offsets_of(values)[1:]
    not_ascii = pa.array(np.searchsorted(ends, np.flatnonzero(bytes_of(values) > 127), "right")).unique()
    is_broken = np.zeros(len(values), bool)
    is_broken[np.asarray(not_ascii)] = list(map(_is_broken, values.take(not_ascii).to_pylist()))
    encoded = pa.array(map(base64.b64encode, values.filter(is_broken).to_pylist()), pa.binary())
    raw = spliced(values, is_broken, encoded).view(pa.string())
    return raw, pc.if_else(is_broken, f"not UTF-8 {IN_BASE64}", NO_TEXT)


def _is_broken(value: bytes) -> bool:
    try:
        value.decode()
    except UnicodeDecodeError:
        return True
    return False


def _cut_or_decoded(messages: pa.Array, deployment: Deployment) -> dict[str, pa.Array]:
    fields, is_cut = cut_fields(messages, deployment)
    texts = {"_problem": pa.nulls(len(messages), pa.string())} | fields
    if is_cut.all():
        return texts
    is_left = pa.array(~is_cut)
    for name, column in _decoded(messages.filter(is_left), deployment).items():
        if column.null_count < len(column):
            texts[name] = spliced(texts[name], is_left, column)
    return texts


def _decoded(messages: pa.Array, deployment: Deployment) -> dict[str, pa.Array]:
    if len(messages) <= RECORDS_AT_ONCE:
        return field_texts([decode(text.lstrip("\ufeff")) for text in messages.to_pylist()], deployment)[0]
    starts = range(0, len(messages), RECORDS_AT_ONCE)
    parts = [_decoded(messages.slice(start, RECORDS_AT_ONCE), deployment) for start in starts]
    return {name: pa.concat_arrays([part[name] for part in parts]) for name in parts[0]}
