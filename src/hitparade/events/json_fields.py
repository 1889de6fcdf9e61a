"""Finds the text of each field in JSON records, a column at a time. Files and Kafka messages share it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment, column_key
from hitparade.events.decoding import decode

RECORDS_AT_ONCE = 2000
"""This many records fit the processor's cache, which matters since each column is a pass over them."""

_Record: TypeAlias = dict[str, Any]
_NOTHING: _Record = {}
NOT_AN_OBJECT = "not a JSON object"


def field_texts(values: Sequence[object], deployment: Deployment) -> tuple[dict[str, pa.Array], set[str]]:
    """Returns `_problem` and a column for each field, and then the fields that some record has a key for."""
    problems = [None if type(value) is dict else NOT_AN_OBJECT for value in values]
    found: dict[str, list[pa.Array]] = {}
    wanted = {key for field in deployment.fields.values() for key in field.keys}
    for key, column in _columns(_as_records(values), "", wanted, deployment.nested_paths):
        found.setdefault(key, []).append(_texts(column, problems))
    texts = {"_problem": pa.array(problems, pa.string())}
    named = set()
    for name, field in deployment.fields.items():
        if columns := [column for key in field.keys for column in found.get(key, ())]:
            named.add(name)
        texts[name] = pc.coalesce(*columns) if columns else pa.nulls(len(values), pa.string())
        if any(problems):
            texts[name] = pc.if_else(texts["_problem"].is_null(), texts[name], None)
    return texts, named


def _as_records(values: Sequence[object]) -> list[_Record]:
    return [value if type(value) is dict else _NOTHING for value in values]


def _columns(
    records: list[_Record], prefix: str, wanted: set[str], nested: Sequence[str]
) -> Iterator[tuple[str, list[object]]]:
    """Yields the values under each wanted key. A key with a dot comes before the nested one of its path."""
    paths = {key: prefix + column_key(key) for key in set[str]().union(*records)}
    paths = {key: path for key, path in paths.items() if path in wanted or path in nested}
    if len(set(paths.values())) < len(paths):  # A key has several spellings.
        records = [{paths[key]: value for key, value in r.items() if key in paths} for r in records]
        paths = {path: path for path in paths.values()}
    columns = {path: list(map(dict.get, records, repeat(key))) for key, path in paths.items()}
    yield from ((path, column) for path, column in columns.items() if path in wanted)
    for path in nested:
        if path in columns:  # An envelope may hold its object as a string.
            objects = [decode(value) if type(value) is str else value for value in columns[path]]
            yield from _columns(_as_records(objects), f"{path}.", wanted, nested)


def _texts(values: list[object], problems: list[str | None]) -> pa.Array:
    """Returns the values as text, and notes in `problems` those that have none."""
    with suppress(UnicodeEncodeError, pa.ArrowTypeError):
        return pa.array(values, pa.string())
    with suppress(UnicodeEncodeError, RecursionError):
        return pa.array([v if v is None or type(v) is str else _text(v) for v in values], pa.string())
    texts: list[bytes | None] = [None] * len(values)
    for row, value in enumerate(values):
        try:
            texts[row] = None if value is None else (value if type(value) is str else _text(value)).encode()
        except UnicodeEncodeError:
            problems[row] = "half of a Unicode surrogate pair"
        except RecursionError:
            problems[row] = NOT_AN_OBJECT
    return pa.array(texts, pa.string())


def _text(value: object) -> str:
    if type(value) is int:
        return str(value)
    if type(value) is bool:
        return "true" if value else "false"
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)
