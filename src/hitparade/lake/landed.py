"""Keeps the record of the source folder's files, so that a look at the folder reads only new ones."""

from collections.abc import Collection, Mapping
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from hitparade.core.clock import Instant
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder
from hitparade.events.files.folders import is_data_file
from hitparade.lake.loose_files import LooseFile, list_files
from hitparade.lake.reading import ReadableLake
from hitparade.lake.sql import sql_among
from hitparade.lake.tables import Lake


class Landed(NamedTuple):
    size: int
    """A file that was taken with its last line cut off keeps the size of that time, until it is replaced."""
    modified: Instant
    is_refused: bool

    def is_as(self, file: LooseFile) -> bool:
        return self.modified == file.modified and (self.is_refused or self.size == file.size)


def list_source_folder(folder: Folder) -> dict[str, LooseFile]:
    """Returns the files by their path or URL, the oldest first."""
    if isinstance(folder, Path) and not folder.is_dir():
        raise InputError(f"source.folder: there is no folder {folder}")
    files = sorted(list_files(folder), key=lambda file: (file.modified, file.name))
    if any("_delta_log" in PurePosixPath(file.name).parts for file in files):
        raise InputError(f"source.folder: {folder} holds a Delta table. Name it in `source.table`.")
    readable = (file for file in files if is_data_file(PurePosixPath(file.name)))
    return {str(folder / file.name).encode(errors="replace").decode(): file for file in readable}


def read_landed(lake: ReadableLake) -> Mapping[str, Landed]:
    """Returns each file as it was when it was last read, by its path or URL."""
    return lake.ask("landed", _by_place) if lake.has("landed") else {}


def refused_files(lake: ReadableLake) -> list[str]:
    return sorted(place for place, file in read_landed(lake).items() if file.is_refused)


def record_landed(lake: Lake, files: Mapping[str, Landed]) -> None:
    """The caller holds the `load` lock."""
    known = read_landed(lake)
    if rows := [{"place": place, **x._asdict()} for place, x in files.items() if known.get(place) != x]:
        places = {row["place"] for row in rows}
        lake.add_rows("landed", rows, None if places.isdisjoint(known) else sql_among("place", places))


def forget_landed(lake: Lake, places: Collection[str]) -> None:
    if places:
        lake.writable("landed").delete(sql_among("place", places))


def _by_place(table: DeltaTable) -> dict[str, Landed]:
    rows = pa.table(QueryBuilder().register("landed", table).execute("SELECT * FROM landed").read_all())
    return {row.pop("place"): Landed(**row) for row in rows.to_pylist()}
