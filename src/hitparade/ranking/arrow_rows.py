"""Keeps rows in Arrow from one step of a Spark job to the next.

Spark turns each row into its own format and back, which takes longer than most work on it. Here it only
schedules the tasks and carries parcels between them: a parcel is one row that holds a whole Arrow table.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from itertools import pairwise
from operator import methodcaller
from typing import TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from hitparade.events.arrays import gathered
from hitparade.ranking.totals import Numbers

ROWS_AT_ONCE = 500_000

TaskStep: TypeAlias = Callable[[Iterator[pa.Table]], Iterable[pa.Table]]
"""Takes all tables of one task."""

_Source: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterable[pa.Table]]

_BYTES_AT_ONCE = 64_000_000
_PARCEL_BYTES_AT_ONCE = 16_000_000


@dataclass(frozen=True)
class ArrowRows:
    """Describes rows that each task of `tasks` makes from what Spark hands it. Nothing has run yet."""

    tasks: DataFrame
    make: _Source

    @classmethod
    def of(
        cls, frame: DataFrame, columns: Sequence[str] | None = None, needed: Column | None = None
    ) -> "ArrowRows":
        """Returns these columns of the frame, or all. Rows that are not `needed` may be left out."""
        if (twin := _TWINS.get(frame)) is not None:
            return twin.each(methodcaller("select", columns or frame.columns))
        rows = frame if needed is None else frame.where(needed)
        rows = rows.select(*columns) if columns else rows
        return cls(rows, partial(gathered, rows=ROWS_AT_ONCE, size=_BYTES_AT_ONCE))

    def then(self, step: TaskStep) -> "ArrowRows":
        return ArrowRows(self.tasks, partial(_chained, self.make, step))

    def each(self, change: Callable[[pa.Table], pa.Table]) -> "ArrowRows":
        return self.then(partial(map, change))

    def as_frame(self, schema: StructType | str) -> DataFrame:
        """Hands the columns of `schema` to Spark."""
        columns = StructType.fromDDL(schema) if isinstance(schema, str) else schema
        assert isinstance(columns, StructType)
        typed = self.each(partial(_as_types, to_arrow_schema(columns)))
        return typed.twin_of(self.tasks.mapInArrow(partial(_as_batches, typed.make), columns))

    def twin_of(self, frame: DataFrame) -> DataFrame:
        """Notes that the frame has these very rows, so that `of` need not ask Spark for them."""
        _TWINS[frame] = self
        return frame


_TWINS = WeakKeyDictionary[DataFrame, ArrowRows]()


def exchange(sources: Sequence[ArrowRows], by: str, tasks: int | None = None) -> ArrowRows:
    """Brings the rows that agree in a column to one task. The sources' other columns may differ.

    Unless told, Spark chooses the number of tasks from the size of the parcels.
    """
    parts = tasks or int(sources[0].tasks.sparkSession.conf.get("spark.sql.shuffle.partitions") or 1)
    packed = (rows.then(partial(_packed, by, parts)).as_frame("part int, parcel binary") for rows in sources)
    parcels = reduce(DataFrame.union, packed)
    parcels = parcels.repartitionById(tasks, "part") if tasks else parcels.repartition("part")
    return ArrowRows(_spaced_out(parcels), _unpacked)


def _spaced_out(parcels: DataFrame) -> DataFrame:
    """Follows each parcel with nulls for its size, since Spark ends a batch by its number of rows.

    A task would otherwise get all its parcels at once, and past a gigabyte Spark all but stops.
    """
    rows = int(parcels.sparkSession.conf.get("spark.sql.execution.arrow.maxRecordsPerBatch") or 0)
    count = F.least(F.length("parcel") * (rows / _PARCEL_BYTES_AT_ONCE), F.lit(rows)).cast("int")
    nulls = F.array_repeat(F.lit(None).cast("binary"), count)
    return parcels.select(F.explode(F.concat(F.array("parcel"), nulls)).alias("parcel"))


def _chained(make: _Source, step: TaskStep, batches: Iterator[pa.RecordBatch]) -> Iterable[pa.Table]:
    return step(iter(make(batches)))


def _as_types(schema: pa.Schema, rows: pa.Table) -> pa.Table:
    return rows.select(schema.names).cast(schema)


def _as_batches(make: _Source, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for rows in make(batches):
        yield from rows.to_batches(ROWS_AT_ONCE)


def _packed(by: str, parts: int, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    for rows in filter(len, tables):
        # NumPy sorts numbers of up to 16 bits by radix.
        part_of = (hashes_in(rows[by].combine_chunks()) % parts).astype(np.min_scalar_type(parts))
        ordered = rows.take(np.argsort(part_of, kind="stable"))
        ends = np.cumsum(np.bincount(part_of, minlength=parts)).tolist()
        for part, (start, end) in enumerate(pairwise([0, *ends])):
            if start < end:
                yield pa.table({"part": [part], "parcel": _parcel(ordered[start:end])})


def hashes_in(column: pa.Array) -> Numbers:
    """Whole numbers are taken to be hashes already."""
    if pa.types.is_integer(column.type):
        return np.asarray(column)
    encoded = pc.dictionary_encode(column)
    different = encoded.dictionary.cast(pa.binary()).to_numpy(zero_copy_only=False)
    hashes = np.fromiter(map(zlib.crc32, different), np.uint32, len(different))
    return np.asarray(hashes.take(encoded.indices.to_numpy()))


def _parcel(rows: pa.Table) -> pa.Array:
    """Returns an array of one value. It is made from the buffer, which `pa.array` would copy slowly."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write_table(rows)
    content = sink.getvalue()
    return pa.Array.from_buffers(
        pa.binary(), 1, [None, pa.py_buffer(np.array([0, len(content)], "i4")), content]
    )


def _unpacked(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.Table]:
    for batch in batches:
        parcels = batch["parcel"]
        for row in np.flatnonzero(parcels.is_valid()):
            yield pa.ipc.open_stream(parcels[row].as_buffer()).read_all()
