"""Decides, for all shards, how long they remember event ids and the counts of limits."""

from collections.abc import Collection, Set
from dataclasses import dataclass

from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar
from hitparade.core.clock import DAY, Instant
from hitparade.lake.arrivals import positions_back
from hitparade.lake.tables import Lake
from hitparade.ranking.limit_periods import numbers_between
from hitparade.ranking.limits import rules
from hitparade.schemas.events import CLOCK_SKEW
from hitparade.schemas.marks import Mark
from hitparade.streaming.state.counts import Block, block_kind

_GENERATIONS = 8
_MOST_BLOCKS = 48
"""So many are kept of each kind. An event in an older block is judged only within its own tick."""


@dataclass
class _Generation:
    start: int
    began_by: Instant
    events_since: int


class IdGenerations:
    """Divides the remembered ids into generations, each of which begins at a position of the log.

    A generation is forgotten once both `stream.dedupe_events` and `stream.dedupe` have passed since it ended.
    """

    def __init__(self, lake: Lake, mark: Mark) -> None:
        self._settings = settings = lake.deployment.stream
        counts = [-(-settings.dedupe_events * n // _GENERATIONS) for n in range(1, _GENERATIONS + 1)]
        reached = dict(zip(positions_back(lake, mark.position, counts), counts, strict=True))
        known = sorted((reached | {mark.position + 1: 0}).items())
        self._generations = [_Generation(start, mark.last_arrival, count) for start, count in known]

    @property
    def starts(self) -> list[int]:
        return [generation.start for generation in self._generations]

    def note(self, events: int, mark: Mark) -> None:
        """Takes note of a tick's events. Time goes by arrivals, so that a pause lets no copy through."""
        generations = self._generations
        settings = self._settings
        for generation in generations:
            generation.events_since += events

        def has_passed(generation: _Generation, share: float) -> bool:
            has_many = generation.events_since >= settings.dedupe_events * share
            return has_many and mark.last_arrival - generation.began_by >= settings.dedupe * share

        if has_passed(generations[-1], 1 / _GENERATIONS):
            generations.append(_Generation(mark.position + 1, mark.last_arrival, 0))
        while generations[1:] and has_passed(generations[1], 1):
            del generations[0]


class LimitBlocks:
    """Chooses the blocks of time in which the shards keep counts for limits.

    A block is some whole periods of a limit, an hour at least. It is filled from the log when an event first
    falls in it, and that tick waits. It is dropped once it has ended and has been idle for its own length, or
    for `stream.dedupe` if that is longer. For a period of the calendar, a day stands for its length.
    """

    def __init__(self, deployment: Deployment) -> None:
        self._kinds = {block_kind(rule.limit) for rule in rules(deployment)}
        self._idle_for = deployment.stream.dedupe
        self._last_used = dict[Block, Instant]()

    @property
    def kept(self) -> Collection[Block]:
        return list(self._last_used)

    def use(self, blocks: Set[Block], old: Mark, new: Mark) -> set[Block]:
        """Notes the blocks of the events between the marks. Returns those to fill with earlier events."""
        before = self._last_used
        used = before | dict.fromkeys(blocks, new.last_arrival)
        lasting = [block for block, last in used.items() if self._dropped_at(block, last) >= new.last_arrival]
        lasting.sort(key=lambda block: block.number)
        kept = [b for kind in self._kinds for b in [b for b in lasting if b.kind == kind][-_MOST_BLOCKS:]]
        # No event so far can be dated after this, so the next block starts empty and costs no read.
        latest = old.last_arrival + CLOCK_SKEW
        coming = (Block(kind, numbers_between(kind, latest, latest).stop) for kind in self._kinds)
        self._last_used = dict.fromkeys(coming, new.last_arrival) | {block: used[block] for block in kept}
        return {block for block in kept if block not in before and block.span[0] <= latest and old.position}

    def _dropped_at(self, block: Block, last_used: Instant) -> Instant:
        idle_for = max(self._idle_for, DAY if isinstance(block.kind, Calendar) else block.kind)
        return max(last_used, block.span[1]) + idle_for
