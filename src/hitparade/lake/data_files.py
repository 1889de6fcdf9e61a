"""Writes and reads a Delta table's Parquet files without Spark. A new one counts once it is committed."""

import json
import uuid
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

from hitparade.core.delta_access import storage_options
from hitparade.core.errors import FILE_GONE, HitparadeError
from hitparade.core.folders import Folder, location_of

_INDEXED = ("ts", "log_position", "arrived_at", "as_of", "_id_hash", "_day")
_RISING = ("ts", "log_sequence", "log_offset", "_id_hash")
_SELDOM_REPEATED = (*_RISING, "event_id", "item_id", "user_id", "raw", "message")
_ROW_GROUP_BYTES = 48_000_000  # This much in memory is about the 16 MB on disk that a Spark task reads.
_MOST_GROUP_ROWS = 1_000_000
_EPOCH = datetime(1970, 1, 1)  # noqa: DTZ001


class DataFile(NamedTuple):
    name: str
    size: int
    statistics: str
    """These are in JSON, as Delta's log holds them."""


@dataclass(frozen=True)
class Destination:
    """Tells a task where a table's files go. It carries the credentials, which only the driver may have."""

    location: str
    schema: pa.Schema
    s3_options: Mapping[str, str] | None = field(repr=False)

    @classmethod
    def of(cls, table: Folder, schema: pa.Schema) -> "Destination":
        plain = pa.schema([(column.name, column.type) for column in schema])
        return cls(location_of(table), plain, storage_options(table))

    def files(self) -> Any:
        if self.s3_options is None:
            return SubTreeFileSystem(self.location, LocalFileSystem())
        from hitparade.core.storage import files_at  # A late import lets a worker start sooner.

        return files_at(self.location, self.s3_options)


class FileWriter(ExitStack):
    """Writes one file, or none if it gets no rows."""

    def __init__(self, destination: Destination) -> None:
        super().__init__()
        self._destination = destination
        self._schema = destination.schema
        self._name = f"part-{uuid.uuid4()}.snappy.parquet"
        self._waiting: list[pa.Table] = []
        self._waiting_bytes = 0
        self._count = 0
        self._stream: Any = None
        self._parquet: Any = None
        self._ends: dict[str, list[int]] = {name: [] for name in _INDEXED if name in self._schema.names}
        self._nulls = dict.fromkeys(self._ends, 0)

    def add(self, rows: pa.Table) -> None:
        """Columns go by their names in any case, as in Spark. Those that the rows lack are null."""
        if not len(rows):
            return
        given = dict(zip(map(str.lower, rows.column_names), rows.columns, strict=True))
        columns = [
            given[each.name.lower()] if each.name.lower() in given else pa.nulls(len(rows), each.type)
            for each in self._schema
        ]
        self._waiting.append(pa.Table.from_arrays(columns, schema=self._schema))
        self._waiting_bytes += rows.get_total_buffer_size()
        if self._waiting_bytes >= _ROW_GROUP_BYTES:
            self._write_waiting()

    def finish(self) -> DataFile | None:
        self._write_waiting()
        if self._parquet is None:
            return None
        self._parquet.close()
        size = self._stream.tell()
        self.close()
        return DataFile(self._name, size, self._statistics())

    def _write_waiting(self) -> None:
        if not self._waiting:
            return
        rows = pa.concat_tables(self._waiting)
        self._waiting = []
        self._waiting_bytes = 0
        if self._parquet is None:
            self._open()
        self._parquet.write_table(rows, min(len(rows), _MOST_GROUP_ROWS))
        self._count += len(rows)
        for name, ends in self._ends.items():
            self._nulls[name] += rows[name].null_count
            if rows[name].null_count < len(rows):
                ends += pc.min_max(rows[name].cast(pa.int64())).as_py().values()

    def _open(self) -> None:
        names = self._schema.names
        leaves = [f"{x.name}.list.element" if pa.types.is_list(x.type) else x.name for x in self._schema]
        self._stream = self.enter_context(self._destination.files().open_output_stream(self._name))
        writer = pq.ParquetWriter(
            self._stream,
            self._schema,
            use_dictionary=[name for name in leaves if name not in _SELDOM_REPEATED],
            column_encoding={name: "DELTA_BINARY_PACKED" for name in _RISING if name in names},
            write_statistics=list(self._ends),
            store_schema=False,
        )
        self._parquet = self.enter_context(writer)

    def _statistics(self) -> str:
        least: dict[str, object] = {}
        greatest: dict[str, object] = {}
        for name, ends in self._ends.items():
            if ends and pa.types.is_timestamp(self._schema.field(name).type):
                # Delta keeps milliseconds, so the span is widened to whole ones.
                least[name] = _time(min(ends) // 1000)
                greatest[name] = _time(-(-max(ends) // 1000))
            elif ends:
                least[name] = min(ends)
                greatest[name] = max(ends)
        return json.dumps(
            {"numRecords": self._count, "minValues": least, "maxValues": greatest, "nullCount": self._nulls}
        )


def read_files(
    table: Destination, names: Iterable[str], columns: Collection[str] | None = None
) -> Iterator[pa.RecordBatch]:
    """Yields the files' rows in that order, each file's with those of the `columns` that it has, or all."""
    wanted = columns and {name.lower() for name in columns}
    files = table.files()
    for name in names:
        try:
            stream = files.open_input_file(name)
        except FileNotFoundError:
            raise HitparadeError(f"{FILE_GONE}: {name}") from None
        with stream:
            file = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
            own = wanted and [name for name in file.schema_arrow.names if name.lower() in wanted]
            for batch in file.iter_batches(columns=own, use_threads=False):
                yield batch.cast(pa.schema(map(_without_views, batch.schema)))


def _without_views(column: pa.Field) -> pa.Field:
    """`deltalake` rewrites a file with views for its texts, which many of Arrow's functions refuse."""
    if pa.types.is_list(column.type):
        return column.with_type(pa.list_(_without_views(column.type.value_field)))
    plain = {pa.string_view(): pa.string(), pa.binary_view(): pa.binary()}
    return column.with_type(plain.get(column.type, column.type))


def merge_files(destination: Destination, names: Iterable[str]) -> DataFile | None:
    """Writes their rows into one new file, in that order."""
    with FileWriter(destination) as writer:
        for batch in read_files(destination, names):
            writer.add(pa.table(batch))
        return writer.finish()


def _time(milliseconds: int) -> str:
    return (_EPOCH + timedelta(milliseconds=milliseconds)).isoformat(timespec="milliseconds") + "Z"
