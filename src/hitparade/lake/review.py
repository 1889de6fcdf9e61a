"""The queue of events that are held for review. Reading it needs no Spark."""

from typing import Any

from hitparade.lake.moderation import read_moderation
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.sql import sql_instant, sql_name
from hitparade.schemas.events import HELD


def held_events(lake: ReadOnlyLake, most: int) -> tuple[int, list[dict[str, Any]]]:
    """How many await a decision, and the fields of the oldest. Of an event's copies, the first decides."""
    stored = {field.name.lower(): field.name for field in lake.open("events").schema().fields}
    if HELD not in stored:
        return 0, []
    names = [name for name in lake.deployment.fields if name.lower() in stored]
    columns = {name: sql_name(stored[name.lower()]) for name in names} | {"ts": sql_instant("ts")}
    columns["_arrived"] = sql_instant("arrived_at")
    query = f"""
        SELECT {", ".join(f"{column} AS {sql_name(name)}" for name, column in columns.items())} FROM (
            SELECT *, row_number() OVER (PARTITION BY event_id ORDER BY ts, log_position, log_sequence)
                AS _copy
            FROM events WHERE event_id IN (SELECT event_id FROM events WHERE {HELD})
        ) WHERE _copy = 1 AND {HELD} ORDER BY ts, event_id
    """
    moderation, total, oldest = read_moderation(lake), 0, list[dict[str, Any]]()
    approved, void, users = moderation.approved(), moderation.barred("event_id"), moderation.barred("user_id")
    for event in lake.scan("events", query):
        is_approved = event.pop("_arrived") <= approved.get(event["event_id"], 0)
        if not (is_approved or event["event_id"] in void or event["user_id"] in users):
            total += 1
            if total <= most:
                oldest.append(event)
    return total, oldest
