"""Reads Parquet. Its typed columns become text, so that one set of rules cleans every source."""

import shutil
import tempfile
from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hitparade.config.model import Deployment, column_key
from hitparade.core.errors import InputError
from hitparade.events.files.rows import BATCH_ROWS, Findings, row_schema
from hitparade.events.files.source import SourceFile


def read_parquet(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[pa.RecordBatch]:
    with source.open_bytes() as file, tempfile.TemporaryFile() as unpacked:
        if hasattr(file, "mtime"):  # In a gzipped file, every seek backwards would start again.
            shutil.copyfileobj(file, unpacked)
            file = unpacked
        parquet = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
        # Spark writes instants as INT96, which Arrow takes for local times.
        in_utc = {column.path for column in parquet.schema if column.physical_type == "INT96"}
        findings.first_columns = _flatten(parquet.schema_arrow.empty_table()).column_names
        spelled = {column_key(name): name for name in findings.first_columns}
        paths = {
            name: next((spelled[key] for key in field.keys if key in spelled), None)
            for name, field in deployment.fields.items()
        }
        findings.fields.update(name for name, path in paths.items() if path)
        first_row = 1
        for batch in parquet.iter_batches(BATCH_ROWS):
            table = _flatten(pa.table(batch))
            empty = pa.nulls(len(batch), pa.string())
            texts = [_text(table, path, path in in_utc, source) if path else empty for path in paths.values()]
            numbers = pa.arange(first_row, first_row + len(batch))
            yield pa.record_batch([numbers, empty, empty, *texts], schema=row_schema(deployment))
            first_row += len(batch)


def single_valued(schema: pa.Schema) -> list[str]:
    return [
        field.name for field in _flatten(schema.empty_table()).schema if not pa.types.is_nested(field.type)
    ]


def _flatten(table: pa.Table) -> pa.Table:
    while any(pa.types.is_struct(kind) for kind in table.schema.types):
        table = table.flatten()
    return table


def _text(table: pa.Table, path: str, in_utc: bool, source: SourceFile) -> pa.Array:
    column = table[path].combine_chunks()
    if pa.types.is_timestamp(column.type):
        zone = "UTC" if in_utc or column.type.tz else None
        column = column.cast(pa.timestamp("us", zone), safe=False)
    elif pa.types.is_floating(column.type):
        return _float_text(column)
    try:
        return column.cast(pa.string())
    except pa.ArrowException:
        raise InputError(f"{source.path}: column '{path}' holds {column.type}, not single values") from None


def _float_text(column: pa.Array) -> pa.Array:
    """Undoes pandas' habits: it stores a missing number as NaN, and a column of ids with a gap as floats."""
    is_whole = pc.and_(pc.equal(pc.floor(column), column), pc.less(pc.abs(column), 2.0**63))
    whole = pc.if_else(is_whole, column, None).cast(pa.int64(), safe=False).cast(pa.string())
    return pc.coalesce(whole, pc.if_else(pc.is_nan(column), None, column).cast(pa.string()))
