"""Finds a board's largest rises and falls, and its highest new entries."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from hitparade.analysis.past_boards import snapshot_version
from hitparade.analysis.snapshots import NO_SNAPSHOT, last_run
from hitparade.config.windows import Window
from hitparade.core.clock import SECOND, Instant
from hitparade.core.errors import HitparadeError
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.serving.addresses import Address
from hitparade.serving.board import NEVER
from hitparade.serving.board_version import BoardVersion, Line
from hitparade.serving.finals.archive import stored_final, with_catalog
from hitparade.serving.finals.tenure import TrackRecord


class Mover(NamedTuple):
    line: Line
    movement: str | None
    previous_rank: int | None

    @property
    def change(self) -> int | None:
        """Counts the places that it has risen, so a fall is negative."""
        return None if self.previous_rank is None else self.previous_rank - self.line.rank


class Movers(NamedTuple):
    against: Literal["period", "snapshot"]
    compared_with: Instant
    rises: Sequence[Mover]
    falls: Sequence[Mover]
    new: Sequence[Mover]
    """It has the entries that are back too."""


def find_movers(version: BoardVersion, window: Window, k: int) -> Movers | None:
    """Returns None if there is nothing to compare with. `window` is the board's own."""
    lines = version.lines()
    against: Literal["period", "snapshot"]
    record = TrackRecord.parse(version.track_record) if version.track_record else None
    if record and (record.last or record.careers):
        against = "period"
        since = window.start(version.stamp.as_of) or 0
        moves = [Mover(line, line.tenure.period_movement, line.tenure.last_period_rank) for line in lines]
    elif version.compared_with:
        against = "snapshot"
        since = int(Decimal(version.compared_with) * SECOND)
        moves = [Mover(line, line.movement, line.previous_rank) for line in lines]
    else:
        return None

    def largest(*movements: str) -> list[Mover]:
        """Equal moves stay in the order of the board."""
        own = (each for each in moves if each.movement in movements)
        return sorted(own, key=lambda each: -abs(each.change or 0))[:k]

    return Movers(against, since, largest("up"), largest("down"), largest("new", "back"))


def stored_movers(
    lake: ReadOnlyLake, address: Address, window: Window, period: str | None, k: int
) -> tuple[BoardVersion, Movers]:
    """Returns the board and its movers: in that period's final, or else in the last snapshot."""
    if period is not None:
        version = stored_final(lake, address, period)
    elif run := last_run(lake, window.name, NEVER, address.dimensions):
        version = with_catalog(lake, address, snapshot_version(lake, address, run))
    else:
        raise HitparadeError(NO_SNAPSHOT)
    if (movers := find_movers(version, window, k)) is None:
        lacking = "earlier snapshot" if period is None else "final in the period before"
        raise HitparadeError(f"There is nothing to compare with: this board has no {lacking}.")
    return version, movers
