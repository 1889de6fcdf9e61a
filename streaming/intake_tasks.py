"""Holds what the executors do in a micro-batch: they read the messages, and write the log's files."""

import base64
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext

from hitparade.config.model import ELEMENT, Deployment
from hitparade.core.clock import Instant
from hitparade.events.arrays import has_values
from hitparade.events.clean import clean, clean_schema
from hitparade.events.passing import PASSED_OVER
from hitparade.events.schema_messages import Writers, message_reading
from hitparade.ingest.from_schemas import unknown_ids
from hitparade.lake.data_files import DataFile, Destination, FileWriter
from hitparade.streaming.dead_letters import Letters, Postbox

Sink: TypeAlias = Callable[[str, int, pa.Table], bool]

ORDER_PROPERTY = "hitparade.append"
IS_MAILABLE = "_is_mailable"

_ORIGIN = {
    "log_source": pa.string(),
    **dict.fromkeys(("log_offset", "log_sequence", "log_position"), pa.int64()),
}
_RECORD = {"_key": pa.binary(), "_value": pa.binary(), "_sent": pa.int64()}
"""Only rejects keep these columns, so that no event carries its bytes along."""
_OF_REJECTS = ("_reason", "_raw", *_RECORD, IS_MAILABLE)
_ROWS_OF_A_TASK = 2**33
_MOST_STEPS = 2**18
_MOST_TAPPED = 5_000_000  # A task holds these in memory. Of more, the tick reads all from the log.


@dataclass(frozen=True)
class AppendOrder:
    """Holds what differs from job to job. It reaches the tasks as a local property, which logs may show."""

    token: str
    position: int
    arrival: Instant
    end: int
    """This is the greatest of the offsets at which the micro-batch ends."""
    may_mail: bool
    has_mailed: frozenset[int] = frozenset()
    """These tasks sent their dead letters in an earlier attempt."""
    registered: Writers | None = None
    """This is what the schema registry has said so far."""
    may_ask_registry: bool = True

    def as_text(self) -> str:
        return base64.b64encode(pickle.dumps(self)).decode()


@dataclass
class TaskSummary:
    """Tells the driver what one task has written and sent."""

    partition: int
    events: int = 0
    rejected: Counter[str] = field(default_factory=Counter)
    """This also counts the messages that were passed over."""
    event_file: DataFile | None = None
    reject_file: DataFile | None = None
    unknown_schemas: Counter[int] = field(default_factory=Counter)
    """Counts messages by their unknown schema id. If there are any, the job has to run again."""
    has_mailed: bool = False
    unsent_letters: int = 0
    mail_problem: str | None = None
    has_delivered: bool = True


@dataclass(frozen=True)
class Outputs:
    events: Destination
    quarantine: Destination
    keeps_messages: bool
    postbox: Postbox | None
    sink: Sink | None


def read_schema(deployment: Deployment) -> pa.Schema:
    return pa.schema([*clean_schema(deployment), *_ORIGIN.items(), *_RECORD.items()])


def read_records(
    deployment: Deployment, writers: Writers | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Takes an upstream's messages, and yields rows of `read_schema`."""
    order, partition = _this_task()
    sequence = next_row = partition * _ROWS_OF_A_TASK
    names = read_schema(deployment).names
    read = message_reading(deployment, writers if order.registered is None else order.registered)
    for records in filter(len, batches):
        if is_table := "_order" in records.column_names:
            records = _numbered(records, next_row, order.position)
            next_row += len(records)
        for messages, texts in read(records["_value"]):
            # A message's bytes are not copied to each of its elements.
            indices = pa.arange(0, len(records)) if messages is None else messages
            origins = {name: records[name].take(indices) for name in ("log_source", "log_offset")}
            no_ids = {"_fallback_id": pa.nulls(len(indices), pa.string())}
            rows = clean(pa.record_batch(origins | texts | no_ids), deployment, order.arrival)
            columns = dict(zip(rows.column_names, rows.columns, strict=True))
            if rows["event_id"].null_count:
                ids = _fallback_ids(origins | texts, records["_sent"].take(indices))
                columns["event_id"] = pc.coalesce(rows["event_id"], ids)
            columns["log_sequence"] = pa.arange(sequence, sequence + len(rows))
            if is_table:
                columns["log_sequence"] = _in_order(
                    columns["log_sequence"], records["_order"].take(indices), order
                )
            columns["log_position"] = pa.repeat(pa.scalar(order.position, pa.int64()), len(rows))
            columns |= _records_of_rejects(rows["_reason"], indices, records)
            sequence += len(rows)
            yield pa.record_batch({name: columns[name] for name in names})


def _numbered(rows: pa.RecordBatch, first: int, position: int) -> pa.RecordBatch:
    """A table's row has no offset. Its number and the append's position tell it from all others."""
    rows = rows.append_column("log_offset", pa.arange(first, first + len(rows)))
    return rows.append_column("_sent", pa.repeat(pa.scalar(position, pa.int64()), len(rows)))


def _in_order(sequence: pa.Array, orders: pa.Array, order: AppendOrder) -> pa.Array:
    """Makes the rows of a later commit come later, whichever task has read them. A commit has two steps."""
    steps = np.maximum(np.asarray(orders) - max(2 * order.end - _MOST_STEPS, 0), 0)
    return pa.array(np.asarray(sequence) + steps * (2**62 // _MOST_STEPS))


def _records_of_rejects(reasons: pa.Array, indices: pa.Array, records: pa.RecordBatch) -> dict[str, pa.Array]:
    """Returns the columns of `_RECORD`. Only the first reject of each message has them."""
    columns = {name: pa.nulls(len(reasons), kind) for name, kind in _RECORD.items()}
    if not has_values(reasons):
        return columns
    rejects = np.flatnonzero(reasons.is_valid())
    messages, firsts = np.unique(np.asarray(indices).take(rejects), return_index=True)
    is_first = np.zeros(len(reasons), bool)
    is_first[rejects.take(firsts)] = True
    for name in columns.keys() & set(records.column_names):
        columns[name] = pc.replace_with_mask(columns[name], is_first, records[name].take(messages))
    return columns


def _fallback_ids(rows: Mapping[str, pa.Array], sent: pa.Array) -> pa.Array:
    """Makes ids from the offsets. With the timestamp, a topic that was made again repeats no old id."""
    offset = pc.ascii_lpad(rows["log_offset"].cast(pa.string()), 16, "0")
    element = [rows[ELEMENT]] if ELEMENT in rows else []
    parts = (rows["log_source"], offset, sent.cast(pa.string()), *element)
    return pc.binary_join_element_wise(*parts, ":", null_handling="skip")


def store_rows(outputs: Outputs, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Writes a task's events and rejects to files, and yields one row with its pickled `TaskSummary`."""
    order, partition = _this_task()
    summary = TaskSummary(partition)
    tapped = []
    letters = Letters(outputs.postbox if order.may_mail else None)
    has_letters = outputs.postbox is not None and partition not in order.has_mailed
    with FileWriter(outputs.events) as event_file, FileWriter(outputs.quarantine) as reject_file:
        for batch in batches:
            rows = pa.table(batch)
            events = rows.select([name for name in rows.column_names if name not in _OF_REJECTS])
            if rows["_reason"].null_count < len(rows):
                events = events.filter(rows["_reason"].is_null())
                rejects = rows.filter(rows["_reason"].is_valid())
                summary.rejected.update(rejects["_reason"].to_pylist())
                rejects = rejects.filter(pc.invert(pc.starts_with(rejects["_reason"], PASSED_OVER)))
                reject_file.add(_quarantined(rejects, outputs.keeps_messages))
                if order.registered is not None and order.may_ask_registry:
                    summary.unknown_schemas.update(unknown_ids(rejects["_reason"], rejects["_value"]))
                if has_letters and not summary.unknown_schemas:
                    letters.add(rejects.filter(pc.and_(rejects[IS_MAILABLE], rejects["_value"].is_valid())))
            summary.events += len(events)
            event_file.add(events)
            if outputs.sink and summary.events <= _MOST_TAPPED:
                tapped.append(events)
        summary.event_file = event_file.finish()
        summary.reject_file = reject_file.finish()
    if not summary.unknown_schemas:
        # They go before the offsets move, so a stream that dies in between sends them again.
        letters.send()
        summary.has_mailed = order.may_mail
        summary.unsent_letters = letters.unsent
        summary.mail_problem = letters.problem
        if outputs.sink and summary.events:
            is_whole = summary.events <= _MOST_TAPPED
            summary.has_delivered = is_whole and outputs.sink(
                order.token, partition, pa.concat_tables(tapped)
            )
    yield pa.record_batch({"summary": pa.array([pickle.dumps(summary)], pa.binary())})


def _quarantined(rejects: pa.Table, keeps_messages: bool) -> pa.Table:
    columns = {name: rejects[name] for name in ("arrived_at", "log_source", "log_offset", "log_position")}
    if keeps_messages:  # `raw` may be what a wrong schema made of the message
        columns["message"] = rejects["_value"]
    return pa.table(columns | {"reason": rejects["_reason"], "raw": rejects["_raw"]})


def _this_task() -> tuple[AppendOrder, int]:
    task: Any = TaskContext.get()
    return pickle.loads(base64.b64decode(task.getLocalProperty(ORDER_PROPERTY))), task.partitionId()
