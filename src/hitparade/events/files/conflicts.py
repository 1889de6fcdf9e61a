"""Refuses a file in which one id stands on several items, since only one of them would count."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.events.arrays import bytes_of, offsets_of
from hitparade.events.columns import read_column, trimmed
from hitparade.events.ids import own_ids

_SCHEMA = pa.schema({"id": pa.string(), "item": pa.string()})
_ROWS_OF_A_BUCKET = 200_000
_MOST_BUCKETS = 256
_BYTES_HASHED = 6


def require_one_item_an_id(
    batches: Iterable[pa.RecordBatch], rows: int, path: Path, deployment: Deployment, within: Path
) -> None:
    """The ids are sorted into buckets in the folder `within`, so that only one is in memory at a time."""
    buckets = min(rows // _ROWS_OF_A_BUCKET + 1, _MOST_BUCKETS)
    with tempfile.TemporaryFile(dir=within) as file:
        with pa.ipc.new_file(file, _SCHEMA) as writer:
            for batch in batches:
                for bucket in _split(_ids_and_items(batch, deployment), buckets):
                    writer.write_batch(bucket)
        reader = pa.ipc.open_file(file)
        for first in range(buckets):
            pieces = map(reader.get_batch, range(first, reader.num_record_batches, buckets))
            if conflict := _first_conflict(pa.Table.from_batches(pieces, _SCHEMA)):
                raise _refusal(path, conflict, deployment)


def _ids_and_items(batch: pa.RecordBatch, deployment: Deployment) -> pa.RecordBatch:
    columns = {
        name: read_column(trimmed(batch[name]), deployment.fields[name].type, deployment)
        for name in {"event_id", "item_id", *deployment.unique}
    }
    return pa.record_batch([own_ids(columns, batch, deployment), columns["item_id"]], _SCHEMA).drop_null()


def _split(rows: pa.RecordBatch, buckets: int) -> list[pa.RecordBatch]:
    if buckets == 1 or not len(rows):
        return [rows] * buckets
    numbers = (_hashes(rows["id"]) % buckets).astype(np.uint8)
    ordered = rows.take(np.argsort(numbers, kind="stable"))
    sizes = np.bincount(numbers, minlength=buckets).tolist()
    return [
        ordered.slice(end - size, size) for size, end in zip(sizes, np.cumsum(sizes).tolist(), strict=True)
    ]


def _hashes(ids: pa.Array) -> NDArray[np.uint32]:
    """Mixes each id's last bytes with some from all along it. Arrow has no function that hashes text."""
    content = bytes_of(ids)
    offsets = offsets_of(ids)
    starts = offsets[:-1]
    ends = offsets[1:]
    mixed = np.zeros(len(ids), np.uint32)
    for step in range(_BYTES_HASHED):
        for places in (np.maximum(ends - 1 - step, starts), starts + (ends - starts) * step // _BYTES_HASHED):
            mixed = (mixed + content.take(places)) * np.uint32(0x9E3779B1)
    return mixed >> np.uint32(16)


def _first_conflict(rows: pa.Table) -> dict[str, str] | None:
    groups = rows.group_by("id", use_threads=False).aggregate([([], "count_all")])
    repeated = groups["id"].filter(pc.greater(groups["count_all"], 1))
    copies = rows.filter(pc.is_in(rows["id"], repeated.combine_chunks())) if len(repeated) else rows[:0]
    items = copies.group_by("id", use_threads=False).aggregate([("item", "min"), ("item", "max")])
    conflicts = items.filter(pc.not_equal(items["item_min"], items["item_max"]))
    return conflicts[:1].to_pylist()[0] if len(conflicts) else None


def _refusal(path: Path, conflict: dict[str, str], deployment: Deployment) -> InputError:
    shown = {name: repr(text[:100]) for name, text in conflict.items()}
    if deployment.unique:
        names = ", ".join(dict.fromkeys([*deployment.unique, "item_id"]))
        advice = f"Add the item to `unique`, as in `unique: [{names}]`."
    else:
        advice = (
            f"If {deployment.fields['event_id'].source} is an order's number, read it into a field `order` "
            "in place of `event_id`, and add `unique: [order, item_id]` to the deployment."
        )
    return InputError(
        f"{path}: the id {shown['id']} stands on both {shown['item_min']} and {shown['item_max']}, "
        f"and only one of them would count. {advice} "
        "If a later row corrects an earlier one, add `duplicates: latest`."
    )
