"""Turns rows of text into typed events, with a reason on each row that cannot be read."""

import json
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import DELETED, DELETED_AT, ELEMENT, REQUIRED_FIELDS, Deployment, Field
from hitparade.core.clock import YEARS, Instant
from hitparade.events.arrays import NO_TEXT, has_values, may_be_longer, one_by_one, spliced
from hitparade.events.columns import ARROW_TYPES, read_column, trimmed
from hitparade.events.deletes import are_deletes, count_deletes, delete_columns, delete_problems
from hitparade.events.ids import own_ids
from hitparade.events.sets import read_sets
from hitparade.events.times.columns import TIMESTAMP
from hitparade.events.times.reading import why_no_time
from hitparade.events.values import NO_VALUE
from hitparade.schemas.events import CLOCK_SKEW, LONGEST_KEY

_TOO_LATE = "dated more than 5 minutes after its arrival"
_TOO_EARLY = "dated before the year 1"
EXPECTED = {
    "integer": "a whole number of 64 bits",
    "decimal": "a number of up to 19 digits before the point",
    "boolean": "true or false",
    "timestamp": "a time",
}

_YEAR_ONE = pa.scalar(YEARS.start, TIMESTAMP)  # Python's readers of the log fail before it.
_END_OF_9999 = pa.scalar(YEARS[-1], TIMESTAMP)
_YEAR_2040 = pa.scalar(datetime(2040, 1, 1, tzinfo=UTC), TIMESTAMP)
_ELEVEN_DIGITS = r"^-?\d{11}(\.\d*)?$"  # These may be far-off seconds, or milliseconds near 1970.
_LONGEST_KEY = pa.scalar(LONGEST_KEY, pa.int32())
_NO_VALUE = pa.array(NO_VALUE)
_MOST_WHYS = 50  # Each costs a pass over the batch, and noise may end in any number of "zones".
_USED_UP = ("_problem", "_fallback_id", ELEMENT, DELETED_AT)

_FieldColumns: TypeAlias = dict[str, pa.Array]
_Problem: TypeAlias = tuple[pa.Array, str]
"""Holds which rows have the problem, and the reason that they get."""


def typed_schema(deployment: Deployment) -> pa.Schema:
    fields = {name: ARROW_TYPES[field.type] for name, field in deployment.fields.items()}
    return pa.schema(fields | {"_reason": pa.string()})


def clean_schema(deployment: Deployment) -> pa.Schema:
    *fields, reason = typed_schema(deployment)
    deleted = [(DELETED, pa.bool_())] if deployment.duplicates == "latest" else []
    return pa.schema([*fields, *deleted, ("arrived_at", TIMESTAMP), reason, ("_raw", pa.string())])


def clean(rows: pa.RecordBatch, deployment: Deployment, arrival: Instant) -> pa.RecordBatch:
    """Returns the columns of `clean_schema`, and then any others of `rows`, unchanged.

    `rows` has `_raw`, `_problem`, `_fallback_id` and the text of each field. `_raw` is kept only beside a
    reason.
    """
    columns = typed(rows, deployment)
    ids = own_ids(columns, rows, deployment)
    deleted = []
    if deployment.duplicates == "latest":
        deleted = [DELETED]
        for has_it, reason in delete_problems(columns, ids, rows, deployment):
            columns["_reason"] = _with_reason(columns["_reason"], has_it, reason)
        columns |= delete_columns(columns, rows, deployment, arrival)
    too_late = pc.greater(columns["ts"], pa.scalar(arrival + CLOCK_SKEW, TIMESTAMP))
    for has_it, reason in ((too_late, _TOO_LATE), (pc.less(columns["ts"], _YEAR_ONE), _TOO_EARLY)):
        columns["_reason"] = _with_reason(columns["_reason"], has_it, reason)
    columns["event_id"] = pc.coalesce(ids, rows["_fallback_id"]) if ids.null_count else ids
    columns["arrived_at"] = pa.repeat(pa.scalar(arrival, TIMESTAMP), len(rows))
    columns["_raw"] = _raw_of_rejects(rows, columns["_reason"], deployment)
    others = [name for name in rows.column_names if name not in columns and name not in _USED_UP]
    cleaned = {
        name: columns[name] for name in (*deployment.fields, *deleted, "arrived_at", "_reason", "_raw")
    }
    return pa.record_batch(cleaned | {name: rows[name] for name in others})


def typed(rows: pa.RecordBatch, deployment: Deployment) -> _FieldColumns:
    """Returns each field in its type, and `_reason`: the row's `_problem`, or else its first wrong field."""
    columns = {}
    reasons = rows["_problem"]
    is_delete = are_deletes(rows) if count_deletes(rows) else None
    for name, field in deployment.fields.items():
        columns[name], problems = _read(field, trimmed(rows[name]), deployment)
        for has_it, problem in problems:
            if is_delete is not None:  # A delete does without the value. `deletes` judges what is left.
                is_dropped = pc.and_(has_it, is_delete).fill_null(False)
                columns[name] = pc.if_else(is_dropped, None, columns[name])
                has_it = pc.and_not(has_it, is_delete)
            reasons = _with_reason(reasons, has_it, f"{field.source} {problem}")
    return columns | {"_reason": reasons}


def source_of(reason: str, deployment: Deployment) -> str:
    """Returns the column that a reason is about. The reason must not be a row's `_problem`."""
    if reason in (_TOO_LATE, _TOO_EARLY):
        return deployment.fields["ts"].source
    sources = (field.source for field in deployment.fields.values())
    verbs = ("is", "has", "needs")
    return max((each for each in sources for verb in verbs if reason.startswith(f"{each} {verb}")), key=len)


def _with_reason(reasons: pa.Array, has_it: pa.Array, reason: str) -> pa.Array:
    return pc.coalesce(reasons, pc.if_else(has_it, reason, NO_TEXT)) if has_it.true_count else reasons


def _read(field: Field, texts: pa.Array, deployment: Deployment) -> tuple[pa.Array, Iterable[_Problem]]:
    if field.is_set:
        values, whys = read_sets(texts, field, is_key=field.name in deployment.key_fields)
        return values, _by_why(whys)
    values = read_column(texts, field.type, deployment)
    problems = _problems(field, texts, values, deployment)
    if field.type != "timestamp" or field.name == "ts":  # `clean` holds `ts` to narrower bounds.
        return values, problems
    is_outside = pc.or_(pc.less(values, _YEAR_ONE), pc.greater(values, _END_OF_9999))
    # A wrong guess at a `ts` lands in the future and is rejected, which a release date is not.
    has_short_year = pc.invert(pc.match_substring_regex(texts, r"\d{4}"))
    is_far = pc.and_(has_short_year, pc.greater_equal(values, _YEAR_2040))
    is_guess = pc.or_(is_far, pc.match_substring_regex(texts, _ELEVEN_DIGITS))
    more = [
        (is_outside, "is outside the years 1 to 9999"),
        (is_guess, "is unclear about its century: write it as 1965-07-25"),
    ]
    return pc.if_else(pc.or_(is_outside, is_guess), None, values), [*problems, *more]


def _by_why(whys: pa.Array) -> Iterator[_Problem]:
    return ((pc.equal(whys, why), why) for why in whys.drop_null().unique()[:_MOST_WHYS].to_pylist())


def _problems(field: Field, texts: pa.Array, values: pa.Array, deployment: Deployment) -> Iterator[_Problem]:
    is_required = field.name in REQUIRED_FIELDS
    if is_required and texts.null_count:
        yield texts.is_null(), "is missing"
    if values.null_count > texts.null_count:
        unread = pc.if_else(values.is_null(), texts, NO_TEXT)
        if not is_required:
            unread = pc.if_else(pc.is_in(pc.ascii_lower(unread), _NO_VALUE), NO_TEXT, unread)
        if field.type == "timestamp":
            yield from _by_why(one_by_one(partial(why_no_time, deployment=deployment), pa.string())(unread))
        yield unread.is_valid(), f"is not {EXPECTED[field.type]}"
    if (
        field.name in deployment.key_fields
        and field.type not in EXPECTED
        and may_be_longer(texts, LONGEST_KEY)
    ):
        yield pc.greater(pc.utf8_length(texts), _LONGEST_KEY), f"is longer than {LONGEST_KEY:,} characters"


def _raw_of_rejects(rows: pa.RecordBatch, reasons: pa.Array, deployment: Deployment) -> pa.Array:
    """Returns the text of each reject. One that came with none, as a file's may, gets its fields in JSON."""
    nothing = pa.nulls(len(rows), pa.string())
    if not has_values(reasons):
        return nothing
    is_reject = reasons.is_valid()
    rejects = rows.filter(is_reject)
    raw = rejects["_raw"]
    if raw.null_count:
        fields = (*deployment.delete_sources, *deployment.fields.values())
        cells = pa.table({field.source: trimmed(rejects[field.name]) for field in fields})
        raw = pc.coalesce(raw, pa.array(map(_as_json, cells.to_pylist()), pa.string()))
    return spliced(nothing, is_reject, raw)


def _as_json(cells: dict[str, str | None]) -> str:
    filled = {source: text for source, text in cells.items() if text is not None}
    return json.dumps(filled, separators=(",", ":"), ensure_ascii=False)
