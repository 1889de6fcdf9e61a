"""Creating, opening and locking tables, and the few rows that the driver reads and writes itself.

This goes through the `deltalake` package, which takes milliseconds where a Spark job takes seconds.
"""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, QueryBuilder, Schema, write_deltalake
from filelock import FileLock, Timeout

from hitparade.config.model import Deployment
from hitparade.core.console import note
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.folders import Folder, S3Folder, has_table, location_of, storage_options, work_folder
from hitparade.lake.claim import claim_bucket
from hitparade.lake.kept import Answer, KeptTable, Question, kept_table, latest_note
from hitparade.lake.renames import former_names
from hitparade.schemas.formats import TABLE_FORMAT, require_readable
from hitparade.schemas.tables import DECLARED_TYPE, INDEXED_EVENT_COLUMNS, TABLES, schema_json

_FORMAT_PROPERTY = "hitparade.format"
HISTORY_SINCE = "hitparade.since"
"""A property of `catalog_history`: the first version of the catalog that it can give back."""

READ_AT_A_VERSION = ("catalog", "standings", "sealed")
"""A run names a version of these, and reads it however old it is. So Delta must not shorten their logs."""

_SHORTENS_LOG = "delta.enableExpiredLogCleanup"
_INDEXED_COLUMNS = {
    "events": INDEXED_EVENT_COLUMNS,
    "exclusions": 7,
    "limited": 7,
    "snapshots": 3,
    "standings": 1,
    "sealed": 1,
}


def _size(table: DeltaTable) -> int:
    return sum(table.get_add_actions().column("size_bytes").to_pylist())


def _files(table: DeltaTable) -> pa.Table:
    return pa.table(table.get_add_actions(flatten=True))


def _identity(table: DeltaTable) -> str:
    return f"{table.metadata().id}:{table.version()}" if table.version() else ""


class Lake:
    """Opening it creates the tables that are missing, and refuses those it cannot use."""

    def __init__(self, folder: Folder, deployment: Deployment) -> None:
        self.folder = folder
        self.deployment = deployment
        (self.work / "locks").mkdir(parents=True, exist_ok=True)
        with self.lock("create"):
            if isinstance(folder, S3Folder):
                if self.has("events"):  # says so, if the bucket cannot be read
                    self._create_or_check("events")
                claim_bucket(folder)
            for table in TABLES:
                self._create_or_check(table)
        self._check_field_types()

    @property
    def work(self) -> Path:
        return work_folder(self.folder)

    @cached_property
    def id(self) -> str:
        """It stays the same when the lake is moved, copied or restored."""
        return str(self.open("definitions").metadata().id)

    @property
    def location(self) -> str:
        return location_of(self.folder)

    @cached_property
    def former_names(self) -> dict[str, list[str]]:
        """By field, the earlier fields whose stored values are its history."""
        stored = {field.name: field.metadata for field in self.open("events").schema().fields}
        return former_names(stored, self.deployment)

    def stored_names(self, field: str) -> list[str]:
        """The columns that may hold a field's value, the first of which wins."""
        return [field, *self.former_names.get(field, ())]

    def schema_json(self, table: str) -> str:
        """The columns that writers give it, for this deployment."""
        return schema_json(table, self.deployment, self.former_names if table == "events" else None)

    def path(self, table: str) -> str:
        return str(self.folder / table)

    def size(self, table: str) -> int:
        """The bytes of its data files."""
        return self.ask(table, _size)

    def files(self, table: str) -> pa.Table:
        """Its data files, with their statistics in columns such as `min.ts`."""
        return self.ask(table, _files)

    @contextmanager
    def lock(self, name: str, holder: str | None = None, *, wait: bool = True) -> Iterator[None]:
        """Takes turns with other processes. The system releases the lock of one that dies."""
        lock, queue = (FileLock(self.work / "locks" / f"{each}.lock") for each in (name, f"{name}.next"))
        # Waiting is polling. Without the queue, a holder that lets go and asks again would always win.
        try:
            with queue.acquire(blocking=False) if wait else nullcontext():
                lock.acquire(blocking=False)
        except Timeout:
            if not wait:
                raise HitparadeError(f"{holder} is running for {self.deployment.name}.") from None
            if holder:
                note(f"{holder} is running for {self.deployment.name}; waiting for it to end.")
            with queue:
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def is_awaited(self, name: str) -> bool:
        return self.is_locked(f"{name}.next")

    def is_locked(self, name: str) -> bool:
        try:
            with self.lock(name, "A job", wait=False):
                return False
        except HitparadeError:
            return True

    def open(self, table: str) -> DeltaTable:
        return DeltaTable(self.path(table), storage_options=storage_options(self.folder))

    def kept(self, table: str) -> KeptTable:
        return kept_table(self.folder / table)

    def ask(self, table: str, question: Question[Answer]) -> Answer:
        """It takes no time while the table stays the same."""
        return self.kept(table).ask(question)

    def has(self, table: str) -> bool:
        return has_table(self.folder / table)

    def identity(self, table: str) -> str:
        """Changes with the table's content. Empty if nothing was ever written to it."""
        return self.ask(table, _identity) if self.has(table) else ""

    def rows(self, table: str) -> list[dict[str, Any]]:
        return self.query(table, f"SELECT * FROM {table}")

    def query(self, table: str, sql: str) -> list[dict[str, Any]]:
        result = QueryBuilder().register(table, self.open(table)).execute(sql)
        return list(pa.RecordBatchReader.from_stream(result).read_all().to_pylist())

    def add_rows(self, table: str, rows: list[dict[str, Any]], replacing: str | None = None) -> None:
        """With `replacing`, an SQL condition, the rows that meet it leave in the same commit."""
        opened = self.open(table)
        # A stored column keeps its comment, since Delta refuses to merge two wordings of one.
        stored = {field.name: field for field in opened.schema().fields}
        schema = Schema([stored.get(field.name, field) for field in self._schema(table).fields])
        data = pa.Table.from_pylist(rows, pa.schema(schema.to_arrow()))
        if replacing:
            write_deltalake(opened, data, mode="overwrite", predicate=replacing, schema_mode="merge")
        else:
            write_deltalake(opened, data, mode="append", schema_mode="merge")

    def last_note(self, table: str) -> str | None:
        """The `userMetadata` of the latest commit that has any."""
        return self.ask(table, latest_note)[1]

    def _create_or_check(self, table: str) -> None:
        if DeltaTable.is_deltatable(self.path(table), storage_options(self.folder)):
            properties = (opened := self.open(table)).metadata().configuration
            require_readable(f"The table {self.path(table)}", properties.get(_FORMAT_PROPERTY), TABLE_FORMAT)
            if table in READ_AT_A_VERSION and properties.get(_SHORTENS_LOG) != "false":
                opened.alter.set_table_properties({_SHORTENS_LOG: "false"})
            return
        self._create(table)
        if table == "definitions":  # So that another deployment's file is told from this one at once.
            row = {"generation": 0, "definition": self.deployment.definition, "number": 1}
            self.add_rows(table, [row | {"description": self.deployment.description}])

    def _create(self, table: str) -> None:
        properties = {_FORMAT_PROPERTY: str(TABLE_FORMAT)}
        if table in _INDEXED_COLUMNS:
            properties["delta.dataSkippingNumIndexedCols"] = str(_INDEXED_COLUMNS[table])
        if table in READ_AT_A_VERSION:
            properties[_SHORTENS_LOG] = "false"
        if table == "catalog_history":
            properties[HISTORY_SINCE] = str(self.open("catalog").version())
        DeltaTable.create(
            self.path(table),
            self._schema(table),
            "overwrite",
            description=TABLES[table],
            configuration=properties,
            storage_options=storage_options(self.folder),
            raise_if_key_not_exists=False,
        )

    def _schema(self, table: str) -> Schema:
        return Schema.from_json(schema_json(table, self.deployment))

    def _check_field_types(self) -> None:
        stored = {f.name.lower(): f.metadata.get(DECLARED_TYPE) for f in self.open("events").schema().fields}
        for name, field in self.deployment.fields.items():
            if (was := stored.get(name.lower()) or field.type) == field.type:
                continue
            with self.lock("log"):
                if not self.size("events"):  # a first try that stored nothing settles nothing
                    self._create("events")
                    return
            raise InputError(
                f"The event log holds '{name}' as {was}, so it cannot become {field.type}. Declare a field "
                "with a new name, and point it at the same column under `columns`. It keeps the history of "
                "an integer that becomes a decimal, and of a string that becomes a label."
            )
