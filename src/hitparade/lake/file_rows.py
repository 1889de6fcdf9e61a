"""Remembers the rows of files that have no id, so that a later file's copy of one is recognised.

`load` and `send` note a fingerprint of each in `file_rows` before they store it. The log is asked about the
files that have no such note, and about those that may not have reached it.
"""

import json
import re
from collections.abc import Collection, Iterable

import pyarrow as pa
from deltalake import write_deltalake

from hitparade.core.clock import Instant
from hitparade.lake.head import noted_head
from hitparade.lake.loads import read_loads
from hitparade.lake.reading import ReadableLake
from hitparade.lake.seals import read_seal
from hitparade.lake.sql import sql_among, sql_instant, sql_name, sql_time
from hitparade.lake.tables import Lake
from hitparade.lake.withdrawals import in_effect_sql

_ROW_ID = r"^file:([0-9a-f]{20}):([0-9]{12})$"
_DIGEST = "substr(event_id, 6, 20)"
_LINE = "CAST(substr(event_id, 27) AS BIGINT)"


def row_id(digest: str, line: int) -> str:
    """Returns the id of an event that has none of its own."""
    return f"file:{digest}:{line:012}"


def noted_rows(lake: ReadableLake, first: Instant, last: Instant, sources: Collection[str]) -> pa.Table:
    """Returns all rows of the files that have one between those times, or an unreadable one in `sources`."""
    is_unreadable = f"instant IS NULL AND {sql_among('log_source', sources)}"
    is_near = f"instant BETWEEN {first} AND {last} OR ({is_unreadable})"
    near = lake.query("file_rows", f"SELECT DISTINCT digest FROM file_rows WHERE {is_near}")
    digests = [row["digest"] for row in near]
    return _select(lake, "file_rows", f"SELECT * FROM file_rows WHERE {sql_among('digest', digests)}")


def note_rows(lake: Lake, parts: Iterable[pa.Table]) -> None:
    schema = pa.schema(lake.open("file_rows").schema().to_arrow())
    if batches := [batch for rows in parts if len(rows) for batch in rows.select(schema.names).to_batches()]:
        reader = pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in batches))
        with lake.lock("file_rows"):
            write_deltalake(lake.writable("file_rows"), reader, mode="append")


def forget_files(lake: Lake, digests: Collection[str]) -> None:
    if digests:
        _forget(lake, sql_among("digest", digests))


def forget_rows(lake: Lake, event_ids: Iterable[str]) -> None:
    """Deletes erased events' fingerprints, since whoever can guess a row could test it against them."""
    lines: dict[str, list[str]] = {}
    for match in filter(None, (re.match(_ROW_ID, each) for each in event_ids)):
        lines.setdefault(match[1], []).append(str(int(match[2])))
    for digest, numbers in lines.items():
        _forget(lake, f"digest = '{digest}' AND line IN ({', '.join(numbers)})")


def forget_sealed_rows(lake: Lake) -> None:
    """Deletes sealed rows' fingerprints. Any row of a sealed time is taken for a possible copy anyway."""
    if not (seal := read_seal(lake)):
        return
    is_old = f"instant < {seal.mark.as_of}"
    sealed = [load.digest for load in read_loads(lake) if load.is_sealed(seal)]
    _forget(lake, is_old if has_read_kafka(lake) else f"{is_old} AND {sql_among('digest', sealed)}")


def has_read_kafka(lake: ReadableLake) -> bool:
    """Tells whether any event came from Kafka. It assumes so if the log no longer tells."""
    head = noted_head(lake)
    return head is None or any(head.offsets.values())


def logged_digests(lake: ReadableLake, first: Instant, last: Instant) -> set[str]:
    """Returns the digests of the files whose rows gave their ids to events between those times."""
    found = _select(lake, "events", f"SELECT DISTINCT {_DIGEST} AS digest FROM {_logged(lake, first, last)}")
    return set(found["digest"].to_pylist())


def logged_lines(lake: ReadableLake, digests: Collection[str], first: Instant, last: Instant) -> pa.Table:
    """Returns the `digest` and `line` of those files' events between those times."""
    rows = f"{_logged(lake, first, last)} AND {sql_among(_DIGEST, digests)}"
    return _select(lake, "events", f"SELECT {_DIGEST} AS digest, {_LINE} AS line FROM {rows}")


def logged_rows(lake: ReadableLake, digests: Collection[str]) -> pa.Table:
    """Returns those files' events: `_digest`, `_line`, `_instant`, `log_source`, and each field as text."""
    stored = lake.columns("events")
    fields = lake.deployment.fields
    columns = {
        n: sql_name(stored[n.lower()]) for n in fields if n.lower() in stored and n not in ("event_id", "ts")
    }
    sets = [name for name in columns if fields[name].is_set]
    texts = [
        f"{column if name in sets else f'CAST({column} AS VARCHAR)'} AS {sql_name(name)}"
        for name, column in columns.items()
    ]
    origin = [f"{_DIGEST} AS _digest", f"{_LINE} AS _line", f"{sql_instant('ts')} AS _instant", "log_source"]
    rows = _select(
        lake,
        "events",
        f"""
        SELECT {", ".join(origin + texts)} FROM (
            SELECT *, row_number() OVER (PARTITION BY event_id ORDER BY ts, log_position) AS _copy
            FROM {in_effect_sql(lake, "events")}
            WHERE event_id ~ '{_ROW_ID}' AND {sql_among(_DIGEST, digests)}
        ) WHERE _copy = 1
        """,
    )
    for name in sets:  # DataFusion's text of a list has no quotes, so it cannot be read back.
        lists = pa.array((values and json.dumps(values) for values in rows[name].to_pylist()), pa.string())
        rows = rows.set_column(rows.column_names.index(name), name, lists)
    return rows


def _logged(lake: ReadableLake, first: Instant, last: Instant) -> str:
    is_between = f"ts BETWEEN {sql_time(first)} AND {sql_time(last)}"
    return f"{in_effect_sql(lake, 'events')} WHERE {is_between} AND event_id ~ '{_ROW_ID}'"


def _forget(lake: Lake, condition: str) -> None:
    with lake.lock("file_rows"):
        if lake.query("file_rows", f"SELECT 1 FROM file_rows WHERE {condition} LIMIT 1"):
            lake.writable("file_rows").delete(condition)


def _select(lake: ReadableLake, table: str, sql: str) -> pa.Table:
    rows = lake.scan_columns(table, sql, "withdrawals").read_all()
    # Few of Arrow's functions take the views in which the engine returns text.
    plain = [x.with_type(pa.large_string()) if pa.types.is_string_view(x.type) else x for x in rows.schema]
    return rows.cast(pa.schema(plain))
