"""Reads Protobuf messages into the values that the equivalent JSON would give.

The library parses them. Its own conversion to JSON will not do: it fails on a time out of range even if no
field reads it, and gives decimals and dates as objects.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from hitparade.events.avro.decoder import read_long
from hitparade.events.avro.values import double_text, float_text, scaled_text, timestamp_text
from hitparade.events.decoding import UndecodableError

_NANOS = 10**9
_MOST_INDEXES = 100
_VALUES_PER_BYTE = 16  # A field that is left out takes no byte, and still has its default.
_FREE_VALUES = 2000


@dataclass(frozen=True)
class ProtobufSchema:
    descriptors: bytes
    """This is a FileDescriptorSet, with the schema's own file last."""

    def decoder(self) -> "ProtobufDecoder":
        return ProtobufDecoder(self)


class ProtobufDecoder:
    def __init__(self, schema: ProtobufSchema) -> None:
        self._pool = DescriptorPool()
        files = FileDescriptorSet.FromString(schema.descriptors).file
        for file in files:
            self._pool.Add(file)
        self._file = files[-1]
        self._classes: dict[tuple[int, ...], Any] = {}
        self._values_left = 0

    def decode(self, message: bytes, start: int = 0) -> object:
        """At `start`, Confluent's indexes say which of the schema's types the message has."""
        self._values_left = _FREE_VALUES + _VALUES_PER_BYTE * len(message)
        try:
            indexes, start = _read_indexes(message, start)
            kind = self._classes.get(indexes) or self._new_class(indexes)
            return self._record(kind.FromString(message[start:]))
        except IndexError:
            raise UndecodableError("it names no type of the schema") from None
        except (DecodeError, UnicodeDecodeError):
            raise UndecodableError("its fields do not fit the type") from None

    def _new_class(self, indexes: tuple[int, ...]) -> Any:
        names = [self._file.package] if self._file.package else []
        types = self._file.message_type
        for index in indexes:
            names.append(types[index].name)
            types = types[index].nested_type
        self._classes[indexes] = GetMessageClass(self._pool.FindMessageTypeByName(".".join(names)))
        return self._classes[indexes]

    def _record(self, message: Any) -> dict[str, object]:
        fields = message.DESCRIPTOR.fields
        self._values_left -= len(fields)
        if self._values_left < 0:
            raise UndecodableError("it claims more values than its size allows")
        return {field.name: self._member(message, field) for field in fields}

    def _member(self, message: Any, field: Any) -> object:
        if field.has_presence and not message.HasField(field.name):
            return None
        value = getattr(message, field.name)
        if not field.is_repeated:
            return self._value(value, field)
        if field.message_type and field.message_type.GetOptions().map_entry:
            inner = field.message_type.fields_by_name["value"]
            return {str(key): self._value(value[key], inner) for key in sorted(value)}
        return [self._value(element, field) for element in value]

    def _value(self, value: Any, field: Any) -> object:
        if kind := field.message_type:
            if kind.file.name == "google/protobuf/wrappers.proto":
                return self._value(value.value, kind.fields[0])
            return _SPELLINGS.get(kind.full_name, self._record)(value)
        if field.enum_type:
            symbol = field.enum_type.values_by_number.get(value)
            return symbol.name if symbol else value
        if field.type == FieldDescriptor.TYPE_FLOAT:
            return float_text(value)
        return double_text(value) if field.type == FieldDescriptor.TYPE_DOUBLE else value


def _read_indexes(message: bytes, at: int) -> tuple[tuple[int, ...], int]:
    """Reads a count and then the indexes, which are written as Avro writes numbers. None means the first."""
    count, at = read_long(message, at)
    indexes = []
    for _ in range(min(count, _MOST_INDEXES)):
        index, at = read_long(message, at)
        indexes.append(index)
    if not 0 <= count <= _MOST_INDEXES or min(indexes, default=0) < 0:
        raise IndexError
    return tuple(indexes or [0]), at


_SPELLINGS: Mapping[str, Callable[[Any], object]] = {
    "google.protobuf.Timestamp": lambda time: timestamp_text(_NANOS, "Z", time.seconds * _NANOS + time.nanos),
    "google.type.Date": lambda date: f"{date.year:04}-{date.month:02}-{date.day:02}",
    "google.type.TimeOfDay": lambda time: (
        f"{time.hours:02}:{time.minutes:02}:{time.seconds:02}.{time.nanos:09}"
    ),
    "google.type.Decimal": lambda number: number.value,
    "google.type.Money": lambda money: {
        "currency_code": money.currency_code,
        "amount": f"{Decimal(money.units * _NANOS + money.nanos).scaleb(-9):f}",
        "units": money.units,
        "nanos": money.nanos,
    },
    "confluent.type.Decimal": lambda number: scaled_text(number.scale, number.value),
}
