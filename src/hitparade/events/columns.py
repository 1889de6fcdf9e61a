"""Reads a column of text as a field's type. Arrow reads the usual spellings, and `values` the others."""

from collections.abc import Mapping
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment, FieldType
from hitparade.events import values
from hitparade.events.arrays import NO_TEXT, QuickWay, by_spelling, bytes_of, has_values, matching, one_by_one
from hitparade.events.sets import SET
from hitparade.events.times.columns import TIMESTAMP, read_times
from hitparade.schemas.events import SPACES

DECIMAL = pa.decimal128(25, 6)
ARROW_TYPES: Mapping[FieldType, pa.DataType] = {
    "string": pa.string(),
    "label": pa.string(),
    "integer": pa.int64(),
    "decimal": DECIMAL,
    "boolean": pa.bool_(),
    "timestamp": TIMESTAMP,
    "strings": SET,
    "labels": SET,
}

_EMPTY = pa.scalar("")
_TRUTHS = pa.array(values.BOOLEANS.values())
_TRUTH_WORDS = pa.array(values.BOOLEANS.keys())


def trimmed(texts: pa.Array) -> pa.Array:
    """Trims each text. An empty one becomes null."""
    if not has_values(texts):
        return texts
    # As signed numbers, the bytes of every character in SPACES are at most that of a space.
    if bytes_of(texts).view("int8").min(initial=127) <= ord(" "):
        texts = pc.utf8_trim(texts, SPACES)
    is_empty = pc.equal(texts, _EMPTY)
    return pc.if_else(is_empty, NO_TEXT, texts) if is_empty.true_count else texts


def read_column(texts: pa.Array, kind: FieldType, deployment: Deployment) -> pa.Array:
    """Returns the values, with null where a trimmed text is no value of the type. `sets` reads the sets."""
    if not has_values(texts):
        return pa.nulls(len(texts), ARROW_TYPES[kind])
    match kind:
        case "string" if _is_ascii(texts):
            return texts
        case "string":
            return by_spelling(texts, [(pc.string_is_ascii, lambda same: same)], _odd_strings)
        case "label" if _is_ascii(texts):
            return pc.ascii_lower(texts)
        case "label":
            return by_spelling(texts, [(pc.string_is_ascii, pc.ascii_lower)], _odd_labels)
        case "integer":
            return by_spelling(texts, _INTEGERS, one_by_one(values.as_integer, pa.int64()))
        case "decimal":
            return by_spelling(texts, _DECIMALS, one_by_one(values.as_decimal, DECIMAL))
        case "boolean":
            return _TRUTHS.take(pc.index_in(pc.ascii_lower(texts), _TRUTH_WORDS))
        case _:
            return read_times(texts, deployment)


def _is_ascii(texts: pa.Array) -> bool:
    return bool(bytes_of(texts).max(initial=0) < 128)


def _rounded(texts: pa.Array) -> pa.Array:
    return pc.round(texts.cast(pa.decimal128(38, 19)), DECIMAL.scale, "half_towards_infinity").cast(DECIMAL)


_odd_strings = one_by_one(values.as_string, pa.string())
_odd_labels = one_by_one(values.as_label, pa.string())
_INTEGERS: list[QuickWay] = [(matching(r"-?\d{1,18}"), partial(pc.cast, target_type=pa.int64()))]
_DECIMALS: list[QuickWay] = [
    (matching(r"-?\d{1,19}(\.\d{1,6})?"), partial(pc.cast, target_type=DECIMAL)),
    (matching(r"-?\d{1,18}\.\d{7,19}"), _rounded),
]
