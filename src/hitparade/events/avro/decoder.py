"""Reads Avro's binary encoding into the values that the equivalent JSON would give.

fastavro's reader trusts its input: a few bytes can claim an array of 2^60 nulls, and a deeply nested record
overflows its C stack. Either would stop the stream at the same message after every restart.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from struct import Struct
from struct import error as StructError
from typing import Any, TypeAlias

from fastavro import parse_schema

from hitparade.events.avro.values import double_text, float_text, spelling
from hitparade.events.decoding import UndecodableError

_Reader: TypeAlias = Callable[[bytes, int], tuple[Any, int]]
"""Takes the message and a position, and gives the value there and the position after it."""

# Nearly every value takes a byte or more. Only nulls and records take none of their own.
_VALUES_PER_BYTE = 4
_FREE_VALUES = 250


@dataclass(frozen=True)
class AvroSchema:
    root: Any
    named: Mapping[str, Any]

    @classmethod
    def parse(cls, definitions: Sequence[Any]) -> "AvroSchema":
        """Parses the last definition, which may use the types of the others. Raises ValueError if invalid."""
        named: dict[str, Any] = {}
        try:
            json.dumps(definitions, ensure_ascii=False).encode()  # No name may hold half a surrogate pair.
            # Defaults play no part in reading, and registries hold many schemas with wrong ones.
            parsed = [parse_schema(each, named, _ignore_default_error=True) for each in definitions]
            schema = cls(parsed[-1], named)
            Decoder(schema)
        except Exception as error:  # fastavro lets KeyError, TypeError and others through.
            raise ValueError(f"{type(error).__name__}: {str(error)[:200]}") from None
        return schema

    def decoder(self) -> "Decoder":
        return Decoder(self)


class Decoder:
    def __init__(self, schema: AvroSchema) -> None:
        self._named = schema.named
        self._records = dict[str, _Reader]()
        self._values_left = 0
        self._read = self._reader(schema.root)

    def decode(self, message: bytes, start: int = 0) -> object:
        self._values_left = _FREE_VALUES + _VALUES_PER_BYTE * len(message)
        try:
            value, end = self._read(message, start)
        except (IndexError, StructError):
            raise UndecodableError("it ends too soon") from None
        except UnicodeDecodeError:
            raise UndecodableError("a string is not UTF-8") from None
        except RecursionError:
            raise UndecodableError("it is nested too deeply") from None
        if end != len(message):
            raise UndecodableError("bytes are left over")
        return value

    def _reader(self, schema: Any) -> _Reader:
        if isinstance(schema, list):
            return _union([self._reader(branch) for branch in schema])
        if isinstance(schema, str):
            return self._reader({"type": schema} if schema in _PRIMITIVES else self._named[schema])
        match kind := schema["type"]:
            case "record" | "error":
                return _spelled(self._records.get(schema["name"]) or self._record(schema), schema)
            case "array":
                return self._array(self._reader(schema["items"]))
            case "map":
                return _converted(self._array(_entry(self._reader(schema["values"]))), dict)
            case "enum":
                return _union([_constant(symbol) for symbol in schema["symbols"]])
        read = _fixed(schema["size"]) if kind == "fixed" else _PRIMITIVES[kind]
        return _spelled(read, schema)

    def _record(self, schema: Mapping[str, Any]) -> _Reader:
        fields: list[tuple[str, _Reader]] = []

        def read(data: bytes, at: int) -> tuple[Any, int]:
            self._spend(len(fields))
            record = {}
            for name, read_field in fields:
                record[name], at = read_field(data, at)
            return record, at

        self._records[schema["name"]] = read  # Its fields may refer to it.
        fields += [(str(field["name"]), self._reader(field["type"])) for field in schema["fields"]]
        return read

    def _array(self, read_item: _Reader) -> _Reader:
        def read(data: bytes, at: int) -> tuple[Any, int]:
            items: list[object] = []
            while True:
                count, at = read_long(data, at)
                if not count:
                    return items, at
                if count < 0:  # The block's size in bytes follows.
                    _, at = read_long(data, at)
                self._spend(abs(count))
                for _ in range(abs(count)):
                    item, at = read_item(data, at)
                    items.append(item)

        return read

    def _spend(self, values: int) -> None:
        self._values_left -= values
        if self._values_left < 0:
            raise UndecodableError("it claims more values than its size allows")


def read_long(data: bytes, at: int) -> tuple[int, int]:
    byte = data[at]
    number = byte & 0x7F
    shift = 7
    while byte > 0x7F:
        if shift > 63:
            raise UndecodableError("a number is longer than 64 bits")
        at += 1
        byte = data[at]
        number |= (byte & 0x7F) << shift
        shift += 7
    return (number >> 1) ^ -(number & 1), at + 1


def _bytes(data: bytes, at: int) -> tuple[bytes, int]:
    size, at = read_long(data, at)
    if not 0 <= size <= len(data) - at:
        raise UndecodableError("a length does not fit the message")
    return data[at : at + size], at + size


def _string(data: bytes, at: int) -> tuple[str, int]:
    size = data[at]
    if not size & 0x81 and (end := at + 1 + (size >> 1)) <= len(data):  # Most strings have up to 63 bytes.
        return data[at + 1 : end].decode(), end
    content, at = _bytes(data, at)
    return content.decode(), at


def _boolean(data: bytes, at: int) -> tuple[bool, int]:
    if data[at] > 1:
        raise UndecodableError("a boolean is neither 0 nor 1")
    return data[at] == 1, at + 1


def _packed(layout: Struct) -> _Reader:
    return lambda data, at: (layout.unpack_from(data, at)[0], at + layout.size)


def _fixed(size: int) -> _Reader:
    return _packed(Struct(f"{size:d}s"))


def _constant(value: object) -> _Reader:
    return lambda _, at: (value, at)


def _converted(read_plain: _Reader, convert: Callable[[Any], object]) -> _Reader:
    def read(data: bytes, at: int) -> tuple[Any, int]:
        value, at = read_plain(data, at)
        return convert(value), at

    return read


def _spelled(read: _Reader, schema: Mapping[str, Any]) -> _Reader:
    return _converted(read, spell) if (spell := spelling(schema)) else read


def _entry(read_value: _Reader) -> _Reader:
    def read(data: bytes, at: int) -> tuple[Any, int]:
        key, at = _string(data, at)
        value, at = read_value(data, at)
        return (key, value), at

    return read


def _union(branches: Sequence[_Reader]) -> _Reader:
    def read(data: bytes, at: int) -> tuple[Any, int]:
        index, at = read_long(data, at)
        if not 0 <= index < len(branches):
            raise UndecodableError("a union or enum has no such choice")
        return branches[index](data, at)

    return read


_PRIMITIVES: Mapping[str, _Reader] = {
    "null": _constant(None),
    "boolean": _boolean,
    "int": read_long,
    "long": read_long,
    "float": _converted(_packed(Struct("<f")), float_text),
    "double": _converted(_packed(Struct("<d")), double_text),
    "bytes": _bytes,
    "string": _string,
}
