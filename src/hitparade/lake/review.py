"""The queue of events that are held for review. Reading it needs no Spark."""

from typing import Any

from hitparade.clock import to_instant
from hitparade.lake.moderation import read_moderation
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.sql import sql_name
from hitparade.schemas.events import HELD


def held_events(lake: ReadOnlyLake, most: int) -> tuple[int, list[dict[str, Any]]]:
    """How many await a decision, and the fields of the oldest. Of an event's copies, the first decides."""
    stored = {field.name.lower(): field.name for field in lake.open("events").schema().fields}
    if HELD not in stored:
        return 0, []
    names = [name for name in lake.deployment.fields if name.lower() in stored]
    query = f"""
        SELECT {", ".join(f"{sql_name(stored[name.lower()])} AS {sql_name(name)}" for name in names)} FROM (
            SELECT *, row_number() OVER (PARTITION BY event_id ORDER BY ts, log_position, log_sequence)
                AS _copy
            FROM events WHERE event_id IN (SELECT event_id FROM events WHERE {HELD})
        ) WHERE _copy = 1 AND {HELD} ORDER BY ts, event_id
    """
    moderation, total, oldest = read_moderation(lake), 0, list[dict[str, Any]]()
    decided, users = moderation.approved() | moderation.barred("event_id"), moderation.barred("user_id")
    for event in lake.scan("events", query):
        if event["event_id"] not in decided and event["user_id"] not in users:
            total += 1
            if total <= most:
                oldest.append(event | {"ts": to_instant(event["ts"])})
    return total, oldest
