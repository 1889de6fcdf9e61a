"""Defines the columns of the Delta tables."""

import json
from collections.abc import Mapping
from typing import NamedTuple

from hitparade.config.model import DELETED, Deployment
from hitparade.config.spelling import short_hash, spell_span
from hitparade.config.windows import AllTime, Span
from hitparade.core.clock import Duration
from hitparade.schemas.events import HELD, SQL_TYPES

DECLARED_TYPE = "hitparade.type"
FORMER_NAMES = "hitparade.was"
READ_FROM = "Read from "
SCORE = "decimal(38,6)"
LIMBS = ("_millionths", "_units", "_billions")

RANKED = "_ranked"
"""On a chart with an `item`, this column has the value that is ranked. `item_id` stays the event's own."""
MEMBER = "_member"
"""On a `distinct` chart, this column has one of the different values."""
TERM_VALUES = "_term_values"
"""On a `score` chart, this column has an array of the formula's terms."""
SHOWN = "_shown"
"""On a leaderboard with `show`, this column has those fields of the event that set the score, as JSON."""

PUBLIC_TABLES = {
    "events": "Every readable delivery, duplicates included",
    "quarantine": "What could not be read, and why",
    "exclusions": "The duplicates and failed expressions that batch runs found",
    "limited": "The events that batch runs found to be over a chart's limit, and those that no longer are",
    "catalog": "Each item's name, and a column for each attribute that was loaded",
    "moderation": "Every decision on an item, on events or on a user, and every erasure",
    "snapshots": "Every entry of every board, for each as_of",
    "restatements": "The rows of snapshots that a later run changed or removed",
    "withheld": "How locked final boards would differ, had they followed later events and definitions",
    "totals": "The all-time total of each sum chart, as the last nightly run recounted it",
    "reconciliations": "For each run: where its events went, and how far off the live boards and totals were",
    "runs": "The batch runs whose snapshots are complete",
    "news": "What was told of the watched boards, and what is still to be delivered",
}
INTERNAL_TABLES = {
    "standings": "The running numbers that the last batch run left",
    "day_totals": "The nightly recount, by day",
    "id_hashes": "The hash of each id in a large log, for the nightly search for duplicates",
    "sealed": "The running numbers of the events that retention has removed",
    "seals": "Which events those are",
    "loads": "The times in each loaded file",
    "landed": "The files of the source folder that have been taken or refused",
    "file_rows": "A fingerprint of each row without an id that was loaded or sent",
    "withdrawals": "The deliveries that were taken back, until they are deleted",
    "definitions": "Each definition, and when it took over",
    "catalog_history": "The attributes that items had before a load of the catalog changed them",
    "news_state": "What was last told of each watched board, and how far each destination has got",
}
TABLES = PUBLIC_TABLES | INTERNAL_TABLES


class Column(NamedTuple):
    name: str
    type: str
    comment: str
    declared: str | None = None
    """This is a field's type in the deployment, since a label and a string are stored alike."""


_SET = {"type": "array", "elementType": "string", "containsNull": True}

_TS = Column("ts", "timestamp", "When the event happened")
_ITEM = Column("item_id", "string", "The item")
_POSITION = Column("log_position", "long", "The append that brought it: 1, 2, 3 and so on")
_SEQUENCE = Column("log_sequence", "long", "Tells apart the deliveries of one append")
_ARRIVAL = Column("arrived_at", "timestamp", "When hitparade received it")
_SOURCE = Column("log_source", "string", "file:PATH, delta:PATH or kafka:TOPIC:PARTITION")
_OFFSET = Column(
    "log_offset", "long", "Its line, row or list element in the file, or its offset in the partition"
)
_DELETED = Column(DELETED, "boolean", "True if the delivery deletes its event; otherwise null")
_DEFINITION = Column("definition", "string", "A hash of the charts, windows and time zone")
_AS_OF = Column("as_of", "timestamp", "Covers the events before this time")
_COVERED = Column("log_position", "long", "Covers the event log up to this position")

_CHART = Column("chart", "string", "The chart")
_RUN = Column("run", "long", "1, 2, 3 and so on")
_LAST_ARRIVAL = Column("last_arrival", "timestamp", "When that position was appended")

_FINEST = "'all' if the event had no value; null where the chart lacks this dimension"
_SPREAD = f"{_FINEST}. For a set, or with local time zones, 'all' is the whole rollup"

_RECONCILIATIONS = [
    _RUN._replace(comment="Its number in runs; null if it was blocked"),
    Column("kind", "string", "hourly, nightly, backfill or correction"),
    Column("outcome", "string", "passed, warned, forced or blocked"),
    Column("findings", "string", "What the gates found"),
    _AS_OF,
    _COVERED,
    _DEFINITION,
    Column("finished_at", "timestamp", "When it was recorded"),
    Column("after_position", "long", "The next four count the log after this position, the last run's"),
    Column("received", "long", "Rows and messages: counted + duplicates + quarantined"),
    Column("counted", "long", "Events that the charts may count"),
    Column("duplicates", "long", "Deliveries that repeat an event"),
    Column("quarantined", "long", "Rows and messages that could not be read"),
    Column("displaced", "long", "Deliveries that an earlier run counted, and this one found to be copies"),
    Column("last_hour", "long", "Deliveries dated in the hour before as_of"),
    Column("gate_seconds", "double", "The time that the gates took"),
    Column("live_as_of", "timestamp", "The tick whose boards were compared; null if Redis had no live board"),
    Column("live_boards", "long", "How many were compared with exact boards of that same moment"),
    Column("live_overlap", "double", "The share of entries that both listed; 1 is all"),
    Column("live_rank_error", "double", "The mean distance in rank of those entries"),
    Column("live_score_error", "double", "Their largest difference in score, as a share of the larger score"),
    Column("live_cause", "string", "Why they differed; null if they did not"),
    Column("audited_days", "long", "The days with events that the audit recounted; null with no audit"),
    Column("drifted_totals", "long", "Running all-time totals that differed from the recount"),
    Column("total_drift", SCORE, "The sum of those differences, without their signs"),
    Column("repaired_items", "long", "Items that were recomputed from the log"),
    Column("drift_cause", "string", "Why they needed it; null if none did"),
]

# Delta keeps statistics on the leading columns, and the jobs skip files by these three.
_INDEXED = [_TS, _POSITION, _ARRIVAL]
INDEXED_EVENT_COLUMNS = len(_INDEXED)


def columns(table: str, deployment: Deployment) -> list[Column]:
    fields = [
        Column(field.name, SQL_TYPES[field.type], f"{READ_FROM}{field.source}", field.type)
        for field in deployment.fields.values()
        if field.name != "ts"
    ]
    dimensions = [
        Column(name, "string", "'all' on a rollup; null where the chart lacks this dimension")
        for name in deployment.dimensions
    ]
    entry = [
        _AS_OF,
        _CHART,
        Column("window", "string", "The window"),
        *dimensions,
        Column("rank", "integer", "1, 2, 3 and so on"),
        _ITEM,
        Column("score", SCORE, "The item's score"),
        Column(
            "previous_rank", "integer", "Its rank in the window's preceding snapshot; null if it had none"
        ),
        Column("period_start", "timestamp", "Where the window starts; null if no event is too old"),
        Column("is_final", "boolean", "Whether the calendar period or season ends at as_of"),
        _DEFINITION,
        _COVERED,
        Column("revision", "integer", "1 as first published; higher if a later run wrote the row"),
    ]
    finest = [
        column._replace(
            comment=_SPREAD if any(column.name in c.spread for c in deployment.charts.values()) else _FINEST
        )
        for column in dimensions
    ]
    total = [_CHART, *finest, _ITEM, Column("total", SCORE, "The sum of the chart's values; never zero")]
    ranked = [Column(RANKED, "string", "What the chart ranks")] * any(
        c.item for c in deployment.charts.values()
    )
    held = [Column(HELD, "boolean", "Whether it met the review condition")] if deployment.review else []
    deleted = [_DELETED] if deployment.duplicates == "latest" else []
    return {
        "events": [*_INDEXED, *fields, _SEQUENCE, _SOURCE, _OFFSET, *held, *deleted],
        "quarantine": [
            Column("reason", "string", "Why it could not be read"),
            Column("raw", "string", "The row or message as it came"),
            _ARRIVAL,
            _SOURCE,
            _OFFSET,
            _POSITION,
            Column("message", "binary", "The bytes of an Avro or Protobuf message"),
            Column("digest", "string", "A hash of the content of its file"),
            Column("cells", "string", "JSON: what was read from its row, and the names of the other columns"),
            Column("replayed_in", "long", "Null, but for a moment: the append with which a replay moves it"),
        ],
        "exclusions": [
            _TS,
            _POSITION,
            _SEQUENCE,
            Column("chart", "string", "The chart that leaves the event out; null for a duplicate"),
            Column("reason", "string", "Why it does not count"),
            Column("found_at", "long", "The log position of the batch run that found it"),
            _DEFINITION,
        ],
        "limited": [
            _TS,
            _POSITION,
            _SEQUENCE,
            _CHART,
            Column(
                "limit_number",
                "integer",
                "Which of the chart's limits: 1, 2, 3 and so on; 0 if what it reverses does not count",
            ),
            Column("found_at", "long", "The log position of the batch run that found it"),
            _DEFINITION,
            Column(
                "is_over", "boolean", "False takes back an earlier row: an event before it no longer counts"
            ),
            _ITEM,
        ],
        "catalog": [_ITEM, Column("name", "string", "For display")],
        "moderation": [
            Column("decision", "long", "1, 2, 3 and so on; it has a row for each of its ids"),
            Column("decided_at", "timestamp", "When it was recorded"),
            Column("action", "string", "hide, restore, void, unvoid, approve or refuse; erase, then erased"),
            Column("field", "string", "item_id, event_id or user_id; in an erasure, sha256(FIELD)"),
            Column("id", "string", "That field's value"),
            Column("who", "string", "Who decided, as they gave it"),
            Column("why", "string", "Their reason"),
        ],
        "snapshots": entry,
        "restatements": [*entry, Column("restated_at", "timestamp", "When the row left snapshots")],
        "withheld": [
            _AS_OF,
            _CHART,
            Column("window", "string", "The window"),
            *dimensions,
            _ITEM,
            Column("rank", "integer", "Its rank on the locked board; null if that does not list it"),
            Column("score", SCORE, "Its score on the locked board"),
            Column("withheld_rank", "integer", "The rank that it would have; null if it would not be listed"),
            Column("withheld_score", SCORE, "The score that it would have"),
            _DEFINITION,
            _COVERED,
        ],
        "totals": [*total, _AS_OF, _COVERED, _DEFINITION],
        "reconciliations": _RECONCILIATIONS,
        "runs": [
            _RUN,
            _AS_OF,
            _COVERED,
            _DEFINITION,
            _LAST_ARRIVAL,
            Column(
                "standings_version",
                "long",
                "The Delta version of its standings; null if it stored none",
            ),
            Column("finished_at", "timestamp", "When its tables were complete"),
            Column("window", "string", "Set if it stored only this window's final boards"),
            Column("has_repairs", "boolean", "Whether an audit changed its standings"),
            Column(
                "has_expired", "boolean", "Whether retention has removed its snapshot, but for final boards"
            ),
            Column("catalog_version", "long", "The Delta version of the catalog that its charts used, or 0"),
            Column("last_void", "long", "The last decision on events that it applied, or 0"),
            Column(
                "corrected_at", "long", "Set if it only corrected the last run: the found_at of its verdicts"
            ),
            Column(
                "redefines_finals", "boolean", "Whether closed periods took on its definition and catalog"
            ),
            Column("is_spent", "boolean", "Whether the next run has to recount in place of continuing it"),
            Column("zones", "string", "Set if it stored only the final boards of these time zones"),
        ],
        "news": [
            Column("number", "long", "1, 2, 3 and so on: the order of delivery"),
            Column("id", "string", "The id that its receivers get"),
            Column("type", "string", "item.entered, item.left, leader.changed or period.closed"),
            Column("as_of", "timestamp", "The time of the board that showed it"),
            Column("recorded_at", "timestamp", "When it was recorded"),
            _CHART,
            Column("window", "string", "The window"),
            _ITEM._replace(comment="The item; null when a period closes"),
            Column("data", "string", "JSON: the data that its receivers get"),
            _DEFINITION,
        ],
        "news_state": [
            Column("change", "long", "Of the rows with one kind and name, the greatest holds"),
            Column("kind", "string", "board, watch, closed, cursor or recorded"),
            Column("name", "string", "Which one of that kind"),
            Column("value", "string", "JSON; null if the entry is removed"),
        ],
        # The other columns of these two follow from the definition: see ranking/aggregate.py.
        "standings": [_CHART, _ITEM],
        "sealed": [_CHART, _ITEM],
        "seals": [
            _AS_OF,
            _COVERED,
            _LAST_ARRIVAL,
            Column("sealed_version", "long", "The Delta version of sealed that holds these events"),
            Column("charts", "string", "JSON: for each chart, a hash of how it counted them"),
        ],
        "day_totals": [Column("_day", "long", "Days since the epoch, in UTC"), *total, *ranked],
        "id_hashes": [Column("_id_hash", "long", "A hash of the event's id"), _POSITION],
        "loads": [
            _POSITION,
            _SOURCE,
            Column("digest", "string", "A hash of the file's content"),
            Column("first_ts", "timestamp", "Its earliest event"),
            Column("last_ts", "timestamp", "Its latest event"),
            Column("extends", "string", "JSON: the digests of the earlier files that it holds whole"),
            Column(
                "repeats", "string", "JSON: the digests of the earlier files that brought any of its rows"
            ),
        ],
        "landed": [
            Column("place", "string", "The file's path or URL"),
            Column("size", "long", "Its bytes"),
            Column("modified", "long", "When it last changed, in epoch microseconds"),
            Column("is_refused", "boolean", "Whether it could not be loaded"),
        ],
        "file_rows": [
            Column("instant", "long", "Its time in epoch microseconds; null if that cannot be read"),
            Column("digest", "string", "A hash of the content of the file that first had it"),
            _SOURCE,
            Column("line", "long", "Its line or row in that file"),
            Column("item_hash", "long", "A hash of its item"),
            Column("row_hash", "long", "A hash of its fields but the time"),
            Column("fields_hash", "long", "A hash of which fields were read"),
        ],
        "withdrawals": [
            Column("withdrawal", "long", "The append that replaces it"),
            _POSITION,
            _SOURCE,
            _OFFSET,
        ],
        "definitions": [
            Column(
                "generation", "long", "When it took over, in epoch milliseconds; 0 if it is only described"
            ),
            _DEFINITION,
            Column("number", "long", "1, 2, 3 and so on"),
            Column("description", "string", "YAML: its fields, windows and charts"),
        ],
        # It gains a column for each attribute, as the catalog does.
        "catalog_history": [
            Column("replaced_version", "long", "The last version of the catalog that had these attributes"),
            _ITEM,
        ],
    }[table]


def span_column(span: Span, limb: str) -> str:
    """Names a column of the standings by its span alone, so that reordering the file changes none."""
    return _term_column(f"SpanSum(span={spell_span(span)}, limb='{limb}')")


def faded_column(half_life: Duration, *, of_ones: bool) -> str:
    return _term_column(f"FadedSum(half_life={half_life}, of_ones={of_ones})")


def _term_column(term: str) -> str:
    return f"_term_{short_hash(term, 12)}"


ALL_TIME_SUM = [span_column(AllTime(), limb) for limb in LIMBS]


def schema_json(table: str, deployment: Deployment, renamed: Mapping[str, list[str]] | None = None) -> str:
    """Returns the table's schema, in the notation that Spark and Delta share."""
    fields = []
    for name, kind, comment, declared in columns(table, deployment):
        metadata = {"comment": comment} | ({DECLARED_TYPE: declared} if declared else {})
        if renamed and name in renamed:
            metadata[FORMER_NAMES] = " ".join(renamed[name])
        spelled = _SET if kind == SQL_TYPES["strings"] else kind
        fields.append({"name": name, "type": spelled, "nullable": True, "metadata": metadata})
    return json.dumps({"type": "struct", "fields": fields})
