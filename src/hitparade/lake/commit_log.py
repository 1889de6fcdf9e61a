"""Keeps Delta's own log of `events` and `quarantine` short, though they get a commit every second.

Delta's cleanup goes by age, and could drop the only commit that notes where the stream is. So it is off, and
`shorten_log` does its work. Checkpoints forget a removed file after an hour. Vacuum must know of it for
longer, so a commit's removals are copied to a folder of their own before the commit is deleted.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from pyarrow.fs import FileInfo, FileSelector

from hitparade.core.clock import DAY, Instant, now
from hitparade.core.delta_access import files_of
from hitparade.lake.kept import NO_UPKEEP, latest_note, noted
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake

STREAMED_TABLES = ("events", "quarantine")
CHECKPOINT_EVERY = 100
KEPT_VERSIONS = 1000
PROPERTIES = {
    "delta.enableExpiredLogCleanup": "false",
    "delta.checkpointInterval": str(CHECKPOINT_EVERY),
    "delta.deletedFileRetentionDuration": "interval 1 hours",
}

_REMOVALS = "_removals"
_LONGEST_SPARED = 7 * DAY  # `retention.versions` cannot be longer.


def last_checkpoint(lake: ReadableLake, table: str) -> int:
    """Returns the version of the table's last checkpoint, or 0."""
    with suppress(FileNotFoundError, ValueError):
        return int(json.loads(_read(files_of(lake.folder / table), "_delta_log/_last_checkpoint"))["version"])
    return 0


def shorten_log(lake: Lake, table: str) -> None:
    """Writes a checkpoint if one is due, and deletes old commits. The caller holds the `tidy` lock."""
    if (opened := lake.open(table)).version() < CHECKPOINT_EVERY:
        return
    if not PROPERTIES.items() <= opened.metadata().configuration.items():
        with lake.lock("log"):
            opened = lake.writable(table)
            commit = noted(lake.last_note(table))
            opened.alter.set_table_properties(
                PROPERTIES, commit_properties=commit, post_commithook_properties=NO_UPKEEP
            )
    if opened.version() - last_checkpoint(lake, table) >= CHECKPOINT_EVERY:
        opened.create_checkpoint()
    files = files_of(lake.folder / table)
    noted_in, _ = latest_note(opened)
    old = _before_checkpoint(files, min(opened.version() - KEPT_VERSIONS, noted_in))
    if removals := dict(_removals(files, old)):
        with files.open_output_stream(f"{_REMOVALS}/{_version(old[-1]):020}.json") as stream:
            stream.write(json.dumps(removals).encode())
    _delete(files, old)
    _delete(files, [each for each in _listed(files, _REMOVALS) if not _is_recent(each)])


def cut_log(lake: Lake, table: str, version: int) -> None:
    """Deletes the commits that the version can be read without. The caller has just vacuumed."""
    files = files_of(lake.folder / table)
    _delete(files, _before_checkpoint(files, version))


def removed_since(lake: ReadableLake, table: str, since: Instant) -> set[str]:
    """Returns the files that left the table after that time. The caller holds the `tidy` lock."""
    files = files_of(lake.folder / table)
    removals = dict(_removals(files, _listed(files, "_delta_log")))
    for each in _listed(files, _REMOVALS):
        removals |= json.loads(_read(files, each.path))
    return {path for path, time in removals.items() if time > since}


def _before_checkpoint(files: Any, version: int) -> list[FileInfo]:
    """Lists the log's files from before the last checkpoint at or below that version, oldest first."""
    numbered = sorted((each for each in _listed(files, "_delta_log") if _version(each) >= 0), key=_version)
    checkpoints = (_version(each) for each in numbered if ".checkpoint." in each.base_name)
    first = max((each for each in checkpoints if each <= version), default=0)
    return [each for each in numbered if _version(each) < first]


def _removals(files: Any, log: Iterable[FileInfo]) -> Iterator[tuple[str, Instant]]:
    for each in log:
        if each.base_name == f"{_version(each):020}.json" and _is_recent(each):
            for line in _read(files, each.path).splitlines():
                if b'"remove"' in line and (removal := json.loads(line).get("remove")):
                    yield unquote(removal["path"]), (removal.get("deletionTimestamp") or 0) * 1000


def _is_recent(file: FileInfo) -> bool:
    return bool(file.mtime_ns // 1000 > now() - _LONGEST_SPARED)


def _version(file: FileInfo) -> int:
    number = file.base_name.lstrip(".").partition(".")[0]
    return int(number) if number.isdecimal() else -1


def _listed(files: Any, folder: str) -> list[FileInfo]:
    return [each for each in files.get_file_info(FileSelector(folder, allow_not_found=True)) if each.is_file]


def _read(files: Any, path: str) -> bytes:
    with files.open_input_file(path) as stream:
        return bytes(stream.read())


def _delete(files: Any, listed: Iterable[FileInfo]) -> None:
    for each in listed:
        files.delete_file(each.path)
