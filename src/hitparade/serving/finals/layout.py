"""Defines the values that final boards have in Redis."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from functools import lru_cache
from typing import Any

from hitparade.core.clock import Instant
from hitparade.serving.board import compact_json
from hitparade.serving.finals.periods import NamedPeriod

CLOSING = "closing"
TOP = "top"
BEFORE = "before"
"""These three are the fields of a board's hash, beside one for each item."""

WHOLE = ""
"""The set of the hashes has this member once it is complete, so that a loss of the set shows."""

RUNS = ":runs"
"""This field, beside those of the windows, says which state of the lake's runs was published."""


def item_field(item: str) -> str:
    return f"item:{item}"


def notice_field(window: str) -> str:
    """Names a field among the snapshots' times, which every read fetches. It changes with the finals."""
    return f"{window}:finals"


@dataclass(frozen=True)
class Closing:
    """Says how far the periods of one window have closed in one time zone."""

    definition: str
    last: NamedPeriod | None
    """This is the last period that has finals."""
    next: NamedPeriod
    """This one follows it. While there is no final, it is the period of the last batch run."""
    earlier_end: Instant | None
    """This is the end of the last period but one that has finals."""
    run: int
    generated_at: Instant
    """These two are of the run that last wrote the last finals."""
    depth: int | None

    @classmethod
    def of(cls, members: Mapping[str, Any]) -> "Closing":
        own = {each.name: members[each.name] for each in fields(cls)}
        for name in ("last", "next"):
            own[name] = own[name] and NamedPeriod(**own[name])
        return cls(**own)

    def to_json(self) -> str:
        return compact_json(asdict(self))


@dataclass(frozen=True)
class ZoneFinals:
    values: Sequence[str]
    """The boards with these values have this zone. The first zone lists none, and has all other boards."""
    closing: Closing
    tag: str
    """Identifies what the hashes of its boards were made from."""


@dataclass(frozen=True)
class WindowFinals:
    field: str | None
    """This dimension chooses a board's time zone."""
    zones: Sequence[ZoneFinals]
    decision: int
    """The peaks follow the moderators' decisions up to this one."""

    def closing_of(self, dimensions: Mapping[str, str]) -> Closing:
        value = dimensions.get(self.field or "")
        return next((zone for zone in self.zones if value in zone.values), self.zones[0]).closing

    def to_json(self) -> str:
        return compact_json(asdict(self))


@lru_cache(64)
def parse_window_finals(text: str) -> WindowFinals:
    members = json.loads(text)
    zones = [
        ZoneFinals(each["values"], Closing.of(each["closing"]), each["tag"]) for each in members["zones"]
    ]
    return WindowFinals(members["field"], zones, members["decision"])
