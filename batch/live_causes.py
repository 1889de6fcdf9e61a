"""Says why a live board differs from the exact one. A cause must be large enough for each item's gap."""

import math
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from hitparade.batch.live_doubts import Doubt
from hitparade.config.chart import Chart
from hitparade.config.model import ALL
from hitparade.config.windows import Decay, Fading, Velocity, Window
from hitparade.lake.reconciliations import MODERATION, SKETCH, UNEXPLAINED
from hitparade.serving.board import Entry

_ROUNDING = 2e-6


@dataclass(frozen=True)
class WrongBoard:
    chart: Chart
    window: Window
    values: tuple[str, ...]
    live: Sequence[Entry]
    exact: Sequence[Entry]
    items: Set[str]
    """These are the items that only one of the two boards lists, or whose scores differ."""
    max_error: float = 0
    """This is the error that the live board states for itself, if it comes from a sketch."""


@dataclass(frozen=True)
class Moderated:
    """Holds the items that were hidden or restored around the time of the tick, or after it."""

    hidden: Set[str] = frozenset()
    restored: Set[str] = frozenset()


def causes_of(board: WrongBoard, doubts: Iterable[Doubt], moderated: Moderated) -> set[str]:
    own = [doubt for doubt in doubts if _is_on(board, doubt)]
    gaps = {item: _gap(board, item, len(moderated.hidden)) for item in board.items}
    # An item with no gap has only taken or lost a rank that another's error decided.
    if moved := {item: gap for item, gap in gaps.items() if gap > _ROUNDING}:
        causes: set[str] = set()
        for item, gap in moved.items():
            reach = _reach(board, item, own, moderated)
            is_enough = reach and gap <= sum(reach.values()) * (1 + 1e-9) + 2 * _ROUNDING
            causes.update(reach if is_enough else [UNEXPLAINED])
        return causes
    if moderated.hidden and len(board.live) < len(board.exact):
        return {MODERATION}
    if isinstance(board.window.kind, Fading):  # Rounding may swap two items at the last rank.
        return set()
    return {cause for item in gaps for cause in _reach(board, item, own, moderated)} or {UNEXPLAINED}


def _is_on(board: WrongBoard, doubt: Doubt) -> bool:
    segment = zip(board.chart.by, board.values, strict=True)
    return (
        doubt.chart == board.chart.name
        and doubt.amounts[board.window.name] is not None
        and all(value in (ALL, doubt.dimensions[name]) for name, value in segment)
    )


def _gap(board: WrongBoard, item: str, taken_off: int) -> float:
    """Returns the least amount by which the item's live and exact scores differ."""
    live, exact = ({entry.item_id: float(entry.score) for entry in x} for x in (board.live, board.exact))
    if item in live and item in exact:
        # Two long scores may differ only in digits that a double lacks.
        return max(abs(live[item] - exact[item]), 2 * _ROUNDING)
    score, others, room = (live[item], exact, 0) if item in live else (exact[item], live, taken_off)
    sign = -1 if board.chart.measure == "min" else 1
    kind = board.window.kind
    if len(others) + room >= board.chart.length(board.window):
        return sign * score - min((sign * other for other in others.values()), default=math.inf)
    if board.chart.measure != "sum":
        return math.inf
    return max(score - (kind.min_score if isinstance(kind, Decay | Velocity) else 0), 2 * _ROUNDING)


def _reach(board: WrongBoard, item: str, doubts: Iterable[Doubt], moderated: Moderated) -> dict[str, float]:
    """Returns how far each cause can have moved the item's score."""
    kind = board.window.kind
    is_linear = board.chart.measure == "sum" and not isinstance(kind, Velocity)
    moves_with_others = isinstance(kind, Velocity) and kind.market
    reach: dict[str, float] = {SKETCH: board.max_error} if board.max_error else {}
    for doubt in doubts:
        if doubt.item_id == item or moves_with_others:
            amount = (doubt.amounts[board.window.name] or 0) if is_linear else math.inf
            reach[doubt.cause] = reach.get(doubt.cause, 0) + amount
    if item in moderated.restored:
        reach[MODERATION] = math.inf
    return reach
