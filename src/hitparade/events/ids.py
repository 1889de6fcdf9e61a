"""Makes the id that an event brings itself: its `event_id` or its `unique` fields, and its element."""

import hashlib
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import ELEMENT, Deployment, column_key
from hitparade.events.arrays import by_spelling, may_be_longer, one_by_one
from hitparade.schemas.events import ID_ESCAPES, LONGEST_KEY

_hashed = one_by_one(lambda text: hashlib.sha256(text.encode()).hexdigest(), pa.string())


def own_ids(columns: Mapping[str, pa.Array], rows: pa.RecordBatch, deployment: Deployment) -> pa.Array:
    """Returns the ids, with null where an event has none. `columns` are the typed fields of `rows`."""
    ids = _with_element(columns["event_id"], ["event_id"], rows, deployment)
    if deployment.unique:
        parts = [columns[name] for name in deployment.unique]
        for mark, escape in ID_ESCAPES:
            parts = [pc.replace_substring(part, mark, escape) for part in parts]
        joined = _with_element(pc.binary_join_element_wise(*parts, ":"), deployment.unique, rows, deployment)
        ids = pc.coalesce(joined, ids) if joined.null_count else joined
    if not (deployment.unique or deployment.each) or not may_be_longer(ids, LONGEST_KEY):
        return ids
    is_short = (lambda each: pc.less_equal(pc.utf8_length(each), LONGEST_KEY), lambda same: same)
    return by_spelling(ids, [is_short], _hashed)


def _shared_steps(fields: Sequence[str], deployment: Deployment) -> int:
    """Counts the steps of the path `each` that one of the fields' own paths takes too."""
    steps = column_key(deployment.each or "").split(".")
    paths = [
        column_key(source).split(".")
        for name in fields
        for source in deployment.fields[name].parts or [deployment.fields[name].source]
    ]
    return max(n for n in range(len(steps) + 1) if any(path[:n] == steps[:n] for path in paths))


def is_of_element(fields: Sequence[str], deployment: Deployment) -> bool:
    return bool(deployment.each and _shared_steps(fields, deployment) > deployment.each.count("."))


def _with_element(
    ids: pa.Array, fields: Sequence[str], rows: pa.RecordBatch, deployment: Deployment
) -> pa.Array:
    """Adds the element's position to an id that is its record's. One from the element itself needs none."""
    if not deployment.each or is_of_element(fields, deployment):
        return ids
    positions = rows[ELEMENT]
    if _shared_steps(fields, deployment):  # An order keeps its ids, wherever it stands in a list of orders.
        positions = pc.replace_substring_regex(positions, "^.*:", "")
    return pc.coalesce(pc.binary_join_element_wise(ids, positions, ":"), ids)
