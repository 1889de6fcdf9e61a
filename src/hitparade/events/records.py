"""Turns decoded records into rows of text. Under `each`, a record gives a row for each element of its list.

Such a row's raw text is the record, with that one element in place of the list and with its position. Read
again, it gives the same event and no other. So one bad element can wait in the quarantine alone.
"""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa

from hitparade.config.model import ELEMENT_KEY, Deployment, column_key
from hitparade.events.debezium import is_delete, with_deleted_row
from hitparade.events.decoding import decode
from hitparade.events.json_fields import RECORDS_AT_ONCE, Problem, field_texts
from hitparade.events.passing import EMPTY_LIST

Record: TypeAlias = tuple[int, str, object]
"""Holds a number that says where it came from, its raw text, and its value or a `Problem`."""

_CHARACTERS_AT_ONCE = 4_000_000
_LARGEST_EXPANSION = 64_000_000
_TOO_LARGE = "its list is too long: with a copy of the record for each element, it takes over 64 MB"
# Bytes that are no text become halves of surrogate pairs, which are rejected only if a field reads them.
_ENCODER = json.JSONEncoder(
    ensure_ascii=False,
    check_circular=False,
    separators=(",", ":"),
    default=lambda content: content.decode(errors="surrogateescape"),
)


class Texts(NamedTuple):
    origins: Sequence[int]
    """This is the number of each row's record."""
    columns: dict[str, pa.Array]
    """These are `_raw`, `_problem` and the deployment's `sources`."""
    named: set[str]
    """Some record has a key for these sources."""


def as_raw(record: object) -> str:
    text = _ENCODER.encode(record)
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def record_texts(records: Iterable[Record], deployment: Deployment) -> Iterator[Texts]:
    """Yields the rows in parts of a bounded size. The rows of one record are never in two."""
    steps = column_key(deployment.each).split(".") if deployment.each else None
    part: list[Record] = []
    characters = 0
    for record in records:
        for row in _rows_of(record, steps, deployment) if steps else (record,):
            part.append(row)
            characters += len(row[1])
        if len(part) >= RECORDS_AT_ONCE or characters >= _CHARACTERS_AT_ONCE:
            yield _texts(part, deployment)
            part = []
            characters = 0
    if part:
        yield _texts(part, deployment)


def _texts(rows: list[Record], deployment: Deployment) -> Texts:
    origins, raws, values = zip(*rows, strict=True)
    columns, named = field_texts(values, deployment)
    return Texts(origins, {"_raw": pa.array(raws, pa.string())} | columns, named)


def _rows_of(record: Record, steps: list[str], deployment: Deployment) -> list[Record]:
    origin, raw, value = record
    if type(value) is not dict:
        return [record]
    if deletes := is_delete(value):
        if deployment.duplicates != "latest":
            return [record]
        value = with_deleted_row(value)
    outer = [str(value[ELEMENT_KEY])] if ELEMENT_KEY in value else []
    rows: list[Record] = []
    characters = 0
    for row, positions in _in_object(value, steps):
        if not positions:  # There is no list, so the record is one event.
            return [record]
        row[ELEMENT_KEY] = ":".join([*outer, *positions])
        rows.append((origin, as_raw(row), row))
        characters += len(rows[-1][1])
        if characters > _LARGEST_EXPANSION:
            return [(origin, raw, Problem(_TOO_LARGE))]
    # A delete may have only its key, and then it must not pass for one with nothing to delete.
    return rows or [record if deletes else (origin, raw, Problem(EMPTY_LIST))]


def _in_object(value: Any, steps: list[str]) -> Iterator[tuple[Any, list[str]]]:
    """Yields copies that have one element in place of each list on the path, with their positions."""
    if type(value) is dict and steps:
        keys = {column_key(key): key for key in value}
        for taken in range(len(steps), 0, -1):  # A key may have a dot in it.
            if (key := keys.get(".".join(steps[:taken]))) is not None:
                for inner, positions in _in_value(value[key], steps[taken:]):
                    yield value | {key: inner}, positions
                return
    yield value, []


def _in_value(value: object, steps: list[str]) -> Iterator[tuple[Any, list[str]]]:
    if type(value) is str and value.startswith(("[", "{") if steps else "["):  # JSON may be held in a string.
        value = value if (decoded := decode(value)) is None else decoded
    if type(value) is list:
        for position, element in enumerate(value):
            for inner, positions in _in_object(element, steps):
                yield inner, [str(position), *positions]
    elif value is not None:
        yield from _in_object(value, steps)
