"""Groups a table's files with their neighbours, in the column that the table grows by."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from hitparade.lake.frames import sql_time

CHUNK_BYTES = 64_000_000
FEWEST_FILES = 4
"""Fewer files than this are not worth merging."""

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
    """Stands for the files whose rows lie from `start` to before `end` in the table's growing column."""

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

    @property
    def has_small_files(self) -> bool:
        return self.size < self.files * CHUNK_BYTES // 8

    def holds(self, file: dict[str, Any]) -> bool:
        low = file.get(f"min.{_ORDER[self.table]}")
        return low is not None and self.start <= low < self.end

    def joined(self, later: "Chunk") -> "Chunk":
        return Chunk(
            self.table, self.start, max(self.end, later.end), self.files + later.files, self.size + later.size
        )


def pieces(table: str, files: Iterable[dict[str, Any]]) -> list[Chunk]:
    """Returns the smallest chunks that share no file, in order."""
    spans = []
    for file in files:
        low = file.get(f"min.{_ORDER[table]}")
        high = file.get(f"max.{_ORDER[table]}")
        if low is not None and high is not None:
            step = 1000 if _ORDER[table] == "as_of" else 1  # Delta keeps milliseconds.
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
