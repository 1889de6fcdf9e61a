"""Reads the end of the event log from the note in its last commit, without Spark."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields

from deltalake import DeltaTable

from hitparade.core.clock import Instant
from hitparade.lake.reading import ReadableLake
from hitparade.schemas.marks import Mark

TRANSACTION = "hitparade.log"


@dataclass(frozen=True)
class Head:
    position: int = 0
    last_arrival: Instant = 0
    offsets: Mapping[str, int] = field(default_factory=dict)
    """Holds the next offset to read, by the `log_source` of a Kafka partition."""
    topic_ids: Mapping[str, str] = field(default_factory=dict)

    def at(self, as_of: Instant) -> Mark:
        return Mark(as_of, self.position, self.last_arrival)


def position_in(events: DeltaTable) -> int:
    return events.transaction_version(TRANSACTION) or 0


def last_position(lake: ReadableLake) -> int:
    return lake.ask("events", position_in)


def noted_head(lake: ReadableLake) -> Head | None:
    """Returns the head, or None if another tool has dropped its commit from Delta's log."""
    if not last_position(lake):
        return Head()
    if not (note := lake.last_note("events")):
        return None
    noted = json.loads(note)
    return Head(**{each.name: noted[each.name] for each in fields(Head)})
