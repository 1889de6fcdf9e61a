"""Opens a Delta table without Spark, and refuses one whose format this release cannot read."""

from deltalake import DeltaTable

from hitparade.core.delta_access import storage_options
from hitparade.core.folders import Folder
from hitparade.schemas.formats import TABLE_FORMAT, require_readable

FORMAT_PROPERTY = "hitparade.format"


def open_table(folder: Folder, version: int | None = None) -> DeltaTable:
    table = DeltaTable(str(folder), version, storage_options(folder))
    require_readable(f"The table {folder}", table.metadata().configuration.get(FORMAT_PROPERTY), TABLE_FORMAT)
    return table
