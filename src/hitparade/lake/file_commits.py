"""Prepares the commit of files that executors have written. Callers hold the table's lock."""

from collections.abc import Iterable

import pyarrow as pa
from deltalake import Field, Schema
from deltalake.transaction import AddAction

from hitparade.core.clock import now
from hitparade.lake.data_files import DataFile, Destination
from hitparade.lake.kept import NO_UPKEEP, noted
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake


def file_destination(lake: ReadableLake, table: str) -> Destination:
    """Returns where to write files with the deployment's columns. Stored columns keep their spelling."""
    stored = lake.columns(table)
    wanted = pa.schema(_schema(lake, table).to_arrow())
    columns = [column.with_name(stored.get(column.name.lower(), column.name)) for column in wanted]
    return Destination.of(lake.folder / table, pa.schema(columns))


def addition(file: DataFile) -> AddAction:
    return AddAction(file.name, file.size, {}, now() // 1000, True, file.statistics)


def additions(lake: Lake, table: str, files: Iterable[DataFile]) -> list[AddAction]:
    """Returns the actions that add the files, after giving the table any columns that it lacks."""
    actions = list(map(addition, files))
    if actions and (missing := _missing_columns(lake, table)):
        commit = noted(lake.last_note(table))
        lake.writable(table).alter.add_columns(
            missing, commit_properties=commit, post_commithook_properties=NO_UPKEEP
        )
    return actions


def _missing_columns(lake: ReadableLake, table: str) -> list[Field]:
    stored = lake.columns(table)
    return [field for field in _schema(lake, table).fields if field.name.lower() not in stored]


def _schema(lake: ReadableLake, table: str) -> Schema:
    return Schema.from_json(lake.schema_json(table))
