"""What the clients return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from hitparade.boards.edition import Movement


@dataclass(frozen=True)
class Entry:
    rank: int
    item_id: str
    score: Decimal
    movement: Movement | None
    """Since the snapshot `compared_with`. None below the depth that snapshots keep."""
    previous_rank: int | None
    count_24h: Decimal | None
    """On a velocity board of a chart that has a rolling window of 24 hours: its score there."""
    name: str | None = None
    """From the catalog."""


@dataclass(frozen=True)
class Board:
    chart: str
    window: str
    dimensions: Mapping[str, str]
    top: Sequence[Entry]
    total: int
    """Its entries, before `k` cut them."""
    as_of: datetime
    generated_at: datetime
    layer: str
    """`live` or `exact`."""
    stale: bool
    version: str
    compared_with: datetime | None
    max_error: Decimal | None = None
    """Set on an approximate board: by how much a score may be off."""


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
    """The longest that each window's boards get."""
