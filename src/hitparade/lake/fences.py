"""Keeps a writer that was paused past its lease from committing, whenever the pause began.

A writer first reads the table, then checks its lease, and then commits. Whoever takes a lease over first adds
a fence: a commit to each table that the lock guards. So if the check passed, the fence comes after what the
writer read, and stops it:

- The fence changes the table's metadata, which makes a commit of `deltalake` fail.
- Spark reads the table once more, out of our reach. So each of its writes carries the number after the one
  that was read, and Delta drops a write whose number is taken. The fence takes that number.
"""

import uuid

from deltalake import DeltaTable, Transaction

from hitparade.lake.kept import NO_UPKEEP, latest_note, noted
from hitparade.schemas.tables import TABLES

FENCE = "hitparade.fence"

_GUARDS = {
    **dict.fromkeys(("events", "quarantine"), "log"),
    **dict.fromkeys(("catalog", "catalog_history"), "catalog"),
    **dict.fromkeys(("news", "news_state"), "news"),
    **dict.fromkeys(("loads", "landed"), "load"),
    "definitions": "definitions",
    "file_rows": "file_rows",
    "moderation": "moderation",
}


def guard_of(table: str) -> str:
    """Returns the lock that the table's writers hold."""
    return _GUARDS.get(table, "batch")


def guarded_by(lock: str) -> list[str]:
    return [table for table in TABLES if guard_of(table) == lock]


def next_write_number(table: DeltaTable) -> int:
    return (table.transaction_version(FENCE) or 0) + 1


def add_fence(table: DeltaTable) -> None:
    commit = noted(latest_note(table)[1], [Transaction(FENCE, next_write_number(table))])
    table.alter.set_table_properties(
        {FENCE: uuid.uuid4().hex},
        raise_if_not_exists=False,
        commit_properties=commit,
        post_commithook_properties=NO_UPKEEP,
    )
