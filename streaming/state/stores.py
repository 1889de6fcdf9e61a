"""Holds all the stores of one shard, at one moment."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import pyarrow as pa

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar, Rolling, Window
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.distinct import DistinctStore
from hitparade.streaming.state.formulas import FormulaStore
from hitparade.streaming.state.moment import Moment, Target, has_periods
from hitparade.streaming.state.scores import ScoreStore
from hitparade.streaming.state.sketch import SketchStore
from hitparade.streaming.state.store import Store
from hitparade.streaming.state.sums import SumStore
from hitparade.streaming.state.verdicts import ItemVerdicts


class Stores:
    def __init__(self, deployment: Deployment, moment: Moment) -> None:
        self.deployment = deployment
        self.moment = moment
        self.step = 1
        self.verdicts: dict[str, ItemVerdicts] = {}
        self._stores: dict[Target, Store] = {}

    def __getitem__(self, target: Target) -> Store:
        if target not in self._stores:
            chart = self.deployment.charts[target.chart]
            self._stores[target] = _kind(chart)(chart, self.moment)
        if isinstance(store := self._stores[target], ScoreStore):
            store.step = self.step
        store.follow(self.verdicts.get(target.chart))
        return store

    def __iter__(self) -> Iterator[Target]:
        return iter(list(self._stores))

    def open_ones(self) -> Iterator[tuple[Store, list[Window]]]:
        """Yields the stores that have boards, each with its windows."""
        windows: dict[Target, list[Window]] = {}
        for chart in self.deployment.charts.values():
            for window in chart.windows:
                windows.setdefault(self.moment.open_target(chart, window), []).append(window)
        return ((self[target], own) for target, own in windows.items())

    def move(self, moment: Moment) -> None:
        old = self.moment
        self.moment = moment
        for store in self._stores.values():
            store.move(moment)
        for chart in filter(has_periods, self.deployment.charts.values()):
            for window in chart.windows:
                self._move_periods(chart, window, old)

    def replace_charts(self, recounted: "Stores", charts: Collection[str]) -> None:
        for target in {*self, *recounted}:
            if target.chart in charts and self[target].chart.every_item:
                # The old rows must stay, to say which entries leave their leaderboards.
                self._replace_rows(recounted, target, np.arange(len(self[target])))
            elif target.chart in charts:
                recounted[target].succeed(self[target])
                self._stores[target] = recounted[target]

    def replace_items(self, recounted: "Stores", items: pa.Array, charts: Collection[str]) -> None:
        for target in {*self, *recounted}:
            if target.chart in charts:
                self._replace_rows(recounted, target, self[target].rows_of(items))

    def hurry(self, items: pa.Array, charts: Collection[str] = ()) -> None:
        """Makes every segment due that has one of these items, or is of one of these charts."""
        for store, _ in self.open_ones():
            every = np.arange(store.segment_count())
            store.schedule.hurry(
                every if store.chart.name in charts else store.segment_of(store.rows_of(items))
            )

    def _replace_rows(self, recounted: "Stores", target: Target, rows: Numbers) -> None:
        self[target].clear(rows)
        for changes in recounted[target].export():
            self[target].add(changes)

    def _move_periods(self, chart: Chart, window: Window, old: Moment) -> None:
        start = window.start(self.moment.as_of)
        now_open = self.moment.open_target(chart, window)
        was_open = self[old.open_target(chart, window)]
        if chart.zoned_by and isinstance(window.kind, Calendar):
            if len(segments := was_open.turned(window.kind, old.as_of)):
                was_open.clear(np.concatenate(list(was_open.rows_in(segments))))
            return
        kept = {now_open, *(Target(p.chart, p.window, p.start) for p in self.moment.ended(chart))}
        own = [target for target in self if target[:2] == (chart.name, window.name)]
        if isinstance(window.kind, Rolling):
            if start == window.start(old.as_of):
                return
            kept = {
                step for step in own if step.start is not None and start is not None and step.start >= start
            }
        for target in set(own) - kept:
            del self._stores[target]
        # Nothing can be taken out of a maximum, so a rolling window is made again from its steps.
        for step in kept if isinstance(window.kind, Rolling) else ():
            for changes in self[step].export():
                self[now_open].add(changes)
        if (store := self[now_open]) is not was_open:
            store.succeed(was_open)


def _kind(chart: Chart) -> Callable[[Chart, Moment], Store]:
    if has_periods(chart):
        return FormulaStore if chart.formula else ScoreStore
    return DistinctStore if chart.distinct else SketchStore if chart.sketch else SumStore
