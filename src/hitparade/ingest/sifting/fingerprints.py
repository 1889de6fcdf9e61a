"""Makes fingerprints of rows that have no id: when each happened, and hashes of what it says.

They are made of the values as the cleaner reads them, so a file that was saved with other quotes, separators
or spellings has the same ones. They need no Spark, since `send` has none.
"""

import hashlib
import json
from collections.abc import Callable, Iterable
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.config.model import Deployment, Field, column_key
from hitparade.core.clock import MINUTE, YEARS
from hitparade.events.arrays import one_by_one
from hitparade.events.columns import read_column, trimmed
from hitparade.events.sets import read_set
from hitparade.events.times.reading import read_time
from hitparade.events.values import as_value
from hitparade.schemas.events import SPACES


def lacks_id(rows: pa.RecordBatch, deployment: Deployment) -> pa.Array:
    """Tells whether each staged row will get its id from its position in the file."""

    def is_blank(name: str) -> pa.Array:
        return trimmed(rows[name]).is_null()

    if not deployment.unique:
        return is_blank("event_id")
    return pc.and_(is_blank("event_id"), reduce(pc.or_, map(is_blank, deployment.unique)))


def instants(times: pa.Array, deployment: Deployment) -> pa.Array:
    """Returns the instants, with null where the text is no time of the years 1 to 9999."""
    read = read_column(trimmed(times), "timestamp", deployment).view(pa.int64())
    return pc.if_else(pc.and_(pc.greater_equal(read, YEARS.start), pc.less(read, YEARS.stop)), read, None)


def hashes(rows: pa.RecordBatch | pa.Table, deployment: Deployment) -> dict[str, pa.Array]:
    """Returns `item_hash`, and `row_hash` of all fields but the time. An empty field adds nothing to it."""
    parts = {
        name: _hashed(rows[name], partial(_value_hash, field, deployment))
        for name, field in deployment.fields.items()
        if name in rows.column_names and name not in ("event_id", "ts")
    }
    total: NDArray[np.int64] = reduce(np.add, parts.values())
    if "_problem" in rows.column_names:  # A broken line has no fields.
        broken = pc.if_else(rows["_problem"].is_valid(), rows["_raw"], None)
        total = total + _hashed(broken, lambda text: _hash(text.strip()))
    return {"item_hash": pa.array(parts["item_id"]), "row_hash": pa.array(total)}


def fields_hash(fields: Iterable[Field]) -> int:
    """Hashes which fields were read. Two files' `row_hash` can be compared only if those are the same."""
    read = sorted(
        f"{field.type}{field.mark or ''} {column_key(field.source)}"
        for field in fields
        if field.name != "event_id"
    )
    return _hash("\n".join(read))


def _value_hash(field: Field, deployment: Deployment, text: str) -> int | None:
    value = _spelled_alike(text.strip(SPACES), field, deployment)
    return None if value is None else _hash(f"{column_key(field.source)}\n{value}")


def _spelled_alike(text: str, field: Field, deployment: Deployment) -> str | None:
    if field.is_set:
        values, problem = read_set(text, field)
        return json.dumps(sorted(values)) if values else text if problem else None
    if field.type == "timestamp" and (instant := read_time(text, deployment)) is not None:
        return f"minute {instant // MINUTE}"  # A spreadsheet drops the seconds when it saves a file.
    return as_value(text, field.type)


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def _hashed(texts: pa.Array | pa.ChunkedArray, hash_of: Callable[[str], int | None]) -> NDArray[np.int64]:
    """Returns the hash of each text, or zero where there is none."""
    whole = texts.combine_chunks() if isinstance(texts, pa.ChunkedArray) else texts
    return np.asarray(one_by_one(hash_of, pa.int64())(whole).fill_null(0))
