"""Holds an exact amount as three 64-bit integers, its limbs: millionths, units and billions.

For example, 2,000,000,005.25 is 250,000 millionths, 5 units and 2 billions.

Spark adds a decimal of more than 18 digits through BigDecimal, many times slower than three longs. Each limb
is summed by itself, with no carry, so one total has many spellings until `carried` settles on one. An event's
units are below a billion, so a long holds the sum of nine billion of the largest.
"""

from collections.abc import Iterable, Sequence
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import Column
from pyspark.sql import functions as F

from hitparade.schemas.tables import LIMBS, SCORE

EXACT = pa.decimal128(38, 6)

_MILLION = 10**6
_BILLION = 10**9
_LARGEST = 1e31  # A decimal of 38 digits and six places holds this much.


def split(value: Column, rough: Column) -> dict[str, Column]:
    """Returns the limbs of the decimal `value`, by name.

    `rough` is the same value as a double. Below a billion that has all six places, and is quicker to split.
    """
    is_small = F.abs(rough) < _BILLION
    whole = rough.cast("long")
    small = (F.rint((rough - whole) * _MILLION).cast("long"), whole, F.lit(0))
    large = (value % 1 * _MILLION, value % _BILLION, F.call_function("div", value, F.lit(_BILLION)))
    return {
        limb: F.when(is_small, quick).otherwise(slow.cast("long"))
        for limb, quick, slow in zip(LIMBS, small, large, strict=True)
    }


def of_decimals(values: pa.Array) -> list[NDArray[np.int64]]:
    """Returns the limbs of an array of decimals of six places, which must have no nulls."""
    low, high = np.frombuffer(values.buffers()[1], np.int64).reshape(-1, 2)[values.offset :][: len(values)].T
    units = low // _MILLION
    limbs = [low - units * _MILLION, units, np.zeros(len(values), np.int64)]
    for row in np.flatnonzero((high != low >> 63) | (np.abs(units) >= _BILLION)):
        whole, limbs[0][row] = divmod((int(high[row]) << 64) + int(low[row]) % 2**64, _MILLION)
        limbs[2][row], limbs[1][row] = divmod(whole, _BILLION)
    return limbs


def joined(columns: Iterable[str]) -> Column:
    """Returns the decimal that these three columns of limbs make."""
    millionths, units, billions = (F.coalesce(name, F.lit(0)).cast("decimal(19,0)") for name in columns)
    return (millionths * F.lit(Decimal("0.000001")) + units + billions * F.lit(Decimal(_BILLION))).cast(SCORE)


def approximately(limbs: Sequence[NDArray[np.int64]]) -> NDArray[np.float64]:
    """Returns the amounts as doubles. Equal amounts give equal ones, and a greater never gives a smaller."""
    if not (limbs[0].any() or limbs[2].any()):  # Counts have only units.
        return limbs[1].astype(np.float64)
    millionths, units, billions = carried(limbs)
    return (billions * float(_BILLION) + units) + millionths / _MILLION


def nearest_doubles(limbs: Sequence[NDArray[np.int64]]) -> NDArray[np.float64]:
    """Is slower than `approximately`, but below nine billion it gives the nearest double."""
    millionths, units, billions = carried(limbs)
    return np.asarray(((billions * float(_BILLION) + units) * _MILLION + millionths) / _MILLION)


def rounded(doubles: NDArray[np.float64]) -> pa.Array:
    """Returns finite doubles as decimals of six places."""
    return pa.array(np.clip(doubles, -_LARGEST, _LARGEST)).cast(EXACT)


def exactly(limbs: Sequence[NDArray[np.int64]]) -> pa.Array:
    """Returns the amounts as decimals of six places."""
    millionths, units, billions = carried(limbs)
    total = _decimals(units * _MILLION + millionths)
    if billions.any():
        total = pc.add(total, pc.multiply(_decimals(billions), pa.scalar(Decimal(_BILLION * _MILLION))))
    return total.view(EXACT)


def divided(limbs: Sequence[NDArray[np.int64]], counts: NDArray[np.int64]) -> list[NDArray[np.int64]]:
    """Returns the limbs of the quotients, to six places. Halves are rounded away from zero.

    Arrow's division and rounding of wide decimals lose digits, so this is long division. It brings down three
    digits at a time, which keeps every step within a long for up to 9 * 10^15 events.
    """
    millionths, units, billions = carried(limbs)
    whole_billions, remainder = np.divmod(billions, counts)
    fraction = units * _MILLION + millionths
    quotient = np.zeros_like(fraction)
    for power in (12, 9, 6, 3, 0):
        digits, remainder = np.divmod(remainder * 1000 + fraction // 10**power % 1000, counts)
        quotient = quotient * 1000 + digits
    # The quotient is rounded down so far, which for a negative one is already away from zero.
    rounds_up = np.where(billions < 0, 2 * remainder > counts, 2 * remainder >= counts)
    return [quotient + rounds_up, np.zeros_like(quotient), whole_billions]


def carried(limbs: Sequence[NDArray[np.int64]]) -> tuple[NDArray[np.int64], ...]:
    """Carries between the limbs, to give the one spelling in which only the billions can be negative."""
    millionths, units, billions = limbs
    carry = millionths // _MILLION
    units = units + carry
    further = units // _BILLION
    return millionths - carry * _MILLION, units - further * _BILLION, billions + further


def _decimals(integers: NDArray[np.int64]) -> pa.Array:
    words = np.column_stack([integers, integers >> 63])
    return pa.Array.from_buffers(pa.decimal128(19, 0), len(integers), [None, pa.py_buffer(words)])
