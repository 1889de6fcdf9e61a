"""Puts events straight into the log. History is set-up, and is not what the benchmark times."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import CommitProperties, Transaction, write_deltalake

from benchmarks.workload import HISTORY, Workload
from hitparade.clock import Instant
from hitparade.lake.log import TRANSACTION, Head
from hitparade.lake.tables import Lake

_TIME = pa.timestamp("us", "UTC")


def write_history(lake: Lake, workload: Workload, end: Instant, weeks: int) -> int:
    """Each earlier week repeats the last one under other ids, so the keys stay the same."""
    last_week = list(workload.chunks(workload.history_events, end - HISTORY, end))
    return append_all(lake, (table for back in reversed(range(weeks)) for table in _week(last_week, back)))


def _week(last_week: list[pa.Table], weeks_back: int) -> Iterator[pa.Table]:
    for events in last_week:
        times = pc.subtract(pc.multiply(events["ts"], 1000), weeks_back * HISTORY).cast(_TIME)
        yield pa.table(
            {
                "event_id": pc.binary_join_element_wise(events["event_id"], str(weeks_back), "w"),
                "item_id": events["app_id"],
                **{name: events[name] for name in ("type", "tier", "category", "country", "revenue")},
                "ts": times,
                "arrived_at": pa.repeat(pc.max(times), len(events)),
            }
        )


def append_all(lake: Lake, tables: Iterable[pa.Table]) -> int:
    """One append for each table. Returns the number of rows."""
    schema, rows = pa.schema(lake.open("events").schema().to_arrow()), 0
    first = (lake.open("events").transaction_version(TRANSACTION) or 0) + 1
    for position, table in enumerate(tables, start=first):
        columns = {name: pa.nulls(len(table)) for name in schema.names}
        columns |= {name: table[name] for name in table.column_names}
        columns |= {"log_position": pa.repeat(position, len(table)), "log_sequence": pa.arange(0, len(table))}
        head = Head(position, pc.max(table["arrived_at"]).cast(_TIME).cast(pa.int64()).as_py())
        commit = CommitProperties(
            custom_metadata={"userMetadata": json.dumps(asdict(head))},
            app_transactions=[Transaction(TRANSACTION, position)],
        )
        write_deltalake(
            lake.path("events"), pa.table(columns).cast(schema), mode="append", commit_properties=commit
        )
        rows += len(table)
    return rows
