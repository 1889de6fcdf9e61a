"""Deletes the files that no table holds any more. It runs beside their writers."""

from contextlib import suppress

from hitparade.core.clock import HOUR, Duration, now
from hitparade.core.delta_access import files_of
from hitparade.lake.commit_log import STREAMED_TABLES, removed_since, shorten_log
from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.lake.seals import read_seal
from hitparade.lake.shared_copies import delete_abandoned_copies
from hitparade.lake.tables import READ_AT_A_VERSION, Lake
from hitparade.schemas.tables import TABLES


def vacuum(lake: Lake) -> int:
    """Returns the bytes freed."""
    in_use = versions_in_use(lake)
    age = lake.deployment.retention.versions
    for table in READ_AT_A_VERSION:
        if in_use[table] == (opened := lake.open(table)).version():
            opened.cleanup_metadata()
    with lake.lock("tidy"):
        for table in STREAMED_TABLES:
            shorten_log(lake, table)
    delete_abandoned_copies(lake.folder)
    return sum(vacuum_table(lake, table, age, in_use.get(table)) for table in TABLES)


def versions_in_use(lake: Lake) -> dict[str, int | None]:
    """Returns the versions that the last run reads. After a blocked or dead run, they are not the latest."""
    boundary = latest_full_run(read_runs(lake))
    seal = read_seal(lake)
    return {
        "standings": boundary.standings_version if boundary else None,
        "sealed": seal.version if seal else None,
        "catalog": (boundary and boundary.revision.catalog) or None,
    }


def vacuum_table(lake: Lake, table: str, age: Duration, kept_version: int | None) -> int:
    unused = lake.open(table).vacuum(
        -(-age // HOUR),
        dry_run=True,
        enforce_retention_duration=False,
        full=True,
        keep_versions=None if kept_version is None else [kept_version],
    )
    if age and table in STREAMED_TABLES:  # Their checkpoints forget a removed file too soon.
        with lake.lock("tidy"):
            spared = removed_since(lake, table, now() - age)
        unused = [path for path in unused if path not in spared]
    lake.require_turn(table)
    files = files_of(lake.folder / table)
    freed = 0
    for file in files.get_file_info(unused):
        # A newer one may belong to an append that is about to commit.
        if file.is_file and (not age or file.mtime_ns // 1000 < now() - age):
            with suppress(FileNotFoundError):
                files.delete_file(file.path)
                freed += file.size
                files.delete_file(f".{file.path}.crc")
    return freed
