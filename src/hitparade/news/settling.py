"""Compares the top of one board with what was last told of it, and lets each change settle.

A change is dated from the last sight of the board without it. So a stream tells it once it has held for the
settling time, and a run that comes an hour after the last tells it at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from hitparade.config.news import NewsKind
from hitparade.core.clock import Duration, Instant
from hitparade.serving.board import Entry

Depth: TypeAlias = int | Literal["leader"]


@dataclass(frozen=True)
class Told:
    """Holds the items that the receivers believe to be within some depth of one board."""

    items: list[str]
    period: str | None
    version: str
    as_of: Instant


class Sight(NamedTuple):
    entries: Sequence[Entry]
    """These are the entries within the depth."""
    period: str | None
    version: str
    as_of: Instant


class Move(NamedTuple):
    kind: NewsKind
    item: str
    period: str | None


class Settling:
    """Remembers the changes that are not yet told. Losing them loses no news: they are found again."""

    def __init__(self, depth: Depth, settle_for: Duration) -> None:
        self._depth = depth
        self._settle_for = settle_for
        self._version = ""
        self._as_of: Instant | None = None
        self._since: dict[Move, Instant] = {}
        self.is_waiting = False

    def follow(self, told: Told, sight: Sight) -> tuple[Told, list[tuple[NewsKind, dict[str, Any]]]]:
        """Returns what is told from here on, and the kind and the details of each change that has settled."""
        if sight.version < max(told.version, self._version):
            return told, []
        # A new period starts from an empty board, which nobody has left.
        before = told.items if told.period == sight.period else []
        entries = {entry.item_id: entry for entry in sight.entries}
        is_leader = self._depth == "leader"
        moves = [Move("left", item, sight.period) for item in before if item not in entries and not is_leader]
        moves += [
            Move("leader" if is_leader else "entered", x, sight.period) for x in entries if x not in before
        ]

        last_sight = max(told.as_of, self._as_of or told.as_of)
        self._since = {move: self._since.get(move, last_sight) for move in moves}
        self._version = sight.version
        self._as_of = sight.as_of
        settled = [move for move, since in self._since.items() if sight.as_of - since >= self._settle_for]
        self.is_waiting = len(settled) < len(moves)
        if not settled:
            return told, []

        def details(item: str) -> dict[str, Any]:
            place = {"rank": entries[item].rank, "score": entries[item].score} if item in entries else {}
            context = {"previous_item_id": next(iter(before), None)} if is_leader else {"top": self._depth}
            return {"item_id": item, **place, **context}

        moved = {move.item for move in settled}
        items = sorted(moved if is_leader else moved.symmetric_difference(before))
        after = Told(items, sight.period, sight.version, sight.as_of)
        return after, [(move.kind, details(move.item)) for move in settled]
