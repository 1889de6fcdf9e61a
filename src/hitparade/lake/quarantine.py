"""Reads the rejects that wait in the quarantine, without Spark."""

from collections import Counter
from dataclasses import dataclass

from hitparade.core.clock import Instant
from hitparade.lake.head import last_position
from hitparade.lake.reading import ReadableLake
from hitparade.lake.sql import sql_instant

EXAMPLE_LENGTH = 1000


@dataclass(frozen=True)
class Rejects:
    """Sums up the rejects with one reason. The example is the latest, cut to `EXAMPLE_LENGTH` characters."""

    reason: str
    count: int
    first_arrival: Instant
    last_arrival: Instant
    example: str
    example_source: str
    example_offset: int


def rejects_by_reason(lake: ReadableLake) -> list[Rejects]:
    """Groups the waiting rejects by their reason, the commonest first."""
    arrival = sql_instant("arrived_at")
    latest = "ORDER BY log_position, log_source, log_offset"
    rows = lake.query(
        "quarantine",
        f"""
        SELECT reason, count(*) AS count, min({arrival}) AS first_arrival, max({arrival}) AS last_arrival,
            last_value(left(coalesce(raw, ''), {EXAMPLE_LENGTH}) {latest}) AS example,
            last_value(log_source {latest}) AS example_source,
            last_value(log_offset {latest}) AS example_offset
        FROM quarantine WHERE {waiting(lake)} GROUP BY reason
        """,
    )
    return sorted((Rejects(**row) for row in rows), key=lambda each: (-each.count, each.reason))


def rejects_by_position(lake: ReadableLake, reason: str) -> dict[int, int]:
    """Counts the rejects whose reason holds the text, for each append, in the order of the log."""
    rows = lake.query(
        "quarantine",
        f"SELECT log_position, reason, count(*) AS n FROM quarantine WHERE {waiting(lake)} "
        "GROUP BY log_position, reason ORDER BY log_position",
    )
    counts: Counter[int] = Counter()
    for row in rows:
        if reason in row["reason"]:
            counts[row["log_position"]] += row["n"]
    return counts


def waiting(lake: ReadableLake) -> str:
    """Returns an SQL condition for the rejects that wait.

    The quarantine is written before the log, so a position beyond the log's end is void.
    """
    position = last_position(lake)
    return f"log_position <= {position} AND (replayed_in IS NULL OR replayed_in > {position})"


def has_replayed_rows(lake: ReadableLake) -> bool:
    """Tells whether replayed rejects are still stored, as after a replay that was killed at its very end."""
    sql = f"SELECT 1 FROM quarantine WHERE replayed_in <= {last_position(lake)} LIMIT 1"
    return bool(lake.query("quarantine", sql))
