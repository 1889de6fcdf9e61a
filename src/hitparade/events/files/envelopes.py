"""Does for a Parquet or Delta table of Debezium's envelopes what `events.debezium` does for a record."""

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.events.debezium import FLAG_KEY, TIME_KEY
from hitparade.events.files.delta import without_views


def with_deleted_rows(changes: pa.Table) -> pa.Table:
    """Any other table stays as it is."""
    columns = dict(zip(changes.column_names, changes.columns, strict=True))
    if FLAG_KEY in columns or not columns.keys() >= {"op", "before", "after"}:
        return changes
    before, after = (columns[name].cast(without_views(columns[name].type)) for name in ("before", "after"))
    is_delete = pc.and_(pc.equal(columns["op"].cast(pa.string()), "d").fill_null(False), after.is_null())
    if pa.types.is_struct(before.type) and pa.types.is_struct(after.type):
        # A schema that was inferred from keys alone has fewer members under `before`.
        after = pc.if_else(is_delete, before.cast(after.type), after)
    elif pa.types.is_null(after.type):
        after = before
    members = changes.select([name for name in ("source", "ts_ms") if name in columns]).flatten()
    times = [
        members[name].cast(pa.string()) for name in ("source.ts_ms", "ts_ms") if name in members.column_names
    ]
    marks = {FLAG_KEY: is_delete} | ({TIME_KEY: pc.coalesce(*times)} if times else {})
    return pa.table(columns | {"after": after} | marks)
