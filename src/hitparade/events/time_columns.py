"""Reads a column of times. Arrow reads the spellings that programs write, and `times` the others."""

from datetime import datetime, timedelta, tzinfo
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.config.model import Deployment
from hitparade.core.clock import MINUTE, SECOND
from hitparade.events.arrays import Spelling, by_spelling, matching, one_by_one
from hitparade.events.times import MICROSECONDS_FROM, MILLISECONDS_FROM, read_time
from hitparade.events.zones import zone_of

TIMESTAMP = pa.timestamp("us", "UTC")

# Only dates that exist, since Arrow fails a whole array for one that does not. Since 1980, clocks have
# changed only on whole minutes.
_YEAR = r"(?:19[89]\d|20\d\d)"
_LEAP_YEAR = r"(?:19(?:8[048]|9[26])|20(?:[02468][048]|[13579][26]))"
_DAY = r"(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)"
_DATE = rf"(?:{_YEAR}-{_DAY}|{_LEAP_YEAR}-02-29)"
_CLOCK = r"[T ](?:[01]\d|2[0-3]):[0-5]\d(?::[0-5]\d(?:\.\d{1,9})?)?"
_OFFSET = r"(?:Z|[+-](?:0\d|1[0-7])(?::?[0-5]\d)?)"

_has_offset = matching(_DATE + _CLOCK + _OFFSET)
_is_local = matching(f"{_DATE}(?:{_CLOCK})?")
_is_seconds_with_fraction = matching(r"\d{1,10}\.\d{1,9}")
_EPOCH = datetime.fromisoformat("1970-01-01")
_LONGEST_EPOCH = pa.scalar(17, pa.int32())  # digits


def read_times(texts: pa.Array, deployment: Deployment) -> pa.Array:
    zone = zone_of(deployment)
    spellings: list[Spelling] = [
        (_is_whole_number, _from_whole_numbers),
        (_has_offset, _from_iso),
        (_is_local, partial(_from_local, zone=zone)),
        (_is_seconds_with_fraction, _from_seconds),
    ]
    odd = one_by_one(partial(read_time, zone=zone, date_order=deployment.date_order), pa.int64())
    return by_spelling(texts, spellings, odd).view(TIMESTAMP)


def _is_whole_number(texts: pa.Array) -> pa.Array:
    return pc.and_(pc.ascii_is_decimal(texts), pc.less_equal(pc.binary_length(texts), _LONGEST_EPOCH))


def _from_whole_numbers(texts: pa.Array) -> pa.Array:
    epochs = _numbers(texts.cast(pa.int64()))
    unit = np.where(epochs >= MICROSECONDS_FROM, 1, np.where(epochs >= MILLISECONDS_FROM, 1000, SECOND))
    return _beside(texts, epochs * unit)


def _from_seconds(texts: pa.Array) -> pa.Array:
    micros = pc.multiply(texts.cast(pa.decimal128(19, 9)), pa.scalar(SECOND, pa.decimal128(7)))
    return micros.cast(pa.int64(), safe=False)  # which drops the fraction


def _from_iso(texts: pa.Array) -> pa.Array:
    return _beside(texts, _numbers(texts.cast(pa.timestamp("ns", "UTC"))) // 1000)


def _from_local(texts: pa.Array, zone: tzinfo) -> pa.Array:
    """The offsets are Python's, so that all spellings go by one version of the time zone database."""
    local = _numbers(texts.cast(pa.timestamp("ns"))) // 1000
    minutes = pa.array(local // MINUTE).dictionary_encode()
    offsets = [zone.utcoffset(_EPOCH + timedelta(minutes=each)) for each in minutes.dictionary.to_pylist()]
    return _beside(texts, local - _numbers(pa.array(offsets, pa.duration("us")).take(minutes.indices)))


def _numbers(array: pa.Array) -> NDArray[np.int64]:
    """Zero for a null."""
    numbers = array.view(pa.int64())
    return np.asarray(numbers.fill_null(0) if numbers.null_count else numbers)


def _beside(texts: pa.Array, numbers: NDArray[np.int64]) -> pa.Array:
    """Null where the text is."""
    return pa.array(numbers, mask=np.asarray(texts.is_null()) if texts.null_count else None)
