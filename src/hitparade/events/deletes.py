"""Makes a row of the log of each delete, under `duplicates: latest`.

A database may send only the key, and fill the other columns with nulls or zeros. So a delete needs nothing
but its id, and whatever else cannot be read is left out.
"""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import DELETED, DELETED_AT, ELEMENT, Deployment
from hitparade.core.clock import DAY, Instant
from hitparade.events.columns import read_column, trimmed
from hitparade.events.times.columns import TIMESTAMP
from hitparade.schemas.events import CLOCK_SKEW, UNKNOWN_ITEM

_NO_EVENT = "so the delete names no event"


def are_deletes(texts: pa.RecordBatch | Mapping[str, pa.Array]) -> pa.Array:
    """Takes rows of text. Only a deployment with `duplicates: latest` has the column that it reads."""
    return pc.equal(pc.ascii_lower(trimmed(texts[DELETED])), "true").fill_null(False)


def count_deletes(texts: pa.RecordBatch) -> int:
    return are_deletes(texts).true_count if DELETED in texts.column_names else 0


def without_deletes(has_it: pa.Array, texts: pa.RecordBatch) -> pa.Array:
    """Makes a condition false for the deletes."""
    return pc.and_not(has_it, are_deletes(texts)) if DELETED in texts.column_names else has_it


def delete_problems(
    columns: Mapping[str, pa.Array], ids: pa.Array, rows: pa.RecordBatch, deployment: Deployment
) -> Iterator[tuple[pa.Array, str]]:
    """Yields which deletes have each problem, and its reason. `columns` are the typed fields of `rows`."""
    is_delete = are_deletes(rows)
    for name in deployment.unique or ["event_id"]:
        is_missing = pc.and_(ids.is_null(), columns[name].is_null())
        yield (
            pc.and_(is_delete, is_missing),
            f"{deployment.fields[name].source} is missing or unreadable, {_NO_EVENT}",
        )
    if deployment.each:  # The ids of a record's events depend on its list.
        is_listless = pc.and_(rows[ELEMENT].is_null(), columns["item_id"].is_null())
        source = deployment.fields["item_id"].source
        yield pc.and_(is_delete, is_listless), f"{source} is missing, {_NO_EVENT} of the list under `each`"


def delete_columns(
    columns: Mapping[str, pa.Array], rows: pa.RecordBatch, deployment: Deployment, arrival: Instant
) -> dict[str, pa.Array]:
    """Returns `DELETED`, and the item and the time of all rows."""
    is_delete = are_deletes(rows)
    if not is_delete.true_count:
        return {DELETED: pa.nulls(len(rows), pa.bool_())}
    # A version that was dated too late was rejected, so the delete need not outdate it.
    is_possible = pc.less_equal(columns["ts"], pa.scalar(arrival + CLOCK_SKEW, TIMESTAMP))
    own = pc.if_else(is_possible, columns["ts"], None)
    deleted_at = read_column(trimmed(pc.if_else(is_delete, rows[DELETED_AT], None)), "timestamp", deployment)
    # With the row's own time, the order of arrival decides, so the row can be inserted again. A database
    # that sends only the key may fill that column with the epoch.
    own = pc.if_else(pc.greater(own, pa.scalar(DAY, TIMESTAMP)), own, None)
    time = pc.coalesce(own, deleted_at).fill_null(pa.scalar(arrival, TIMESTAMP))
    return {
        DELETED: pc.if_else(is_delete, True, None),
        "item_id": pc.if_else(is_delete, columns["item_id"].fill_null(UNKNOWN_ITEM), columns["item_id"]),
        "ts": pc.if_else(is_delete, time, columns["ts"]),
    }
