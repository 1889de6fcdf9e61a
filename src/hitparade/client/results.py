"""Defines what the clients return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from hitparade.serving.board_version import Movement
from hitparade.serving.finals.tenure import PeriodMovement


@dataclass(frozen=True)
class Entry:
    rank: int
    item_id: str
    score: Decimal
    movement: Movement | None
    """It is measured since the snapshot `compared_with`, and is None below the depth that snapshots keep."""
    previous_rank: int | None
    count_24h: Decimal | None
    """On a velocity board, this is the item's score in the chart's rolling window of 24 hours, if any."""
    name: str | None = None
    """It comes from the catalog."""
    period_movement: PeriodMovement | None = None
    """It is measured against the last period's final. It and the next three are None while unknown."""
    last_period_rank: int | None = None
    peak_rank: int | None = None
    periods_on_chart: int | None = None
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """Holds those that the chart's `show` names."""


@dataclass(frozen=True)
class Board:
    chart: str
    window: str
    dimensions: Mapping[str, str]
    top: Sequence[Entry]
    total: int
    """Counts the entries before `k` cut them."""
    as_of: datetime
    generated_at: datetime
    layer: str
    """It is `live` or `exact`."""
    stale: bool
    version: str
    compared_with: datetime | None
    max_error: Decimal | None = None
    """An approximate board says here by how much a score may be off."""
    period: str | None = None
    """This is the name of the board's day, week, month or season."""


@dataclass(frozen=True)
class Rank:
    chart: str
    window: str
    dimensions: Mapping[str, str]
    rank: int
    score: Decimal


@dataclass(frozen=True)
class Chart:
    name: str
    measure: str
    by: Sequence[str]
    rollup: Sequence[str]
    windows: Mapping[str, int]
    """Holds the most entries that a board of each window can have."""


@dataclass(frozen=True)
class Player:
    rank: int
    item_id: str
    score: Decimal
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)
    name: str | None = None
    """It comes from the catalog."""


@dataclass(frozen=True)
class Leaderboard:
    """Holds some of the players on a board that keeps every item, in order."""

    chart: str
    window: str
    dimensions: Mapping[str, str]
    top: Sequence[Player]
    total: int
    """Counts the players on the board, or the friends that are on it."""
    exact: bool
    season: str | None
    period_start: datetime | None
    period_end: datetime | None
    as_of: datetime
    layer: str
    stale: bool


@dataclass(frozen=True)
class PlayerRank:
    rank: int
    exact: bool
    """It is false only on a Cluster, below the board's first key, while a tick is moving players."""
    score: Decimal
    total: int
    percentile: float
    """This is the share of the players at this rank or behind it, from 0 to 100."""
    season: str | None
    as_of: datetime
    stale: bool
    attributes: Mapping[str, Any] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class Counter:
    id: str
    value: int
    as_of: datetime
    stale: bool
    source: str
    """It is `redis`, or `lake` if Redis could not vouch for the value."""


@dataclass(frozen=True)
class CounterHour:
    hour: datetime
    value: int
    """This is the value at the hour's end, or the current one if the hour is still open."""
    change: int


@dataclass(frozen=True)
class Receipt:
    """Says that Kafka has the event. The other members are set only if a write has waited, and in time."""

    event_id: str
    rank: PlayerRank | None = None
    counter: Counter | None = None
    error: str | None = None
    """This says why a counter has no value: it has overflowed, or is hidden."""


@dataclass(frozen=True)
class RefusedEvent:
    index: int
    field: str | None
    reason: str


@dataclass(frozen=True)
class BatchReceipt:
    event_ids: Sequence[str | None]
    """An event that was refused has None in its place."""
    refused: Sequence[RefusedEvent]
