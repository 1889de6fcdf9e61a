"""The lake as an analyst opens it: nothing is created, locked or written, so read access is enough."""

from collections.abc import Iterator
from typing import Any

from deltalake import DeltaTable, QueryBuilder

from hitparade.config.model import Deployment
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.folders import Folder, storage_options
from hitparade.lake.kept import Answer, Question
from hitparade.lake.tables import Lake
from hitparade.schemas.formats import TABLE_FORMAT, require_readable
from hitparade.schemas.tables import DECLARED_TYPE

# A row's other columns are then decoded only if it passes the filter.
_SETTINGS = {"datafusion.execution.parquet.pushdown_filters": "true"}


def existing_lake(folder: Folder, deployment: Deployment) -> Lake:
    """For writing. It refuses a mistaken -c or home, where `Lake` would create tables."""
    ReadOnlyLake(folder, deployment)
    return Lake(folder, deployment)


class ReadOnlyLake(Lake):
    def __init__(self, folder: Folder, deployment: Deployment) -> None:
        self.folder = folder
        self.deployment = deployment
        self._opened: dict[str, DeltaTable] = {}
        if not self.has("events"):
            raise HitparadeError(
                f"{folder} holds no tables. Check -c and HITPARADE_HOME or HITPARADE_LAKE, "
                "or make them with `hitparade load` or `hitparade stream`."
            )

    def open(self, table: str) -> DeltaTable:
        """At one version, however often it is asked for."""
        if table not in self._opened:
            opened = super().open(table)
            found = opened.metadata().configuration.get("hitparade.format")
            require_readable(f"The table {self.path(table)}", found, TABLE_FORMAT)
            self._opened[table] = opened
        return self._opened[table]

    def ask(self, table: str, question: Question[Answer]) -> Answer:
        return question(self.open(table))

    def reopen(self, table: str, version: int | None = None) -> DeltaTable:
        """At that version from now on, or at the latest."""
        self.open(table)
        self._opened[table] = DeltaTable(self.path(table), version, storage_options(self.folder))
        return self._opened[table]

    def query(self, table: str, sql: str) -> list[dict[str, Any]]:
        return list(self.scan(table, sql))

    def scan(self, table: str, sql: str, *others: str) -> Iterator[dict[str, Any]]:
        builder = QueryBuilder(_SETTINGS)
        for name in (table, *filter(self.has, others)):
            builder.register(name, self.open(name))
        result = builder.execute(sql)
        # Not through PyArrow, which imports pandas to convert a time.
        for batch in result:
            names = batch.column_names
            for row in zip(*(column.to_pylist() for column in batch.columns), strict=True):
                yield dict(zip(names, row, strict=True))

    def logged_fields(self) -> dict[str, str]:
        """The declared type of each field in the event log, by its name in lower case."""
        types = {f.name.lower(): f.metadata.get(DECLARED_TYPE) for f in self.open("events").schema().fields}
        return {"ts": "timestamp"} | {name: kind for name, kind in types.items() if kind}

    def require_types(self, deployment: Deployment) -> None:
        logged = self.logged_fields()
        for name, field in deployment.fields.items():
            if (kind := logged.get(name.lower(), field.type)) != field.type:
                raise InputError(f"The event log holds '{name}' as {kind}, so it cannot be {field.type}.")
