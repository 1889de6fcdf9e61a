"""Lists the paths of JSON and Parquet records, and the lists that each path leads through."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from hitparade.config.model import column_key
from hitparade.events.debezium import is_delete
from hitparade.events.decoding import decode
from hitparade.events.drafting.column import words
from hitparade.events.drafting.lists import ValuePath, line_list
from hitparade.events.drafting.times import looks_like_time
from hitparade.events.drafting.vocabulary import ITEMS
from hitparade.events.files.json_text import json_records
from hitparade.events.files.parquet import is_list
from hitparade.events.files.source import SourceFile
from hitparade.events.files.wrappers import Wrapper, read_opening

_RECORDS = 2000
_ELEMENTS = 20
_DEEPEST = 10
_LONGEST_NAME = 200


class Wrapping(NamedTuple):
    wrapper: Wrapper | None = None
    is_unclear: bool = False
    """The readers could take another list, or the object itself, so the draft has to name the list."""


def wrapping_of(source: SourceFile) -> Wrapping:
    """Finds the list that an object only wraps. Its elements have times, and the object is no event."""
    if not (opening := read_opening(source)):
        return Wrapping()
    outline = opening.outline
    lists = {path: elements for path, elements in opening.lists.items() if _has_time(elements)}
    is_order = "id" in outline and line_list([path for path, _ in _leaves(outline)])
    if not lists or (_has_time([outline]) and (is_order or not opening.is_alone)):
        return Wrapping()
    longest = max(lists, key=lambda path: len(lists[path]))
    keys = {key for element in lists[longest] if type(element) is dict for key in element}
    has_items_key = any(re.fullmatch("|".join(ITEMS), words(key)) for key in keys.intersection(outline))
    return Wrapping(Wrapper(longest), len(lists) > 1 or has_items_key)


def json_paths(source: SourceFile, wrapper: Wrapper | None) -> list[ValuePath]:
    """Returns the paths of the first records, with the commonest and then the shortest first."""
    counts = Counter[ValuePath]()
    for *_, record in islice(json_records(source, wrapper), _RECORDS):
        if type(record) is dict and not is_delete(record):
            counts.update(dict.fromkeys((path for path, _ in _leaves(record)), 1))
    return _spelled_once(sorted(counts, key=lambda path: (-counts[path], path.name.count("."))))


def typed_paths(schema: pa.Schema) -> list[ValuePath]:
    return _spelled_once(path for field in schema for path in _typed_leaves(field.type, field.name, ()))


def envelope_of(paths: Iterable[ValuePath]) -> str:
    """Returns the prefix under which Debezium's envelope holds a row, or nothing if there is none."""
    names = {path.name for path in paths}
    for outer in ("", "payload."):
        if f"{outer}op" in names and any(name.startswith(f"{outer}after.") for name in names):
            return f"{outer}after."
    return ""


def _has_time(records: Iterable[object]) -> bool:
    leaves = (leaf for record in records if type(record) is dict for leaf in _leaves(record))
    return any(not path.lists and looks_like_time(str(value), least_digits=10) for path, value in leaves)


def _leaves(
    value: object, prefix: str = "", lists: tuple[str, ...] = (), depth: int = 0
) -> Iterator[tuple[ValuePath, object]]:
    if type(value) is str and value.startswith(("{", "[")):  # JSON may be held in a string.
        value = value if (decoded := decode(value)) is None else decoded
    if depth > _DEEPEST or len(prefix) > _LONGEST_NAME:
        return
    if type(value) is dict:
        for key, inner in value.items():
            if key and key == key.strip() and key.isprintable():
                yield from _leaves(inner, f"{prefix}{key}.", lists, depth + 1)
    elif type(value) is list:
        for element in value[:_ELEMENTS]:
            if type(element) is not list:
                yield from _leaves(element, prefix, (*lists, prefix[:-1]), depth + 1)
    elif value is not None:
        yield ValuePath(prefix[:-1], lists), value


def _typed_leaves(kind: pa.DataType, name: str, lists: tuple[str, ...]) -> Iterator[ValuePath]:
    if pa.types.is_struct(kind):
        for field in kind:
            yield from _typed_leaves(field.type, f"{name}.{field.name}", lists)
    elif is_list(kind):
        yield from _typed_leaves(kind.value_type, name, (*lists, name))
    elif not pa.types.is_nested(kind) and "binary" not in str(kind):
        yield ValuePath(name, lists)


def _spelled_once(paths: Iterable[ValuePath]) -> list[ValuePath]:
    """Keeps one path for each name. If a value is a list in only some records, it is read as a list."""
    kept: dict[str, ValuePath] = {}
    for path in paths:
        key = column_key(path.name)
        if key and (key not in kept or len(path.lists) > len(kept[key].lists)):
            kept[key] = path
    return list(kept.values())
