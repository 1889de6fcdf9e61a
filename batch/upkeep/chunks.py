"""Rewrites a table a few files at a time, so that the stream never waits long for its turn to append."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from hitparade.batch.job import Job
from hitparade.lake.frames import sql_time

CHUNK_BYTES = 64_000_000

_ORDER = {
    "events": "log_position",
    "quarantine": "log_position",
    "exclusions": "found_at",
    "limited": "found_at",
    "snapshots": "as_of",
    "restatements": "as_of",
}
CHUNKED_TABLES = tuple(_ORDER)


@dataclass(frozen=True)
class Chunk:
    """The files whose rows lie from `start` to before `end`, in the column that the table grows by."""

    table: str
    start: int
    end: int
    files: int
    size: int

    @property
    def condition(self) -> str:
        column = _ORDER[self.table]
        start, end = map(sql_time if column == "as_of" else str, (self.start, self.end))
        return f"{column} >= {start} AND {column} < {end}"

    def joined(self, later: "Chunk") -> "Chunk":
        return Chunk(
            self.table, self.start, max(self.end, later.end), self.files + later.files, self.size + later.size
        )


def table_files(job: Job, table: str) -> list[dict[str, Any]]:
    """Their statistics, with times as instants: a stray one may lie outside what a datetime can hold."""
    files = pa.table(job.lake.open(table).get_add_actions(flatten=True))
    plain = [
        field.with_type(pa.int64()) if pa.types.is_timestamp(field.type) else field for field in files.schema
    ]
    return list(files.cast(pa.schema(plain)).to_pylist())


def pieces(table: str, files: Iterable[dict[str, Any]]) -> list[Chunk]:
    """The smallest chunks that share no file, in order."""
    spans = []
    for file in files:
        low, high = file.get(f"min.{_ORDER[table]}"), file.get(f"max.{_ORDER[table]}")
        if low is not None and high is not None:
            step = 1000 if _ORDER[table] == "as_of" else 1  # Delta keeps milliseconds
            spans.append((low, high + step, file["size_bytes"]))
    found: list[Chunk] = []
    for start, end, size in sorted(spans):
        piece = Chunk(table, start, end, 1, size)
        found.append(found.pop().joined(piece) if found and start < found[-1].end else piece)
    return found


def packed(neighbours: Iterable[Chunk]) -> Iterator[Chunk]:
    chunk = None
    for piece in neighbours:
        if chunk and chunk.size + piece.size > CHUNK_BYTES:
            yield chunk
            chunk = None
        chunk = chunk.joined(piece) if chunk else piece
    if chunk:
        yield chunk


def rewrite(
    job: Job,
    table: str,
    condition: str,
    *,
    into_files: int,
    change: Callable[[DataFrame], DataFrame] = lambda rows: rows,
) -> None:
    """Stores the rows that meet the condition again, after a `change`, or with no files, removes them."""
    with job.lake.lock("log") if table in ("events", "quarantine") else nullcontext():
        # As stored: with the fields that the deployment has lost, and without those it has gained.
        stored: DataFrame = job.spark.read.format("delta").load(job.lake.path(table))
        rows = change(stored.where(condition)).coalesce(into_files) if into_files else stored.limit(0)
        writer = rows.write.format("delta").mode("overwrite").option("replaceWhere", condition)
        # Readers look for the note in the latest commits, and Delta drops old ones.
        note = json.dumps(asdict(job.log.head())) if table == "events" else job.lake.last_note(table)
        (writer.option("userMetadata", note) if note else writer).save(job.lake.path(table))
