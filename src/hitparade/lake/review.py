"""Reads the queue of events that are held for review, without Spark."""

from collections.abc import Mapping
from typing import Any

from hitparade.lake.moderation import read_moderation
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.sql import sql_instant, sql_name
from hitparade.schemas.events import HELD

HAS_COUNTED_COPY = "_has_counted_copy"
"""This column tells whether approving the event would replace a copy that counts."""


def held_events(lake: ReadOnlyLake, most: int) -> tuple[int, list[dict[str, Any]]]:
    """Returns how many events await a decision, and the fields of the oldest.

    Of an event's copies it shows the one that an approval would count: the earliest, or else the latest.
    """
    stored = lake.columns("events")
    if HELD not in stored:
        return 0, []
    moderation = read_moderation(lake)
    approved = moderation.approved()
    refused = {each.id: each.decided_at for each in moderation.decisions if each.action == "refuse"}
    voided = moderation.voided()
    total = 0
    oldest = []
    for event in lake.scan("events", _winning_copies(lake, stored)):
        name = event["event_id"]
        approved_at = approved.get(name, 0)
        is_approved = event.pop("_arrived") <= approved_at
        is_refused = event.pop("_last_held") <= refused.get(name, 0)
        has_approved_copy = event.pop("_first_arrived") <= approved_at
        event[HAS_COUNTED_COPY] |= has_approved_copy
        is_void = any(event[field] in ids for field, ids in voided.items())
        if not (is_approved or is_refused or is_void):
            total += 1
            if total <= most:
                oldest.append(event)
    return total, oldest


def _winning_copies(lake: ReadOnlyLake, stored: Mapping[str, str]) -> str:
    """Returns a query for the held events, with the arrival times that decisions are compared with."""
    names = [name for name in lake.deployment.fields if name.lower() in stored]
    columns = {name: sql_name(stored[name.lower()]) for name in names}
    times = (name for name in names if lake.deployment.fields[name].type == "timestamp")
    columns |= {name: f"CAST({columns[name]} AS VARCHAR)" for name in times} | {"ts": sql_instant("ts")}
    arrived = sql_instant("arrived_at")
    direction = "DESC" if lake.deployment.duplicates == "latest" else "ASC"
    order = ", ".join(f"{name} {direction}" for name in ("ts", "log_position", "log_sequence"))
    return f"""
        SELECT {", ".join(f"{column} AS {sql_name(name)}" for name, column in columns.items())},
            {arrived} AS _arrived, _first_arrived, _last_held, {HAS_COUNTED_COPY}
        FROM (
            SELECT *,
                row_number() OVER (PARTITION BY event_id ORDER BY {order}) AS _copy,
                min({arrived}) OVER (PARTITION BY event_id) AS _first_arrived,
                max(CASE WHEN {HELD} THEN {arrived} END) OVER (PARTITION BY event_id) AS _last_held,
                bool_or({HELD} IS NOT TRUE) OVER (PARTITION BY event_id) AS {HAS_COUNTED_COPY}
            FROM events WHERE event_id IN (SELECT event_id FROM events WHERE {HELD})
        ) WHERE _copy = 1 AND {HELD} ORDER BY ts, event_id
    """
