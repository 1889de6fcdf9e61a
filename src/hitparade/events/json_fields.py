"""Finds the text of each field in JSON records, a column at a time. Files and Kafka messages share it."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import repeat
from types import NoneType
from typing import Any, NamedTuple, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment, column_key
from hitparade.events.debezium import DELETE_KEYS, is_delete, is_truncation, with_deleted_row
from hitparade.events.decoding import decode
from hitparade.events.passing import DELETE, TRUNCATION

RECORDS_AT_ONCE = 2000
"""This many records fit the processor's cache, which matters since each column is a pass over them."""

_Record: TypeAlias = dict[str, Any]
_NOTHING: _Record = {}
NOT_AN_OBJECT = "not a JSON object"
NOT_SINGLE = (
    "is a list or an object where one value belongs: "
    "use a field of the type `labels`, or `each`, or the path of one member"
)


class Problem(str):
    """Stands for a record that gives no event, and says why."""


def field_texts(values: Sequence[object], deployment: Deployment) -> tuple[dict[str, pa.Array], set[str]]:
    """Returns `_problem` and a column for each of `sources`, and then those that a record has a key for."""
    problems = [None if type(v) is dict else v if type(v) is Problem else NOT_AN_OBJECT for v in values]
    records = _as_records(values)
    keys = set[str]().union(*records)
    if not DELETE_KEYS.isdisjoint(keys):
        is_passed, kind = is_delete, DELETE
        if deployment.duplicates == "latest":
            is_passed, kind = is_truncation, TRUNCATION
            records = list(map(with_deleted_row, records))
            keys = set[str]().union(*records)
        problems = [kind if is_passed(r) else problem for r, problem in zip(records, problems, strict=True)]
    found: dict[str, list[_Column]] = {}
    wanted = {key for source in deployment.sources.values() for key in source.keys}
    for key, column in _columns(records, keys, "", wanted, deployment.nested_paths):
        found.setdefault(key, []).append(_as_column(key, column, problems))
    texts = {}
    named = set()
    for name, source in deployment.sources.items():
        if columns := [column for key in source.keys for column in found.get(key, ())]:
            named.add(name)
        if not source.is_set and name.partition("#")[0] in (*deployment.key_fields, *deployment.unique):
            _require_single(source.source, columns, problems)
        texts[name] = (
            pc.coalesce(*(c.texts for c in columns)) if columns else pa.nulls(len(values), pa.string())
        )
    reasons = pa.array(problems, pa.string())
    if any(problems):
        texts = {name: pc.if_else(reasons.is_null(), column, None) for name, column in texts.items()}
    return {"_problem": reasons} | texts, named


class _Column(NamedTuple):
    texts: pa.Array
    nested_rows: Sequence[int] = ()
    """In these rows the value is a list or an object, and the text is its JSON."""


def _require_single(source: str, columns: list[_Column], problems: list[str | None]) -> None:
    for number, column in enumerate(columns):
        for row in column.nested_rows:
            if not any(better.texts[row].is_valid for better in columns[:number]):
                problems[row] = problems[row] or f"{source} {NOT_SINGLE}"


def _as_records(values: Sequence[object]) -> list[_Record]:
    return [value if type(value) is dict else _NOTHING for value in values]


def _columns(
    records: list[_Record], keys: set[str], prefix: str, wanted: set[str], nested: Sequence[str]
) -> Iterator[tuple[str, list[object]]]:
    """Yields the values under each wanted key. A key with a dot comes before the nested one of its path."""
    paths = {key: prefix + column_key(key) for key in keys}
    paths = {key: path for key, path in paths.items() if path in wanted or path in nested}
    if len(set(paths.values())) < len(paths):  # A key has several spellings.
        records = [{paths[key]: value for key, value in r.items() if key in paths} for r in records]
        paths = {path: path for path in paths.values()}
    columns = {path: list(map(dict.get, records, repeat(key))) for key, path in paths.items()}
    yield from ((path, column) for path, column in columns.items() if path in wanted)
    for path in nested:
        if path in columns:  # An envelope may hold its object as a string.
            inner = _as_records([decode(value) if type(value) is str else value for value in columns[path]])
            yield from _columns(inner, set[str]().union(*inner), f"{path}.", wanted, nested)


def _as_column(key: str, values: list[object], problems: list[str | None]) -> _Column:
    """Returns the values as text, and notes in `problems` those that have none."""
    with suppress(UnicodeError, pa.ArrowTypeError, pa.ArrowInvalid):
        return _Column(pa.array(values, pa.string()))
    kinds = set(map(type, values))
    if kinds <= {int, NoneType}:
        with suppress(OverflowError):
            return _Column(pa.array(values, pa.int64()).cast(pa.string()))
    is_plain = kinds.isdisjoint((list, dict))
    nested_rows = [] if is_plain else [row for row, value in enumerate(values) if type(value) in (list, dict)]
    with suppress(UnicodeError, RecursionError):
        plain = [v if v is None or type(v) is str else _text(v) for v in values]
        return _Column(pa.array(plain, pa.string()), nested_rows)
    texts: list[bytes | None] = [None] * len(values)
    for row, value in enumerate(values):
        try:
            texts[row] = None if value is None else (value if type(value) is str else _text(value)).encode()
        except UnicodeDecodeError:
            problems[row] = problems[row] or f"{key} holds bytes that are not UTF-8"
        except UnicodeEncodeError:
            problems[row] = problems[row] or "half of a Unicode surrogate pair"
        except RecursionError:
            problems[row] = NOT_AN_OBJECT
    return _Column(pa.array(texts, pa.string()), nested_rows)


def _text(value: object) -> str:
    if type(value) is int:
        return str(value)
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is bytes:
        return value.decode()
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=bytes.decode)
