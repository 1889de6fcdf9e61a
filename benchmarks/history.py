"""Puts events straight into the log. History is set-up, and is not what the benchmark times."""

import heapq
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from deltalake import CommitProperties, Transaction, write_deltalake

from benchmarks.workload import HISTORY, Workload
from hitparade.core.clock import DAY, HOUR, MINUTE, Instant
from hitparade.lake.log import TRANSACTION, Head
from hitparade.lake.tables import Lake

_TIME = pa.timestamp("us", "UTC")


def write_history(lake: Lake, workload: Workload, weeks: int) -> int:
    """Each earlier week repeats the last one under other ids, so the keys stay the same.

    Only the last week has the two full steps that leave the rolling windows.
    """
    week = list(workload.chunks(workload.history_events, workload.boundary - HISTORY, workload.boundary))
    steps = chain(workload.expiring(7 * DAY, HOUR), workload.expiring(DAY, 15 * MINUTE))
    last_week = heapq.merge(week, steps, key=lambda events: pc.max(events["ts"]).as_py())
    earlier = (table for back in range(weeks - 1, 0, -1) for table in _as_rows(week, back))
    return append_all(lake, chain(earlier, _as_rows(last_week, 0)))


def write_long_tail(lake: Lake, workload: Workload, keys: int) -> None:
    append_all(lake, _as_rows(workload.long_tail(keys), 0))


def write_traffic(lake: Lake, workload: Workload, count: int, start: Instant, end: Instant) -> None:
    append_all(lake, _as_rows(workload.chunks(count, start, end), 0))


def _as_rows(week: Iterable[pa.Table], weeks_back: int) -> Iterator[pa.Table]:
    for events in week:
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
    schema = pa.schema(lake.open("events").schema().to_arrow())
    rows = 0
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
