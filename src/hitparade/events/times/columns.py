"""Reads and rewrites columns of times. Arrow only speeds up the usual cases, and adds no spelling."""

from datetime import datetime, timedelta, tzinfo
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.config.model import Deployment
from hitparade.core.clock import MINUTE, SECOND
from hitparade.events.arrays import QuickWay, by_spelling, matching, one_by_one
from hitparade.events.times import spellings
from hitparade.events.times.reading import MICROSECONDS_FROM, MILLISECONDS_FROM, NANOSECONDS_FROM, read_time

TIMESTAMP = pa.timestamp("us", "UTC")

# These match only dates that exist, since Arrow fails a whole array for one that does not. They start in
# 1980, after which clocks have changed only on whole minutes.
_YEAR = r"(?:19[89]\d|20\d\d)"
_LEAP_YEAR = r"(?:19(?:8[048]|9[26])|20(?:[02468][048]|[13579][26]))"
_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = rf"(?:{_YEAR}-{_DAY}|{_LEAP_YEAR}-02-29)"
_CLOCK = r"[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?"
_OFFSET = r"(?:Z|[+-](?:0\d|1[0-7])(?::?[0-5]\d)?)"

_has_offset = matching(_DATE + _CLOCK + _OFFSET)
_is_local = matching(f"{_DATE}(?:{_CLOCK})?")
_is_seconds_with_fraction = matching(r"[1-9]\d{8,9}\.\d{1,9}")
_EPOCH = datetime.fromisoformat("1970-01-01")
_NO_LEADING_ZERO = pa.scalar("1")
_TOO_MANY_DIGITS = pa.scalar(20, pa.int32())
_IS_EPOCH_LENGTH = pa.array(9 <= digits <= 19 and digits not in (12, 14) for digits in range(21))


def read_times(texts: pa.Array, deployment: Deployment) -> pa.Array:
    """Returns what `read_time` gives for each trimmed text, as timestamps."""
    usual: list[QuickWay] = [
        (_is_whole_number, _from_whole_numbers),
        (_has_offset, _from_iso),
        (_is_local, partial(_from_local, zone=deployment.zone)),
        (_is_seconds_with_fraction, _from_seconds),
    ]
    odd = one_by_one(partial(read_time, deployment=deployment), pa.int64())
    return by_spelling(texts, usual, odd).view(TIMESTAMP)


def without_written_out(texts: pa.Array) -> pa.Array:
    """Applies `from_written_out` to each text."""
    if not pc.match_substring_regex(texts, spellings.MAY_BE_WRITTEN_OUT).true_count:
        return texts
    return one_by_one(spellings.from_written_out, pa.string())(texts)


def with_year_first(texts: pa.Array, order: spellings.DateOrder) -> pa.Array:
    for pattern, replacement in spellings.TO_YEAR_FIRST[order]:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def _is_whole_number(texts: pa.Array) -> pa.Array:
    """Leaves out the numbers that may be dates: those of under nine digits, twelve or fourteen."""
    is_usual = pc.and_(pc.ascii_is_decimal(texts), pc.greater_equal(texts, _NO_LEADING_ZERO))
    lengths = pc.min_element_wise(pc.binary_length(texts), _TOO_MANY_DIGITS, skip_nulls=False)
    return pc.and_(is_usual, _IS_EPOCH_LENGTH.take(lengths))


def _from_whole_numbers(texts: pa.Array) -> pa.Array:
    epochs = _numbers(texts.cast(pa.uint64())).view(np.uint64)
    unit = np.where(epochs >= MICROSECONDS_FROM, 1, np.where(epochs >= MILLISECONDS_FROM, 1000, SECOND))
    if (are_nanoseconds := epochs >= NANOSECONDS_FROM).any():
        epochs = np.where(are_nanoseconds, epochs // 1000, epochs)
    return _beside(texts, epochs.view(np.int64) * unit)


def _from_seconds(texts: pa.Array) -> pa.Array:
    micros = pc.multiply(texts.cast(pa.decimal128(19, 9)), pa.scalar(SECOND, pa.decimal128(7)))
    return micros.cast(pa.int64(), safe=False)  # The cast drops the fraction.


def _from_iso(texts: pa.Array) -> pa.Array:
    return _beside(texts, _numbers(texts.cast(pa.timestamp("ns", "UTC"))) // 1000)


def _from_local(texts: pa.Array, zone: tzinfo) -> pa.Array:
    """Takes the offsets from Python, so that all spellings go by one version of the time zone database."""
    local = _numbers(texts.cast(pa.timestamp("ns"))) // 1000
    minutes = pa.array(local // MINUTE).dictionary_encode()
    offsets = [zone.utcoffset(_EPOCH + timedelta(minutes=each)) for each in minutes.dictionary.to_pylist()]
    return _beside(texts, local - _numbers(pa.array(offsets, pa.duration("us")).take(minutes.indices)))


def _numbers(array: pa.Array) -> NDArray[np.int64]:
    """Returns the array's 64-bit values, with zero for a null."""
    numbers = array.view(pa.int64())
    return np.asarray(numbers.fill_null(0) if numbers.null_count else numbers)


def _beside(texts: pa.Array, numbers: NDArray[np.int64]) -> pa.Array:
    """Returns the numbers as an array that is null where the text is."""
    return pa.array(numbers, mask=np.asarray(texts.is_null()) if texts.null_count else None)
