"""Finds the files behind a user's arguments, and reads what their folders' names say."""

from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from urllib.parse import unquote

from hitparade.config.model import column_key
from hitparade.core.errors import InputError

_SUFFIXES = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".parquet", ".gz", ""}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def find_files(arguments: Iterable[str | Path]) -> tuple[list[Path], list[Path]]:
    """Returns the files and Delta tables to read, and the files that are passed over for their names."""
    files: list[Path] = []
    passed_over: list[Path] = []
    for path in map(Path, arguments):
        if path.is_dir():
            visible = list(_visible_in(path))
            readable = [each for each in visible if each.is_dir() or each.suffix.lower() in _SUFFIXES]
            # Beside other data, a workbook is as likely its origin, or notes on it.
            readable = readable or [file for file in visible if file.suffix.lower() == ".xlsx"]
            if not readable:
                raise InputError(f"{path}: the folder holds no CSV, TSV, Excel, JSON or Parquet file")
            files += readable
            passed_over += sorted(set(visible) - set(readable))
        elif path.is_file():
            files.append(path)
        elif path.exists():
            raise InputError(f"{path}: a pipe or device cannot be read twice; save it as a file first")
        else:
            raise InputError(f"{path}: no such file or folder")
    for path in files:
        _require_whole_table(path)
    return files, passed_over


def is_data_file(name: PurePath) -> bool:
    """Says whether a file with that path from a folder is one of its files of events."""
    is_hidden = _is_hidden(name.name, is_folder=False) or any(
        _is_hidden(folder, is_folder=True) for folder in name.parent.parts
    )
    return not is_hidden and name.suffix.lower() in {*_SUFFIXES, ".xlsx"}


def partition_values(file: Path) -> dict[str, str | None]:
    """Returns the value of each column that a folder on the file's path is named for."""
    pairs = (folder.split("=", 1) for folder in file.absolute().parent.parts if "=" in folder[1:])
    return {
        column_key(unquote(name)): None if value == _NULL_PARTITION else unquote(value)
        for name, value in pairs
    }


def _is_delta_table(folder: Path) -> bool:
    return (folder / "_delta_log").is_dir()


def _is_hidden(name: str, *, is_folder: bool) -> bool:
    """Spark, editors and file managers leave files such as _SUCCESS and .DS_Store beside the data."""
    return name[0] in "._~" and not (is_folder and "=" in name)


def _visible_in(folder: Path) -> Iterator[Path]:
    if _is_delta_table(folder):
        yield folder
        return
    for path in sorted(folder.iterdir()):
        if _is_hidden(path.name, is_folder=path.is_dir()):
            continue
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink():
            yield from _visible_in(path)


def _require_whole_table(path: Path) -> None:
    """Refuses a table's own data file, since only its log says which rows were deleted or replaced."""
    if path.suffix == ".parquet" and (table := next(filter(_is_delta_table, path.absolute().parents), None)):
        raise InputError(
            f"{path}: it is part of a Delta table, and may hold deleted rows. Name {table} itself."
        )
