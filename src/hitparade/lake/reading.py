"""Reads the lake without Spark. `frames.py` reads it with Spark.

The `deltalake` package answers in milliseconds where a Spark job takes seconds. Its SQL is DataFusion's.
"""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder

from hitparade.config.model import Deployment
from hitparade.core.delta_access import has_table
from hitparade.core.folders import Folder, location_of, spark_url
from hitparade.lake.kept import Answer, Question, kept_table, latest_note
from hitparade.lake.opening import open_table
from hitparade.lake.renames import former_names
from hitparade.schemas.tables import DECLARED_TYPE, schema_json

# With this setting, a row's other columns are decoded only if the row passes the filter.
_SETTINGS = {"datafusion.execution.parquet.pushdown_filters": "true"}


class ReadableLake:
    """Reads the latest version of each table. `Lake` adds writing, and `ReadOnlyLake` holds one version."""

    def __init__(self, folder: Folder, deployment: Deployment) -> None:
        self.folder = folder
        self.deployment = deployment

    @cached_property
    def id(self) -> str:
        """Returns an id that stays the same when the lake is moved, copied or restored."""
        return str(self.open("definitions").metadata().id)

    @property
    def location(self) -> str:
        return location_of(self.folder)

    def path(self, table: str) -> str:
        return str(self.folder / table)

    def url(self, table: str) -> str:
        """Returns the table's location as Spark must be given it."""
        return spark_url(self.folder / table)

    def has(self, table: str) -> bool:
        return has_table(self.folder / table)

    def open(self, table: str) -> DeltaTable:
        return open_table(self.folder / table)

    def ask(self, table: str, question: Question[Answer]) -> Answer:
        """Calls `question` on the table, and remembers the answer until the table changes."""
        return kept_table(self.folder / table).ask(question)

    def size(self, table: str) -> int:
        """Returns the number of bytes in the table's data files."""
        return self.ask(table, _size)

    def files(self, table: str) -> pa.Table:
        """Lists the table's data files, with their statistics in columns such as `min.ts`."""
        return self.ask(table, _files)

    def identity(self, table: str) -> str:
        """Returns a text that changes with the table's content, and is empty until the first write."""
        return self.ask(table, _identity) if self.has(table) else ""

    def last_note(self, table: str) -> str | None:
        """Returns the `userMetadata` of the latest commit that has any."""
        return self.ask(table, latest_note)[1]

    def columns(self, table: str) -> Mapping[str, str]:
        """Maps each stored column's name in lower case to its spelling, which DataFusion insists on."""
        return self.ask(table, _columns)

    def logged_fields(self) -> dict[str, str]:
        """Returns the declared type of each field in the event log, by its name in lower case."""
        types = {f.name.lower(): f.metadata.get(DECLARED_TYPE) for f in self.open("events").schema().fields}
        return {"ts": "timestamp"} | {name: kind for name, kind in types.items() if kind}

    @cached_property
    def former_names(self) -> dict[str, list[str]]:
        """Maps each renamed field to the earlier fields whose stored values are its history."""
        stored = {field.name: field.metadata for field in self.open("events").schema().fields}
        return former_names(stored, self.deployment)

    def stored_names(self, field: str) -> list[str]:
        """Returns the columns that may hold a field's value. The first that is not null wins."""
        return [field, *self.former_names.get(field, ())]

    def schema_json(self, table: str) -> str:
        """Returns the schema that this deployment's writers give the table."""
        return schema_json(table, self.deployment, self.former_names if table == "events" else None)

    def rows(self, table: str) -> list[dict[str, Any]]:
        return self.query(table, f"SELECT * FROM {table}")

    def query(self, table: str, sql: str) -> list[dict[str, Any]]:
        return list(self.scan(table, sql))

    def scan(self, table: str, sql: str, *others: str) -> Iterator[dict[str, Any]]:
        """Yields the rows of a query on `table`. The query may also read those of `others` that exist."""
        # The rows do not pass through PyArrow, which imports pandas to convert a time.
        for batch in self._execute(table, sql, *others):
            names = batch.column_names
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield dict(zip(names, row, strict=True))

    def scan_columns(self, table: str, sql: str, *others: str) -> pa.RecordBatchReader:
        """Works like `scan`, but returns Arrow batches, for results of many rows."""
        return pa.RecordBatchReader.from_stream(self._execute(table, sql, *others))

    def _execute(self, table: str, sql: str, *others: str) -> Any:
        builder = QueryBuilder(_SETTINGS)
        for name in (table, *filter(self.has, others)):
            builder.register(name, self.open(name))
        return builder.execute(sql)


def _size(table: DeltaTable) -> int:
    return sum(table.get_add_actions().column("size_bytes").to_pylist())


def _files(table: DeltaTable) -> pa.Table:
    return pa.table(table.get_add_actions(flatten=True))


def _identity(table: DeltaTable) -> str:
    return f"{table.metadata().id}:{table.version()}" if table.version() else ""


def _columns(table: DeltaTable) -> Mapping[str, str]:
    return {field.name.lower(): field.name for field in table.schema().fields}
