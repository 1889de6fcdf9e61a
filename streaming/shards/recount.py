"""Holds a shard's side of a recount, which Spark feeds while ticks carry on.

A recount is of one moment and one position of the log. What the ticks do meanwhile is noted, and at the end
is done to the recounted rows too. Only then do those replace the live ones.
"""

from collections.abc import Set
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment
from hitparade.ranking.changes import Changes
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.events import without_values
from hitparade.streaming.state.moment import Moment, Target
from hitparade.streaming.state.stores import Stores
from hitparade.streaming.state.verdicts import ItemVerdicts


class Recount:
    """Collects the new totals of all items of the `whole_charts`, and of some `items` of the others."""

    def __init__(self, deployment: Deployment, moment: Moment, position: int, whole_charts: Set[str]) -> None:
        self.position = position
        self.whole_charts = whole_charts
        """This may lose charts later, which then stay as they are."""
        self._charts = deployment.charts
        self._by_item = deployment.charts.keys() - whole_charts
        exact = {n: c if n in whole_charts else replace(c, sketch=None) for n, c in deployment.charts.items()}
        self.stores = Stores(replace(deployment, charts=exact), moment)
        self.items = pa.array([], pa.string())
        self.waiting: list[pa.Table] = []
        """Holds the recounted events that are dated after the recount's moment."""
        self.meanwhile: list[Moment | tuple[Target, Changes]] = []
        """Holds, in order, the moves of time and the changes that ticks have made since the recount began."""
        self.item_rules: list[pa.Table] = []
        self.open_charts: Set[str] | None = None
        """With `item_rules`, this makes up new `ItemRules`. It is None if the old ones still hold."""

    def covers(self, target: Target, changes: Changes) -> Numbers:
        if target.chart in self._by_item:
            return changes.among(self.items)
        return np.full(len(changes), target.chart in self.whole_charts)

    def finish(self, live: Stores, waiting: list[pa.Table]) -> list[pa.Table]:
        """Replaces the live rows, and returns the events that still wait for their time."""
        while self.meanwhile:
            if isinstance(done := self.meanwhile.pop(0), Moment):
                self.stores.move(done)
            elif len(rows := np.flatnonzero(self.covers(*done))):
                self.stores[done[0]].add(done[1].take(rows).trimmed())
        live.replace_charts(self.stores, self.whole_charts)
        live.replace_items(self.stores, self.items, self._by_item)
        if self.open_charts is not None:
            live.verdicts = {
                name: self._verdicts(name, self.open_charts)
                for name, c in self._charts.items()
                if c.has_rules
            }
            self.item_rules = []
        self.stores = live  # This frees its own stores. `covers` is still asked later.
        return [*self.waiting, *map(self._uncovered, waiting)]

    def _verdicts(self, chart: str, open_charts: Set[str]) -> ItemVerdicts:
        rows = (part.filter(pc.field("chart") == chart) for part in self.item_rules)
        return ItemVerdicts(list(filter(len, rows)), is_open=chart in open_charts)

    def _uncovered(self, events: pa.Table) -> pa.Table:
        """Takes from waiting events the values that the recount has too, so that none counts twice."""
        is_early = events["position"].to_numpy() <= self.position
        is_listed = is_early & np.asarray(pc.is_in(events["item_id"], self.items))
        for name, chart in self._charts.items():
            is_covered = is_listed if name in self._by_item else is_early & (name in self.whole_charts)
            events = without_values(events, is_covered, [chart])
        return events
