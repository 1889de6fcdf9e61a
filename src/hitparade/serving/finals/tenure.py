"""Works out how an entry stands against the final boards of the periods before its own."""

import json
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, Literal, NamedTuple, TypeAlias

PeriodMovement: TypeAlias = Literal["up", "down", "same", "new", "back"]

RankOrder: TypeAlias = Sequence[str | None]
"""Holds a board's items in rank order. None keeps the place of one that was erased."""


class Tenure(NamedTuple):
    """These are members of an entry. The peak and the periods include the period that is shown."""

    period_movement: PeriodMovement | None = None
    last_period_rank: int | None = None
    peak_rank: int | None = None
    periods_on_chart: int | None = None


UNKNOWN = Tenure()


class TrackRecord(NamedTuple):
    """Holds what the finals before one period say of a board's items."""

    last: RankOrder
    """This is the final of the period just before."""
    careers: Mapping[str, Sequence[int]]
    """Gives an item's peak and its number of periods, over all of those finals."""
    depth: int | None
    """The finals stop at this rank."""

    @classmethod
    def parse(cls, text: str) -> "TrackRecord":
        return cls(*json.loads(text))

    def to_json(self) -> str:
        """The same record has the same text, whichever store it was read from."""
        return json.dumps(self, ensure_ascii=False, separators=(",", ":"), sort_keys=True)

    def without(self, hidden: Set[str]) -> "TrackRecord":
        return self._replace(last=[item for item in self.last if item not in hidden])

    def tenures(self, entries: Iterable[Sequence[Any]]) -> list[Tenure]:
        """Each entry begins with its rank and its item."""
        last_ranks = {item: rank for rank, item in enumerate(self.last, start=1)}
        return [self._tenure(rank, item, last_ranks.get(item)) for rank, item, *_ in entries]

    def _tenure(self, rank: int, item: str, last: int | None) -> Tenure:
        peak, periods = self.careers.get(item, (rank, 0))
        movement: PeriodMovement
        if last is not None:
            movement = "same" if rank == last else "up" if rank < last else "down"
        elif self.depth and rank > self.depth:
            return UNKNOWN
        else:
            movement = "back" if periods else "new"
        # Hiding an item may have closed up the last final since the peak was stored.
        return Tenure(movement, last, min(peak, rank, last or rank), periods + 1)


def rank_order(entries: Iterable[Sequence[Any]]) -> RankOrder:
    items = {rank: item for rank, item, *_ in entries}
    return [items.get(rank) for rank in range(1, max(items, default=0) + 1)]
