"""Reads files and messages into cleaned events, as the commands do, but with no Spark."""

from datetime import UTC, datetime

import pyarrow as pa

from hitparade.config.loader import parse_deployment
from hitparade.core.clock import to_instant
from hitparade.events.clean import clean
from hitparade.events.files.messages import staged_messages
from hitparade.events.files.staging import stage
from hitparade.events.schema_messages import message_reading

ARRIVAL = to_instant(datetime(2026, 1, 1, tzinfo=UTC))
T = 1_749_556_800  # 2025-06-10T12:00:00Z


def deployment_with(settings, by=""):
    chart = f"windows: {{all: {{all_time: true}}}}\ncharts: {{sold: {{sum: 1, by: [{by}]}}}}"
    return parse_deployment(f"name: shop\n{chart}\n{settings}")


def _picked(batches, deployment, columns):
    """A reject gives its reason in place of the columns. Times are ISO 8601 in UTC, less the zone."""
    rows = [row for batch in batches for row in clean(batch, deployment, ARRIVAL).to_pylist()]
    for row in rows:
        row["ts"] = row["ts"] and row["ts"].replace(tzinfo=None).isoformat()
    return [row["_reason"] or tuple(row[name] for name in columns) for row in rows]


def from_file(path, deployment, *columns):
    with stage([path], deployment) as staged:
        return _picked(staged.batches(), deployment, columns)


def from_messages(messages, deployment, *columns, writers=None):
    values = pa.array([each.encode() if isinstance(each, str) else each for each in messages], pa.binary())
    parts = (texts for _, texts in message_reading(deployment, writers)(values))
    batches = (pa.record_batch(t | {"_fallback_id": pa.repeat("none", len(t["_raw"]))}) for t in parts)
    return _picked(batches, deployment, columns)


def sent_and_read(path, deployment, *columns):
    with stage([path], deployment) as staged:
        return from_messages([text for _, text in staged_messages(staged, deployment)], deployment, *columns)
