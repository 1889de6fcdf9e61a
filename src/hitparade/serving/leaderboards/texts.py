"""Spells scores as the entries that Redis holds. `schemas.entries` describes the spelling."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.config.chart import Chart
from hitparade.schemas.entries import BEFORE_FIELDS, HIDDEN, UNLISTED

_BEFORE_YEAR_ONE = 2**56
_TIME_DIGITS = 15
_MOST_WHOLE_DIGITS = 32
_ONE = 10**6

_FROM_NINE = bytes.maketrans(b"0123456789", b"9876543210")
_TWO_DIGITS = pa.array([str(number) for number in range(51 + _MOST_WHOLE_DIGITS)])
_ENDS = pa.array(["~", "!"])


def entry_texts(
    chart: Chart,
    scores: pa.Array,
    set_at: NDArray[np.int64] | None,
    is_hidden: NDArray[np.bool_],
    shown: pa.Array | None = None,
) -> pa.Array:
    """`scores` are decimal128(38, 6), and `set_at` is in epoch microseconds. `shown` is JSON.

    The text is null where the score is, and for a sum of zero.
    """
    if not len(scores):
        return pa.array([], pa.string())
    halves = np.frombuffer(scores.buffers()[1], np.int64, 2 * len(scores), scores.offset * 16)
    low = halves[::2]
    high = halves[1::2]
    is_null = scores.is_null().to_numpy(zero_copy_only=False)
    is_negative = high < 0
    is_zero = (low | high) == 0
    is_whole = (high == low >> 63) & (low % _ONE == 0)
    if (is_whole | is_null).all():  # Most scores are whole, and integers are written several times as fast.
        score = pa.array(low // _ONE).cast(pa.string())
        digits = pc.ascii_ltrim(score, "-")
        length = pc.binary_length(digits).to_numpy()
    else:
        six_places = scores.cast(pa.string()).fill_null("0.000000")
        score = pc.ascii_rtrim(pc.ascii_rtrim(six_places, "0"), ".")
        digits = pc.replace_substring(pc.ascii_ltrim(score, "-"), ".", "")
        length = pc.binary_length(six_places).to_numpy() - len(".000000") - (is_negative & ~is_null)

    is_behind_zero = ~is_negative & ~is_zero if chart.measure == "min" else is_negative
    order = [
        _TWO_DIGITS.take(np.where(is_behind_zero, 50 + length, 49 - length)),
        pc.if_else(is_behind_zero, digits, _from_nine(digits)),
        _ENDS.take(is_behind_zero.view(np.int8)),
    ]
    if chart.ties == "earliest" and set_at is not None:
        order.append(_hexadecimal(set_at + _BEFORE_YEAR_ONE))
    texts = pc.binary_join_element_wise(*order, " ", score, "")
    if shown is not None:
        texts = pc.binary_join_element_wise(texts, shown, BEFORE_FIELDS, null_handling="skip")

    if chart.is_summed and is_negative.any():
        texts = pc.if_else(is_negative, pc.binary_join_element_wise(UNLISTED, score, ""), texts)
    if is_hidden.any():
        texts = pc.if_else(is_hidden, HIDDEN, texts)
    has_none = is_null | is_zero if chart.is_summed else is_null
    return pc.if_else(has_none, None, texts) if has_none.any() else texts


def _from_nine(digits: pa.Array) -> pa.Array:
    _, offsets, data = digits.buffers()
    turned = pa.py_buffer(data.to_pybytes().translate(_FROM_NINE))
    return pa.Array.from_buffers(pa.string(), len(digits), [None, offsets, turned])


def _hexadecimal(numbers: NDArray[np.int64]) -> pa.Array:
    sixteen = np.frombuffer(numbers.astype(">i8").tobytes().hex().upper().encode(), np.uint8).reshape(-1, 16)
    data = pa.py_buffer(sixteen[:, -_TIME_DIGITS:].tobytes())
    return pa.Array.from_buffers(pa.binary(_TIME_DIGITS), len(numbers), [None, data]).cast(pa.string())
