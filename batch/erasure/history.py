"""Deletes what the tables' old versions hold: their files, and the values that Delta's log quotes."""

from collections.abc import Iterable
from contextlib import nullcontext

import pyarrow as pa
from deltalake import CommitProperties, write_deltalake

from hitparade.batch.upkeep.vacuum import vacuum_table, versions_in_use
from hitparade.lake.commit_log import cut_log
from hitparade.lake.fences import guard_of
from hitparade.lake.loose_files import delete_folder
from hitparade.lake.shared_copies import STAGING
from hitparade.lake.tables import Lake

CATALOG_TABLES = ("catalog", "catalog_history")

_NEWS_TABLES = ("news", "news_state")
_ALWAYS = (
    "events",
    "quarantine",
    "moderation",
    "exclusions",
    "limited",
    "file_rows",
    "id_hashes",
    "standings",
    "sealed",
    *CATALOG_TABLES,
    *_NEWS_TABLES,
)
# The log has each file's least and greatest values, and in these tables an id can be one.
_QUOTED = (
    "quarantine",
    "moderation",
    *CATALOG_TABLES,
    "restatements",
    "withheld",
    "totals",
    "day_totals",
    "id_hashes",
    *_NEWS_TABLES,
)


def purge_old_versions(lake: Lake, others: Iterable[str]) -> None:
    """The caller holds the batch lock."""
    in_use = versions_in_use(lake)
    for table in (*_ALWAYS, *others):
        guard = guard_of(table)
        # In turn with its writers and the stream's merges, since a file that awaits its commit looks unused.
        with lake.lock("tidy"), nullcontext() if guard == "batch" else lake.lock(guard):
            vacuum_table(lake, table, 0, in_use.get(table))
            if table in _QUOTED and lake.identity(table):
                if table not in CATALOG_TABLES:  # Those were closed before the run.
                    close_history(lake, table)
                cut_log(lake, table, in_use.get(table) or lake.open(table).version())
    # Killed jobs leave rows in these, which may name the person. A stream of 0.1.0 wrote the second.
    for leftovers in (STAGING, "scratch"):
        delete_folder(lake.folder / leftovers)


def close_history(lake: Lake, table: str) -> None:
    """Adds a version that quotes no deleted row, and can be read without the earlier ones."""
    opened = lake.writable(table)
    note = lake.last_note(table)
    commit = CommitProperties(custom_metadata={"userMetadata": note} if note else None)
    nothing = pa.schema(opened.schema().to_arrow()).empty_table()
    write_deltalake(opened, nothing, mode="append", commit_properties=commit)
    lake.open(table).create_checkpoint()
