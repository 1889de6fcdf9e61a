"""Creates and locks the lake's tables, and writes the few rows that need no Spark job."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, Schema, Transaction, write_deltalake
from deltalake.transaction import AddAction, RemoveAction

from hitparade.config.model import Deployment
from hitparade.core.console import note
from hitparade.core.delta_access import storage_options
from hitparade.core.errors import BusyError, InputError
from hitparade.core.folders import Folder
from hitparade.lake.fences import add_fence, guard_of, guarded_by
from hitparade.lake.kept import KeptTable, Question, kept_table
from hitparade.lake.locks import Locks
from hitparade.lake.opening import FORMAT_PROPERTY
from hitparade.lake.reading import ReadableLake
from hitparade.schemas.formats import TABLE_FORMAT
from hitparade.schemas.tables import INDEXED_EVENT_COLUMNS, TABLES, schema_json

HISTORY_SINCE = "hitparade.since"
"""This property of `catalog_history` is the first version of the catalog that it can give back."""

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


class Lake(ReadableLake):
    """Adds writing to the reader. Opening it creates missing tables, and refuses those it cannot use."""

    def __init__(self, folder: Folder, deployment: Deployment) -> None:
        super().__init__(folder, deployment)
        self._locks.prepare()
        with self.lock("create"):
            for table in TABLES:
                self._create_or_check(table)
        self._check_field_types()

    @cached_property
    def _locks(self) -> Locks:
        return Locks(self.folder, self._fence)

    def lock(
        self, name: str, holder: str | None = None, *, wait: bool = True
    ) -> AbstractContextManager[None]:
        """Takes turns with other processes. `holder` names the kind of job that may have the lock."""

        def on_wait() -> None:
            if not wait:
                raise BusyError(f"{holder} is running for {self.deployment.name}.")
            if holder:
                note(f"{holder} is running for {self.deployment.name}; waiting for it to end.")

        return self._locks.holding(name, on_wait, may_jump_queue=not wait)

    def is_awaited(self, name: str) -> bool:
        return self.is_locked(f"{name}.next")

    def is_locked(self, name: str) -> bool:
        return self._locks.is_held(name)

    def require_turn(self, table: str | None = None) -> None:
        """Raises if this job has lost a lease. A writer calls it between reading a table and committing."""
        self._locks.require_leases(table and guard_of(table))

    def writable(self, table: str) -> DeltaTable:
        """Opens the table for one write."""
        opened = self.open(table)
        self.require_turn(table)
        return opened

    def kept(self, table: str) -> KeptTable:
        return kept_table(self.folder / table)

    def commit(
        self,
        table: str,
        actions: Sequence[AddAction | RemoveAction],
        note: str | None,
        transactions: list[Transaction] | None = None,
        answers: Mapping[Question[Any], object] | None = None,
    ) -> None:
        """Commits to a table that is kept open. The `answers` that the writer knows save reading it back."""
        self.kept(table).commit(
            actions, note, transactions, answers, before=partial(self.require_turn, table)
        )

    def add_rows(self, table: str, rows: list[dict[str, Any]], replacing: str | None = None) -> None:
        """With `replacing`, an SQL condition, the rows that meet it leave in the same commit."""
        opened = self.writable(table)
        # A stored column keeps its comment, since Delta refuses to merge two wordings of one.
        stored = {field.name: field for field in opened.schema().fields}
        schema = Schema([stored.get(field.name, field) for field in self._schema(table).fields])
        data = pa.Table.from_pylist(rows, pa.schema(schema.to_arrow()))
        if replacing:
            write_deltalake(opened, data, mode="overwrite", predicate=replacing, schema_mode="merge")
        else:
            write_deltalake(opened, data, mode="append", schema_mode="merge")

    def _fence(self, lock: str, require_lease: Callable[[], None]) -> None:
        for table in guarded_by(lock):
            opened = self.open(table)
            require_lease()  # A fence that came late would stop the rightful holder's write.
            add_fence(opened)

    def _create_or_check(self, table: str) -> None:
        if DeltaTable.is_deltatable(self.path(table), storage_options(self.folder)):
            opened = self.open(table)
            if table in READ_AT_A_VERSION and opened.metadata().configuration.get(_SHORTENS_LOG) != "false":
                opened.alter.set_table_properties({_SHORTENS_LOG: "false"})
            return
        self._create(table)
        if table == "definitions":  # This row lets another deployment's file be refused at once.
            row = {"generation": 0, "definition": self.deployment.definition, "number": 1}
            self.add_rows(table, [row | {"description": self.deployment.description}])

    def _create(self, table: str) -> None:
        properties = {FORMAT_PROPERTY: str(TABLE_FORMAT)}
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
        stored = self.logged_fields()
        for name, field in self.deployment.fields.items():
            if (was := stored.get(name.lower(), field.type)) == field.type:
                continue
            with self.lock("log"):
                if not self.size("events"):  # A first try that stored nothing settles nothing.
                    self._create("events")
                    return
            raise InputError(
                f"The event log holds '{name}' as {was}, so it cannot become {field.type}. Declare a field "
                "with a new name, and point it at the same column under `columns`. It keeps the history of "
                "an integer that becomes a decimal, and of text that becomes a label or a set."
            )
