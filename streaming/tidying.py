"""Keeps a tick as cheap after months as on the first day: merges the ticks' files, and shortens Delta's log.

It works beside the ticks, and takes the `log` lock only to commit.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import groupby
from threading import Event, Thread
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from deltalake import DeltaTable
from deltalake.transaction import AddAction, RemoveAction
from pyspark.sql import SparkSession

from hitparade.core.clock import now
from hitparade.core.console import warn
from hitparade.lake.commit_log import CHECKPOINT_EVERY, STREAMED_TABLES, last_checkpoint, shorten_log
from hitparade.lake.data_files import DataFile, Destination, merge_files
from hitparade.lake.pieces import CHUNK_BYTES, FEWEST_FILES, Chunk, packed, pieces
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.failures import root_cause

_COLUMNS = ["path", "size_bytes", "modification_time", "min.log_position", "max.log_position"]


class Tidier:
    def __init__(self, spark: SparkSession, lake: Lake) -> None:
        self._context = spark.sparkContext
        self._lake = lake
        self._tidied_at = {table: last_checkpoint(lake, table) for table in STREAMED_TABLES}
        self._thread: Thread | None = None
        self._is_stopping = Event()

    def follow_appends(self) -> None:
        """Brings the kept tables up to date ahead of the next commit, and starts any work that is due."""
        versions = {table: self._lake.ask(table, DeltaTable.version) for table in STREAMED_TABLES}
        due = {table: at for table, at in versions.items() if at - self._tidied_at[table] >= CHECKPOINT_EVERY}
        if due and not (self._thread and self._thread.is_alive()):
            self._tidied_at |= due
            self._thread = Thread(target=self._tidy_or_warn, args=due, name="tidier", daemon=True)
            self._thread.start()

    def stop(self) -> None:
        """Waits for the merge under way, and for the checkpoint."""
        self._is_stopping.set()
        if self._thread:
            self._thread.join()
        self._is_stopping.clear()

    def tidy(self, table: str) -> None:
        files = self._lake.files(table)
        listed = files.select(_COLUMNS).to_pylist() if _COLUMNS[-1] in files.column_names else []
        try:
            for chunk in worth_merging(pieces(table, listed)):
                if not self._is_stopping.is_set():
                    self._merge(table, [file for file in listed if chunk.holds(file)])
        finally:
            with self._lake.lock("tidy"):
                shorten_log(self._lake, table)

    def _tidy_or_warn(self, *tables: str) -> None:
        for table in tables:
            try:
                self.tidy(table)
            except Exception as error:
                if not self._is_stopping.is_set():
                    warn(f"could not tidy the table {table}: {root_cause(error)}. It is tried again later.")

    def _merge(self, table: str, files: list[dict[str, Any]]) -> None:
        files = sorted(files, key=lambda file: file["min.log_position"])
        paths = [unquote(file["path"]) for file in files]
        # An erasure waits for this lock before it deletes old files, so it leaves no copy of them behind.
        with self._lake.lock("tidy"):
            if not self._has_all(table, files):
                return
            destination = Destination.of(self._lake.folder / table, self._lake.ask(table, _stored_schema))
            merged = self._on_executor(partial(merge_files, destination), paths)
            with self._lake.lock("log"):
                if self._has_all(table, files):
                    actions: list[AddAction | RemoveAction] = [*_removals(files), *_additions(merged, files)]
                    self._lake.commit(table, actions, self._lake.last_note(table))
                elif merged:
                    with suppress(FileNotFoundError):
                        destination.files().delete_file(merged.name)

    def _has_all(self, table: str, files: list[dict[str, Any]]) -> bool:
        """Says whether the table still has the files. If a job rewrote one, a merge would undo that."""
        return {file["path"] for file in files} <= set(self._lake.files(table)["path"].to_pylist())

    def _on_executor(
        self, merge: Callable[[list[str]], DataFile | None], paths: list[str]
    ) -> DataFile | None:
        (merged,) = self._context.parallelize([paths], 1).map(merge).collect()
        return merged


def worth_merging(neighbours: list[Chunk]) -> Iterator[Chunk]:
    """Yields the chunks of small files to merge.

    A file waits until those after it are as large together, so a row is rewritten only a few times.
    """
    for is_small, group in groupby(neighbours, _is_small):
        stretch = list(group) if is_small else []
        first = 0
        later_size = sum(piece.size for piece in stretch)
        while first < len(stretch) and stretch[first].size > (later_size := later_size - stretch[first].size):
            first += 1
        yield from (chunk for chunk in packed(stretch[first:]) if chunk.files >= FEWEST_FILES)


def _is_small(piece: Chunk) -> bool:
    """Says whether to merge a piece.

    A merged file may grow once more. A backlog's files are left alone, as there is no time to spare.
    """
    return piece.size < CHUNK_BYTES // 2 if piece.files == 1 else piece.has_small_files


def _stored_schema(table: DeltaTable) -> pa.Schema:
    return pa.schema(table.schema().to_arrow())


def _removals(files: list[dict[str, Any]]) -> list[RemoveAction]:
    return [
        RemoveAction(unquote(file["path"]), False, now() // 1000, file["size_bytes"], {}) for file in files
    ]


def _additions(merged: DataFile | None, files: list[dict[str, Any]]) -> list[AddAction]:
    """Adds the merged file with the earliest of the old times, by which `status` tells when the log began."""
    written = min(file["modification_time"] for file in files)
    return [AddAction(merged.name, merged.size, {}, written, False, merged.statistics)] if merged else []
