"""Reads JSON Lines and JSON arrays, a record at a time."""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from hitparade.config.model import Deployment, column_key
from hitparade.errors import InputError
from hitparade.files.rows import Findings, Row, unreadable
from hitparade.files.source import Source

_CHUNK = 1 << 20
_LONGEST_ELEMENT = 10_000_000
_BETWEEN_ELEMENTS = re.compile(r"[\s,\[\]]*")
_MOST_LAYOUTS = 10_000
_UNREADABLE = object()

# Numbers with a fraction stay text: money never passes through a float.
_decoder = json.JSONDecoder(parse_float=str, parse_constant=str)


class _Layout:
    """Which of a record's keys holds each field. A file has few layouts, so each is worked out once."""

    def __init__(self, keys: tuple[str, ...], deployment: Deployment) -> None:
        spelled = {column_key(key): key for key in keys}
        found = {
            name: [spelled[k] for k in field.keys if k in spelled]
            for name, field in deployment.fields.items()
        }
        self.fields = {name for name, paths in found.items() if paths}
        self.paths = [paths[0] if paths else None for paths in found.values()]
        self.alternatives = [paths for paths in found.values() if len(paths) == 2]


def read_json(source: Source, deployment: Deployment, findings: Findings) -> Iterator[Row]:
    layouts: dict[tuple[str, ...], _Layout] = {}
    for number, raw, record in _records(source):
        if not isinstance(record, dict):
            yield unreadable(number, raw, "not a JSON object", deployment)
            continue
        flat: dict[Any, Any] = _flatten(record, deployment) if dict in map(type, record.values()) else record
        if (layout := layouts.get(keys := tuple(flat))) is None:
            layout = _Layout(keys, deployment)
            if len(layouts) < _MOST_LAYOUTS:
                layouts[keys] = layout
            findings.fields |= layout.fields
            findings.first_columns = findings.first_columns or list(keys)
        for first, second in layout.alternatives:
            if flat[first] is None:
                flat[first] = flat[second]
        values = [v if v is None or type(v) is str else _text(v) for v in map(flat.get, layout.paths)]
        if "\\u" in raw and not _is_unicode(values):
            yield unreadable(number, raw, "half of a Unicode surrogate pair", deployment)
        else:
            yield (number, raw, None, *values)


def _flatten(record: dict[str, Any], deployment: Deployment, prefix: str = "") -> dict[str, Any]:
    """Adds dotted paths, as far down as some field reaches."""
    flat = {}
    for key, value in record.items():
        flat[prefix + key] = value
        if isinstance(value, dict) and (path := prefix + column_key(key)) in deployment.nested_paths:
            flat = _flatten(value, deployment, f"{path}.") | flat
    return flat


def _text(value: object) -> str:
    return str(value) if type(value) is int else json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def _is_unicode(values: list[str | None]) -> bool:
    try:
        "".join(filter(None, values)).encode()
    except UnicodeEncodeError:
        return False
    return True


def _records(source: Source) -> Iterator[tuple[int, str, object]]:
    with source.open_text(newline="\n") as file:
        if source.kind == "json values":
            yield from _elements(file, source)
            return
        for number, line in enumerate(file, start=1):
            if raw := line.strip().lstrip("\ufeff"):
                try:
                    yield number, raw, _decoder.decode(raw)
                except (ValueError, RecursionError):
                    yield number, raw, _UNREADABLE


def _elements(file: TextIO, source: Source) -> Iterator[tuple[int, str, object]]:
    """The values of one or more arrays, or values that simply follow each other."""
    text, position, number = "", 0, 0
    while True:
        position = _BETWEEN_ELEMENTS.match(text, position).end()  # type: ignore[union-attr]
        try:
            value, end = _decoder.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            rest, more = text[position:], file.read(_CHUNK)
            if more and len(rest) < _LONGEST_ELEMENT:
                text, position = rest + more, 0
                continue
            if not rest:
                return
            is_cut_off = isinstance(error, json.JSONDecodeError) and "}" not in text[error.pos :]
            if more or not is_cut_off:
                raise InputError(
                    f"{source.path}: element {number + 1} is not valid JSON, or is longer than "
                    f"{_LONGEST_ELEMENT:,} characters: {rest[:60]!r}"
                ) from None
            yield number + 1, rest, _UNREADABLE
            return
        number += 1
        yield number, text[position:end], value
        position = end
