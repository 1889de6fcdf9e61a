"""Opens the lake as an analyst does: nothing is created, locked or written, so read access is enough."""

from deltalake import DeltaTable

from hitparade.config.model import Deployment
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.folders import Folder
from hitparade.lake.kept import Answer, Question
from hitparade.lake.opening import open_table
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake


def existing_lake(folder: Folder, deployment: Deployment) -> Lake:
    """Opens a lake for writing. It refuses a mistaken -c or home, where `Lake` would create tables."""
    ReadOnlyLake(folder, deployment)
    return Lake(folder, deployment)


class ReadOnlyLake(Lake):
    """Reads each table at the version that it first saw, so that all its answers agree."""

    def __init__(self, folder: Folder, deployment: Deployment) -> None:
        ReadableLake.__init__(self, folder, deployment)
        self._opened: dict[str, DeltaTable] = {}
        if not self.has("events"):
            raise HitparadeError(
                f"{folder} holds no tables. Check -c and HITPARADE_HOME or HITPARADE_LAKE, "
                "or make them with `hitparade load` or `hitparade stream`."
            )

    def open(self, table: str) -> DeltaTable:
        if table not in self._opened:
            self._opened[table] = super().open(table)
        return self._opened[table]

    def ask(self, table: str, question: Question[Answer]) -> Answer:
        return question(self.open(table))

    def reopen(self, table: str, version: int | None = None) -> DeltaTable:
        """Reads the table at that version from here on, or else at the one that is latest at this moment."""
        self._opened[table] = open_table(self.folder / table, version)
        return self._opened[table]

    def require_types(self, deployment: Deployment) -> None:
        logged = self.logged_fields()
        for name, field in deployment.fields.items():
            if (kind := logged.get(name.lower(), field.type)) != field.type:
                raise InputError(f"The event log holds '{name}' as {kind}, so it cannot be {field.type}.")
