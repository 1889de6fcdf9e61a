"""Reads Parquet and Delta. Their typed columns become text, so that one set of rules cleans every source."""

import json
import shutil
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hitparade.config.model import ELEMENT_KEY, Deployment, column_key
from hitparade.core.errors import InputError
from hitparade.events.arrays import gathered
from hitparade.events.files.delta import table_rows, without_views
from hitparade.events.files.envelopes import with_deleted_rows
from hitparade.events.files.names import leads_to
from hitparade.events.files.rows import BATCH_ROWS, Findings, row_schema
from hitparade.events.files.source import SourceFile
from hitparade.events.json_fields import NOT_SINGLE


class TypedRows(NamedTuple):
    schema: pa.Schema
    tables: Iterator[pa.Table]
    in_utc: set[str]
    """Spark writes instants as INT96, which Arrow takes for local times. These columns are such."""


def read_parquet(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[pa.RecordBatch]:
    with typed_rows(source) as rows:
        prepared = with_deleted_rows if deployment.duplicates == "latest" else lambda same: same
        no_rows = prepared(rows.schema.empty_table())
        findings.first_columns = flattened(no_rows, deployment.each).column_names
        spelled = {column_key(name): name for name in findings.first_columns}
        paths = {
            name: next((spelled[key] for key in field.keys if key in spelled), None)
            for name, field in deployment.sources.items()
        }
        findings.sources.update(name for name, path in paths.items() if path)
        wanted = [
            name
            for name in no_rows.column_names
            if any(leads_to(name, p) for p in (*paths.values(), deployment.each))
        ]
        sets = {name: path for name, path in paths.items() if path and deployment.sources[name].is_set}
        first_row = 1
        for nested in map(prepared, rows.tables):
            table = flattened(nested.select(wanted), deployment.each, sets.values())
            empty = pa.nulls(len(table), pa.string())
            texts = [
                (_set_text if name in sets else _text)(
                    table[path].combine_chunks(), path, rows.in_utc, source
                )
                if path
                else empty
                for name, path in paths.items()
            ]
            numbers = pa.arange(first_row, first_row + len(table))
            yield pa.record_batch([numbers, empty, empty, *texts], schema=row_schema(deployment.sources))
            first_row += len(table)


@contextmanager
def typed_rows(source: SourceFile) -> Iterator[TypedRows]:
    if source.kind == "delta":
        with table_rows(source.path) as reader:
            yield TypedRows(reader.schema, gathered(reader, BATCH_ROWS), set())
        return
    with source.open_bytes() as file, tempfile.TemporaryFile() as unpacked:
        if hasattr(file, "mtime"):  # In a gzipped file, every seek backwards would start again.
            shutil.copyfileobj(file, unpacked)
            file = unpacked
        parquet = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
        columns = (column for column in parquet.schema if column.physical_type == "INT96")
        in_utc = {column.path.replace(".list.element", "") for column in columns}
        yield TypedRows(parquet.schema_arrow, map(pa.table, parquet.iter_batches(BATCH_ROWS)), in_utc)


def flattened(table: pa.Table, each: str | None = None, sets: Collection[str] = ()) -> pa.Table:
    """Gives each member of a struct a column, and each element of the lists on the path `each` a row.

    Those rows keep no other lists than the columns `sets`.
    """
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    lists = [field.name for field in table.schema if is_list(field.type) and leads_to(field.name, each)]
    if not lists:
        return table
    column = table[lists[0]].combine_chunks()
    lengths = np.asarray(pc.list_value_length(column).fill_null(0))
    rows = np.repeat(np.arange(len(column)), lengths)
    positions = pa.array(np.arange(len(rows)) - np.searchsorted(rows, rows)).cast(pa.string())
    others = (name for name in table.column_names if name != lists[0])
    columns = {name: _repeatable(table[name], is_set=name in sets).take(rows) for name in others}
    if ELEMENT_KEY in columns:
        positions = pc.binary_join_element_wise(columns[ELEMENT_KEY], positions, ":")
    return flattened(pa.table(columns | {lists[0]: column.flatten(), ELEMENT_KEY: positions}), each, sets)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _repeatable(column: pa.ChunkedArray, *, is_set: bool) -> pa.ChunkedArray:
    if (
        pa.types.is_nested(column.type) and not is_set
    ):  # Only its type is needed, to refuse a field's reading.
        return pa.chunked_array([pa.nulls(len(column), pa.list_(pa.null()))])
    return column.cast(without_views(column.type))


def _set_text(column: pa.Array, path: str, in_utc: set[str], source: SourceFile) -> pa.Array:
    """Returns each list as JSON. The cleaner rejects the rows that have objects or lists inside."""
    if not pa.types.is_nested(column.type):
        return _text(column, path, in_utc, source)
    if is_list(column.type) and not pa.types.is_nested(column.type.value_type):
        offsets = np.append(0, np.cumsum(pc.list_value_length(column).fill_null(0)))
        texts = _text(column.flatten(), path, in_utc, source)
        column = pa.LargeListArray.from_arrays(offsets, texts, mask=column.is_null())
    lists = (
        None if each is None else json.dumps(each, ensure_ascii=False, default=str)
        for each in column.to_pylist()
    )
    return pa.array(lists, pa.string())


def _text(column: pa.Array, path: str, in_utc: set[str], source: SourceFile) -> pa.Array:
    if isinstance(column.type, pa.UuidType):
        texts = (content and str(uuid.UUID(bytes=content)) for content in column.storage.to_pylist())
        return pa.array(texts, pa.string())
    if pa.types.is_nested(column.type):
        raise InputError(f"{source.path}: column '{path}' {NOT_SINGLE}")
    if pa.types.is_timestamp(column.type):
        zone = "UTC" if path in in_utc or column.type.tz else None
        column = column.cast(pa.timestamp("us", zone), safe=False)
    elif pa.types.is_floating(column.type):
        return _float_text(column)
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        raise InputError(
            f"{source.path}: column '{path}' holds {column.type} that is not UTF-8 text"
        ) from None


def _float_text(column: pa.Array) -> pa.Array:
    """Undoes pandas' habits: it stores a missing number as NaN, and a column of ids with a gap as floats."""
    is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
    whole = pc.if_else(is_whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.coalesce(whole, pc.if_else(pc.is_nan(column), None, column).cast(pa.string()))
