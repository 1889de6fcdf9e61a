"""Has Spark's tasks read and write a table's Parquet files in Arrow, which is several times as fast."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import Schema
from deltalake.transaction import RemoveAction
from pyspark.sql import DataFrame, SparkSession

from hitparade.core.clock import now
from hitparade.events.arrays import gathered
from hitparade.lake.data_files import DataFile, Destination, FileWriter, read_files
from hitparade.lake.file_commits import addition, additions, file_destination
from hitparade.lake.kept import noted
from hitparade.lake.tables import Lake
from hitparade.ranking.arrow_rows import ROWS_AT_ONCE, ArrowRows


def read_arrow(
    spark: SparkSession, table: Destination, paths: Sequence[str], columns: Collection[str] | None = None
) -> ArrowRows:
    """Reads each file in a task of its own. `paths` are as Delta's log spells them."""
    numbers = spark.range(len(paths), numPartitions=max(len(paths), 1))
    return ArrowRows(numbers, partial(_read, table, list(map(unquote, paths)), columns))


def append_arrow(
    rows: ArrowRows,
    lake: Lake,
    table: str,
    *,
    note: str | None = None,
    removing: Collection[str] = (),
    apart_by: str | None = None,
) -> None:
    """Writes a file for each task, and commits them together. The files at the paths `removing` leave.

    With `apart_by`, a task writes a file for each value of that column in each of its tables.
    """
    added = additions(lake, table, write_files(rows, file_destination(lake, table), apart_by))
    removed = [RemoveAction(unquote(path), True, now() // 1000) for path in removing]
    if added or removed or note:
        opened = lake.writable(table)
        opened.create_write_transaction(
            [*added, *removed], "append", opened.schema(), commit_properties=noted(note)
        )


def overwrite_arrow(rows: DataFrame, lake: Lake, table: str) -> None:
    """Replaces the table's rows and its columns."""
    schema = Schema.from_json(rows.schema.toNullable().json())
    files = write_files(ArrowRows.of(rows), Destination.of(lake.folder / table, pa.schema(schema.to_arrow())))
    lake.writable(table).create_write_transaction(list(map(addition, files)), "overwrite", schema)


def write_files(rows: ArrowRows, destination: Destination, apart_by: str | None = None) -> list[DataFile]:
    write = partial(_write_apart, apart_by, destination) if apart_by else partial(_write, destination)
    files = rows.then(write).as_frame("name string, size long, statistics string")
    return [DataFile(*row) for row in files.collect()]


def _read(
    table: Destination, names: list[str], columns: Collection[str] | None, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.Table]:
    for batch in batches:
        for number in batch["id"].to_pylist():
            yield from gathered(read_files(table, [names[number]], columns), ROWS_AT_ONCE)


def _write(destination: Destination, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    with FileWriter(destination) as writer:
        for rows in tables:
            writer.add(rows)
        if file := writer.finish():
            yield pa.Table.from_pylist([file._asdict()])


def _write_apart(column: str, destination: Destination, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for rows in tables:
        for value in pc.unique(rows[column]):
            yield from _write(destination, iter([rows.filter(pc.equal(rows[column], value))]))
