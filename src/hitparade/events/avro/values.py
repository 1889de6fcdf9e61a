"""Spells Avro's floats and logical types as JSON would, so that one set of rules cleans both.

Nothing here fails on a value. One that has no spelling gets a text that is no number and no time, which
rejects the event only if a field reads it: `Long.MAX_VALUE` is a common way to say "never".
"""

import base64
import uuid
from collections.abc import Callable, Mapping
from datetime import date, datetime, timedelta
from functools import partial
from typing import Any

import numpy as np

_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001
_PER_SECOND = {"millis": 10**3, "micros": 10**6, "nanos": 10**9}
_NOT_FINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
_MOST_DECIMAL_BYTES = 128
_LARGEST_SCALE = 1000
_CONNECT_TYPES = {
    "io.debezium.time.Date": "date",
    "io.debezium.time.Time": "time-millis",
    "io.debezium.time.MicroTime": "time-micros",
    "io.debezium.time.NanoTime": "time-nanos",
    "io.debezium.time.Timestamp": "local-timestamp-millis",
    "io.debezium.time.MicroTimestamp": "local-timestamp-micros",
    "io.debezium.time.NanoTimestamp": "local-timestamp-nanos",
    "io.debezium.data.VariableScaleDecimal": "variable-scale-decimal",
    "org.apache.kafka.connect.data.Date": "date",
    "org.apache.kafka.connect.data.Time": "time-millis",
    "org.apache.kafka.connect.data.Timestamp": "timestamp-millis",
    "org.apache.kafka.connect.data.Decimal": "connect-decimal",
}
"""Kafka Connect marks these with `connect.name`, where Avro would have a `logicalType`."""


def double_text(number: float) -> str:
    text = repr(number)
    return _NOT_FINITE.get(text, text)


def float_text(number: float) -> str:
    """Returns the shortest digits that give these 32 bits: 19.99, and not 19.989999771118164."""
    return double_text(float(str(np.float32(number))))


def spelling(schema: Mapping[str, Any]) -> Callable[[Any], str] | None:
    """Returns how to spell the schema's logical type. As the specification asks, it ignores unknown ones."""
    logical_type = schema.get("logicalType") or _CONNECT_TYPES.get(str(schema.get("connect.name")))
    match schema["type"], str(logical_type).split("-"):
        case "record", ["variable", "scale", "decimal"]:
            return lambda record: scaled_text(record.get("scale"), record.get("value"))
        case "bytes", ["connect", "decimal"]:
            parameters = schema.get("connect.parameters")
            digits = str(parameters.get("scale")) if isinstance(parameters, dict) else ""
            return partial(scaled_text, int(digits) if digits.isdecimal() else None)
        case "bytes" | "fixed", ["decimal"] if 0 <= (scale := schema.get("scale") or 0) <= _LARGEST_SCALE:
            return partial(_decimal, scale)
        case "fixed", ["uuid"] if schema["size"] == 16:
            return lambda content: str(uuid.UUID(bytes=content))
        case "int", ["date"]:
            return _date
        case "int" | "long", ["time", unit] if unit in _PER_SECOND:
            return partial(_time_of_day, _PER_SECOND[unit])
        case "long", ["timestamp", unit] if unit in _PER_SECOND:
            return partial(timestamp_text, _PER_SECOND[unit], "Z")
        case "long", ["local", "timestamp", unit] if unit in _PER_SECOND:
            return partial(timestamp_text, _PER_SECOND[unit], "")
    return None


def scaled_text(scale: object, content: object) -> str:
    """Spells a decimal whose scale comes with the value, and so may be anything."""
    if not (isinstance(scale, int) and isinstance(content, bytes) and abs(scale) <= _LARGEST_SCALE):
        return _out_of_range("a decimal's scale")
    return _decimal(scale, content) if scale >= 0 else _decimal(0, content) + "0" * -scale


def _decimal(scale: int, content: bytes) -> str:
    if len(content) > _MOST_DECIMAL_BYTES:  # The time to print a number grows with the square of its length.
        return _out_of_range(base64.b64encode(content).decode())
    unscaled = int.from_bytes(content, signed=True)
    if not scale:
        return str(unscaled)
    digits = str(abs(unscaled)).rjust(scale + 1, "0")
    return f"{'-' if unscaled < 0 else ''}{digits[:-scale]}.{digits[-scale:]}"


def _date(days: int) -> str:
    try:
        return date.fromordinal(_EPOCH.toordinal() + days).isoformat()
    except (ValueError, OverflowError):
        return _out_of_range(days)


def timestamp_text(per_second: int, zone: str, count: int) -> str:
    try:
        return (_EPOCH + timedelta(0, 0, count * 1_000_000 // per_second)).isoformat() + zone
    except OverflowError:
        return _out_of_range(count)


def _time_of_day(per_second: int, count: int) -> str:
    if not 0 <= count < 86_400 * per_second:
        return _out_of_range(count)
    return timestamp_text(per_second, "", count).partition("T")[2]


def _out_of_range(value: object) -> str:
    return f"out of range: {value}"
