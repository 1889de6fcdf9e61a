"""Finds the text of each field in JSON messages.

Those of a common shape are cut apart in place, and the others are decoded. Both ways give the same texts,
except that a set's list keeps its own spelling where it is cut.
"""

import base64
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment
from hitparade.events.arrays import NO_TEXT, bytes_of, has_values, offsets_of, spliced
from hitparade.events.cutting import FEWEST_OF_A_SHAPE, cut_fields
from hitparade.events.decoding import decode
from hitparade.events.joining import joined
from hitparade.events.json_fields import RECORDS_AT_ONCE, Problem, field_texts
from hitparade.events.passing import TOMBSTONE
from hitparade.events.records import Record, record_texts

EMPTY_MESSAGE = "an empty message"
IN_BASE64 = "(raw is in base64)"
"""A reason ends in this if its message is not text."""
FRAME = 5
"""Confluent's serialisers put this many bytes before a message: a zero, and the id of its schema."""

_NOTHING = pa.scalar("")


class MessageRows(NamedTuple):
    messages: pa.Array | None
    """This is the index of each row's message. It is None if the rows are the messages, one for one."""
    texts: dict[str, pa.Array]
    """These are `_raw`, `_problem` and the deployment's `text_columns`."""


def message_parts(values: pa.Array, deployment: Deployment) -> Iterator[MessageRows]:
    """Turns an array of bytes into rows of text. Only under `each` can a message give several."""
    if not deployment.each:
        yield MessageRows(None, message_texts(values, deployment))
        return
    raw, problems = _as_messages(values)
    texts = zip(raw.to_pylist(), problems.to_pylist(), strict=True)
    records = (
        (number, text, Problem(problem) if problem else decode(text.lstrip("\ufeff")))
        for number, (text, problem) in enumerate(texts)
    )
    yield from record_parts(records, deployment)


def record_parts(records: Iterable[Record], deployment: Deployment) -> Iterator[MessageRows]:
    for texts in record_texts(records, deployment):
        yield MessageRows(pa.array(texts.origins, pa.int64()), joined(texts.columns, deployment))


def message_texts(values: pa.Array, deployment: Deployment) -> dict[str, pa.Array]:
    """Returns `_raw`, `_problem` and the text of each field, with one row for each message."""
    raw, problems = _as_messages(values)
    texts = _decoded(raw, deployment) if len(raw) < FEWEST_OF_A_SHAPE else _cut_or_decoded(raw, deployment)
    if has_values(problems):
        texts["_problem"] = pc.coalesce(problems, texts["_problem"])
    return {"_raw": raw} | joined(texts, deployment)


def _as_messages(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Returns the text of each message, and why it cannot be JSON."""
    is_tombstone = values.is_null()
    values = values.cast(pa.binary())
    if values.null_count:
        values = spliced(values, is_tombstone, pa.repeat(pa.scalar(b"", values.type), values.null_count))
    if (is_framed := pc.starts_with(values, b"\0")).true_count:
        # JSON never starts with a zero byte, and needs nothing from the schema whose id follows.
        is_framed = pc.and_(is_framed, pc.starts_with(pc.binary_slice(values, FRAME, FRAME + 1), b"{"))
        values = pc.if_else(is_framed, pc.binary_replace_slice(values, 0, FRAME, b""), values)
    raw, problems = _as_text(values)
    if (is_empty := pc.equal(raw, _NOTHING)).true_count:
        problems = pc.if_else(is_empty, pc.if_else(is_tombstone, TOMBSTONE, EMPTY_MESSAGE), problems)
    return raw, problems


def _as_text(values: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Returns the messages as text, and a problem for each that is in base64 because it is not UTF-8."""
    try:
        return values.cast(pa.string()), pa.nulls(len(values), pa.string())
    except pa.ArrowInvalid:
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
