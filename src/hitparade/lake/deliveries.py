"""Describes cleaned rows that wait on the executors to be appended to the log."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import DataFrame

from hitparade.core.clock import Instant


@dataclass(frozen=True)
class SourceSummary:
    first_ts: Instant | None
    last_ts: Instant | None


@dataclass(frozen=True)
class Deliveries:
    events: DataFrame
    rejects: DataFrame
    arrival: Instant
    count: int
    """This counts only the rows that could be read."""
    rejected: Counter[str]
    sources: Mapping[str, SourceSummary]
    passed_over: Counter[str] = field(default_factory=Counter)
    """Counts by their kind the messages that hold no event, such as tombstones."""
    held: int = 0
    """This many of the events are held for review."""
