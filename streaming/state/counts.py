"""Counts the events of each group of a limit, at 22 bytes a group.

A tick cannot wait for a batch run's verdicts. So it judges a new event against all that arrived before it, on
either side of the batch boundary. A batch run goes by `ts` instead, and corrects any difference.

Counts are kept by block: some whole periods, an hour at least. `remembering.LimitBlocks` chooses the blocks.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hitparade.config.chart import Limit
from hitparade.config.windows import Calendar
from hitparade.core.clock import HOUR, Instant
from hitparade.ranking.limit_periods import Every, span_of
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.runs import Fingerprints, Runs


class Block(NamedTuple):
    """This is the period with that number, among those that `block_kind` gives."""

    kind: Every
    number: int

    @property
    def span(self) -> tuple[Instant, Instant]:
        return span_of(self.kind, range(self.number, self.number + 1))


def block_kind(limit: Limit) -> Every:
    return limit.every if isinstance(limit.every, Calendar) else -(-HOUR // limit.every) * limit.every


class LimitCounts:
    """Judges claims.

    Each has its group's `hash` and `check`, its `rule`, the number of its `block`, and its event's `time`,
    `position` and `sequence`.
    """

    def __init__(self, limits: Sequence[Limit]) -> None:
        self._kinds = list(map(block_kind, limits))
        self._allowed = np.array([limit.events for limit in limits], np.int64)
        self._blocks: dict[Block, Runs] = {}

    def keep(self, blocks: Collection[Block]) -> None:
        self._blocks = {block: self._blocks.get(block) or Runs(np.add, 0) for block in blocks}

    def count(self, claims: pa.Table, blocks: Collection[Block], sign: int) -> None:
        """Adds to these blocks claims that were judged before, or with a `sign` of -1 takes them back."""
        groups = _groups(claims)
        order = np.argsort(groups.hashes)
        for block, rows in self._by_block(claims, order):
            if block in blocks:
                self._blocks[block].add(groups.take(order.take(rows)), np.full(len(rows), sign))

    def judge(self, claims: pa.Table) -> Numbers:
        """Counts claims, and returns the rows that are over. In a block not kept, only these count."""
        groups = _groups(claims)
        order, starts = groups.grouped(
            *(claims[name].to_numpy() for name in ("position", "time", "sequence"))
        )
        firsts = order.take(starts)
        sizes = np.diff(starts, append=len(order))
        before = np.zeros(len(firsts), np.int64)
        for block, own in self._by_block(claims, firsts):
            prints = groups.take(firsts.take(own))
            before[own] = self._blocks[block].find(prints)
            self._blocks[block].add(prints, sizes.take(own))
        room = self._allowed.take(claims["rule"].to_numpy().take(firsts)) - before
        return np.asarray(order[np.arange(len(order)) >= np.repeat(starts + room, sizes)])

    def _by_block(self, claims: pa.Table, rows: Numbers) -> Iterator[tuple[Block, Numbers]]:
        """Yields the kept blocks that the rows may lie in, each with indexes into `rows`."""
        rules, numbers = (claims[name].to_numpy().take(rows) for name in ("rule", "block"))
        first = numbers.min()
        last = numbers.max()
        for block in self._blocks:
            if first <= block.number <= last:
                is_of_kind = np.array([kind == block.kind for kind in self._kinds]).take(rules)
                yield block, np.flatnonzero(is_of_kind & (numbers == block.number))


def _groups(claims: pa.Table) -> Fingerprints:
    return Fingerprints(claims["hash"].to_numpy(), claims["check"].to_numpy())
