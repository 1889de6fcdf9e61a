"""The columns of the Delta tables."""

import json
from typing import NamedTuple

from hitparade.config.model import Deployment
from hitparade.schemas.events import SQL_TYPES

DECLARED_TYPE = "hitparade.type"
SCORE = "decimal(38,6)"

TABLES = ("events", "quarantine", "exclusions", "standings", "snapshots", "runs", "loads", "definitions")


class Column(NamedTuple):
    name: str
    type: str
    comment: str
    declared: str | None = None
    """A field's type in the deployment: a label and a string are stored alike."""


_TS = Column("ts", "timestamp", "When the event happened")
_ITEM = Column("item_id", "string", "The item")
_POSITION = Column("log_position", "long", "The append that brought it: 1, 2, 3 and so on")
_SEQUENCE = Column("log_sequence", "long", "Tells apart the deliveries of one append")
_ARRIVAL = Column("arrived_at", "timestamp", "When hitparade received it")
_SOURCE = Column("log_source", "string", "file:PATH or kafka:TOPIC:PARTITION")
_OFFSET = Column("log_offset", "long", "Its line or row in the file, or its offset in the partition")
_DEFINITION = Column("definition", "string", "A hash of the charts, windows and time zone")
_AS_OF = Column("as_of", "timestamp", "Covers the events before this time")
_COVERED = Column("log_position", "long", "Covers the event log up to this position")

# Delta keeps statistics on the leading columns, and the jobs skip files by these three.
_INDEXED = [_TS, _POSITION, _ARRIVAL]
INDEXED_EVENT_COLUMNS = len(_INDEXED)


def columns(table: str, deployment: Deployment) -> list[Column]:
    fields = [
        Column(field.name, SQL_TYPES[field.type], f"Read from {field.source}", field.type)
        for field in deployment.fields.values()
        if field.name != "ts"
    ]
    dimensions = [
        Column(name, "string", "'all' on a rollup; null where the chart lacks this dimension")
        for name in deployment.dimensions
    ]
    return {
        "events": [*_INDEXED, *fields, _SEQUENCE, _SOURCE, _OFFSET],
        "quarantine": [
            Column("reason", "string", "Why it could not be read"),
            Column("raw", "string", "The row or message as it came"),
            *(_ARRIVAL, _SOURCE, _OFFSET, _POSITION),
        ],
        "exclusions": [
            *(_TS, _POSITION, _SEQUENCE),
            Column("chart", "string", "The chart that leaves the event out; null for a duplicate"),
            Column("reason", "string", "Why it does not count"),
            Column("found_at", "long", "The log position of the batch run that found it"),
            _DEFINITION,
        ],
        # Its other columns follow from the definition: see charts/aggregate.py.
        "standings": [Column("chart", "string", "The chart"), _ITEM],
        "snapshots": [
            _AS_OF,
            Column("chart", "string", "The chart"),
            Column("window", "string", "The window"),
            *dimensions,
            Column("rank", "integer", "1, 2, 3 and so on"),
            _ITEM,
            Column("score", SCORE, "The item's score"),
            Column("previous_rank", "integer", "Its rank in the preceding snapshot; null if it had none"),
            Column("period_start", "timestamp", "Where the window starts; null if no event is too old"),
            Column("is_final", "boolean", "Whether the day, week, month or season ends at as_of"),
            *(_DEFINITION, _COVERED),
        ],
        "runs": [
            Column("run", "long", "1, 2, 3 and so on"),
            *(_AS_OF, _COVERED, _DEFINITION),
            Column("last_arrival", "timestamp", "When that position was appended"),
            Column("standings_version", "long", "The Delta version of its standings; null for a backfill"),
            Column("finished_at", "timestamp", "When its tables were complete"),
        ],
        "loads": [
            *(_POSITION, _SOURCE),
            Column("digest", "string", "A hash of the file's content"),
            Column("first_ts", "timestamp", "Its earliest event"),
            Column("last_ts", "timestamp", "Its latest event"),
        ],
        "definitions": [
            Column("generation", "long", "When the definition took over, in epoch milliseconds"),
            _DEFINITION,
        ],
    }[table]


def schema_json(table: str, deployment: Deployment) -> str:
    """In the notation that Spark and Delta share."""
    fields = []
    for name, kind, comment, declared in columns(table, deployment):
        metadata = {"comment": comment} | ({DECLARED_TYPE: declared} if declared else {})
        fields.append({"name": name, "type": kind, "nullable": True, "metadata": metadata})
    return json.dumps({"type": "struct", "fields": fields})
