"""Holds what the executors do in a micro-batch: they read the messages, and write the log's files."""

import base64
import pickle
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext

from hitparade.config.model import Deployment
from hitparade.core.clock import Instant
from hitparade.events.clean import clean, clean_schema
from hitparade.ingest.from_avro import Writers, unknown_ids
from hitparade.ingest.messages import with_field_texts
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


@dataclass(frozen=True)
class AppendOrder:
    """Holds what differs from job to job. It reaches the tasks as a local property, which logs may show."""

    token: str
    position: int
    arrival: Instant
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
    """Takes Kafka's records, and yields rows of `read_schema`."""
    order, partition = _this_task()
    sequence = partition * _ROWS_OF_A_TASK
    names = read_schema(deployment).names
    messages = (batch.append_column("_message", batch["_value"]) for batch in batches if len(batch))
    for texts in with_field_texts(deployment, order.registered or writers, messages):
        rows = clean(
            texts.append_column("_fallback_id", pa.nulls(len(texts), pa.string())), deployment, order.arrival
        )
        columns = dict(zip(rows.column_names, rows.columns, strict=True))
        if rows["event_id"].null_count:
            columns["event_id"] = pc.coalesce(rows["event_id"], _fallback_ids(rows))
        columns["log_sequence"] = pa.arange(sequence, sequence + len(rows))
        columns["log_position"] = pa.repeat(pa.scalar(order.position, pa.int64()), len(rows))
        is_reject = rows["_reason"].is_valid()
        for name, kind in _RECORD.items():
            nothing = pa.nulls(len(rows), kind)
            has_any = is_reject.true_count and name in columns
            columns[name] = (
                pc.replace_with_mask(nothing, is_reject, rows[name].filter(is_reject)) if has_any else nothing
            )
        sequence += len(rows)
        yield pa.record_batch({name: columns[name] for name in names})


def _fallback_ids(rows: pa.RecordBatch) -> pa.Array:
    """Makes ids from the offsets. With the timestamp, a topic that was made again repeats no old id."""
    offset = pc.ascii_lpad(rows["log_offset"].cast(pa.string()), 16, "0")
    parts = (rows["log_source"], offset, rows["_sent"].cast(pa.string()))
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
                reject_file.add(_quarantined(rejects, outputs.keeps_messages))
                if order.registered is not None and order.may_ask_registry:
                    summary.unknown_schemas.update(unknown_ids(rejects["_reason"], rejects["_value"]))
                if has_letters and not summary.unknown_schemas:
                    letters.add(rejects.filter(rejects[IS_MAILABLE]))
            summary.events += len(events)
            event_file.add(events)
            if outputs.sink:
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
            summary.has_delivered = outputs.sink(order.token, partition, pa.concat_tables(tapped))
    yield pa.record_batch({"summary": pa.array([pickle.dumps(summary)], pa.binary())})


def _quarantined(rejects: pa.Table, keeps_messages: bool) -> pa.Table:
    columns = {name: rejects[name] for name in ("arrived_at", "log_source", "log_offset", "log_position")}
    if keeps_messages:  # `raw` may be what a wrong schema made of the message
        columns["message"] = rejects["_value"]
    return pa.table(columns | {"reason": rejects["_reason"], "raw": rejects["_raw"]})


def _this_task() -> tuple[AppendOrder, int]:
    task: Any = TaskContext.get()
    return pickle.loads(base64.b64decode(task.getLocalProperty(ORDER_PROPERTY))), task.partitionId()
