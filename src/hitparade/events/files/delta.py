"""Reads a Delta table as its latest version has it, without the rows that were deleted or replaced."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa

from hitparade.core.errors import InputError

# A row with no id is known by its number, so the order must be the same each time.
_IN_ORDER = {"datafusion.execution.target_partitions": "1"}


def table_version(path: Path) -> str:
    """Returns a text that differs for every table, and changes with every commit."""
    with _opened(path) as table:
        return f"{table.metadata().id}:{table.version()}"


@contextmanager
def table_rows(path: Path) -> Iterator[pa.RecordBatchReader]:
    from deltalake import QueryBuilder

    with _opened(path) as table:
        rows = QueryBuilder(_IN_ORDER).register("source", table).execute("SELECT * FROM source")
        yield pa.RecordBatchReader.from_stream(rows)


def without_views(kind: pa.DataType) -> pa.DataType:
    """The reader gives text in views, which Arrow cannot `take` from. This returns the plain type."""
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(without_views(field.type)) for field in kind])
    if pa.types.is_map(kind):
        return pa.map_(without_views(kind.key_type), without_views(kind.item_type))
    if pa.types.is_list(kind):
        return pa.list_(without_views(kind.value_type))
    if pa.types.is_binary_view(kind):
        return pa.binary()
    return pa.string() if pa.types.is_string_view(kind) else kind


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    # Most commands are given no table, and the library is slow to import.
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        yield DeltaTable(path.absolute())
    except DeltaError as error:
        raise InputError(f"{path}: cannot read the Delta table: {str(error)[:300]}") from None
