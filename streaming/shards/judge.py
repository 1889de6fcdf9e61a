"""Decides which of a shard's new deliveries count, and keeps the verdicts on those that do not.

A shard gets all deliveries of some event ids, and all claims of some groups under limits. It keeps its
verdicts until a batch run has stored its own, since expiry and recounts must leave out the same deliveries.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment
from hitparade.ranking.limits import rules
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.claims import period_numbers
from hitparade.streaming.state.counts import Block, LimitCounts, block_kind
from hitparade.streaming.state.events import without_values
from hitparade.streaming.state.ids import REVERSED, Arrivals, RecentIds
from hitparade.streaming.state.runs import Fingerprints

COPY = -1
DISPLACES = -2
REVERSES = -3
"""These stand for a rule's number in a verdict. The second marks a copy that beats the one that counted."""

VERDICTS = pa.schema(
    {
        "item_id": pa.string(),
        "time": pa.int64(),
        "position": pa.int64(),
        "sequence": pa.int64(),
        "rule": pa.int32(),
        "displaced_time": pa.int64(),
    }
)

_LARGEST_PIECE = 100_000


class Judged(NamedTuple):
    """Tells the driver how many deliveries a shard had in a tick, and how many need a recount."""

    deliveries: int
    unsettled: int
    """These displace a copy, reverse an event, or are named by a reversal that came first."""
    blocks: set[Block]
    """The new events lie in these blocks of limits."""
    conflicts: int = 0


def ids_of(events: pa.Table) -> Fingerprints:
    return Fingerprints(events["_tap_id"].to_numpy(), events["_tap_id_check"].to_numpy())


def reversed_ids(events: pa.Table) -> pa.Table:
    """Returns the ids that these events reverse, in the columns of an event's own."""
    named = events.select([*REVERSED, "position"]).drop_null()
    return named.rename_columns(["_tap_id", "_tap_id_check", "position"])


class Judge:
    def __init__(self, deployment: Deployment) -> None:
        self._deployment = deployment
        self._rules = rules(deployment)
        self.ids = RecentIds(deployment.duplicates)
        self.reversed_ids = RecentIds()
        """Holds the ids that reversals have named."""
        self.counts = LimitCounts([rule.limit for rule in self._rules])
        self._verdicts = [VERDICTS.empty_table()]
        self.events: pa.Table | None = None
        """Holds the events of the tick under way that are not copies."""
        self._is_left_out = np.zeros(0, bool)

    def drop_copies(self, parts: Sequence[pa.Table]) -> Judged:
        self.events = None
        if not parts:
            return Judged(0, 0, set())
        events = pa.concat_tables(parts, promote_options="default")
        known = (
            events[name].to_numpy() for name in ("time", "position", "sequence", "is_held", "_tap_item_hint")
        )
        is_beaten, displaces, displaced_times, conflicts = self.ids.judge(Arrivals(ids_of(events), *known))
        self._note(events, np.flatnonzero(is_beaten), COPY)
        self._note(events, displaces, DISPLACES, displaced_times)
        self.events = events.filter(~is_beaten)
        self._is_left_out = np.isin(np.flatnonzero(~is_beaten), displaces)
        named = 0
        if self._deployment.reverses:
            is_reversal = np.asarray(self.events[REVERSED[0]].is_valid())
            self._note(self.events, np.flatnonzero(is_reversal), REVERSES)
            self._is_left_out |= is_reversal
            named = int(self.reversed_ids.knows(ids_of(self.events)).sum())
        kinds = {block_kind(rule.limit) for rule in self._rules}
        blocks = {Block(kind, n) for kind in kinds for n in np.unique(period_numbers(events, kind)).tolist()}
        return Judged(len(events), int(self._is_left_out.sum()) + named, blocks, conflicts)

    def remember_reversed(self, named: pa.Table) -> None:
        """Takes rows of `reversed_ids`."""
        nothing = np.zeros(len(named), np.int64)
        self.reversed_ids.remember(ids_of(named), nothing, named["position"].to_numpy(), nothing)

    def counted(self, over: Sequence[pa.Table]) -> pa.Table | None:
        """Returns the tick's events, without their values on the charts where their claims are `over`.

        One that displaces a copy or reverses an event is left out. Only the log knows the other event, so a
        recount settles it.
        """
        events = self.events
        self.events = None
        if events is None:
            return None
        for claims in over:
            rows = claims["row"].to_numpy()
            numbers = claims["rule"].to_numpy()
            self._note(events, rows, numbers)
            for chart in {rule.chart.name: rule.chart for rule in self._rules}.values():
                is_out = np.zeros(len(events), bool)
                is_out[rows[np.array([rule.chart is chart for rule in self._rules]).take(numbers)]] = True
                events = without_values(events, is_out, [chart])
        return events.filter(~self._is_left_out) if self._is_left_out.any() else events

    def verdicts(self, up_to: int) -> Iterator[pa.Table]:
        pieces = list(self._verdicts)  # A tick may merge them meanwhile.
        return (part.filter(pc.field("position") <= up_to) for part in pieces)

    def verdict_count(self) -> int:
        return sum(map(len, self._verdicts))

    def forget_verdicts(self, up_to: int) -> None:
        """Drops the verdicts up to that position, once a batch run has stored its own."""
        self._verdicts = [
            pa.concat_tables(self._verdicts).filter(pc.field("position") > up_to).combine_chunks()
        ]

    def _note(
        self, events: pa.Table, rows: Numbers, rule: Numbers | int, displaced: Numbers | int = 0
    ) -> None:
        if not len(rows):
            return
        own = events.select(VERDICTS.names[:4]).take(rows).columns
        more = (np.broadcast_to(each, len(rows)).copy() for each in (rule, displaced))
        self._verdicts.append(pa.table([*own, *more], VERDICTS.names).cast(VERDICTS))
        while self._verdicts[1:] and len(self._verdicts[-2]) <= min(len(self._verdicts[-1]), _LARGEST_PIECE):
            self._verdicts[-2:] = [pa.concat_tables(self._verdicts[-2:]).combine_chunks()]
