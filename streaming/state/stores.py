"""Holds all the stores of one shard, at one moment."""

from collections.abc import Collection, Iterator

import pyarrow as pa

from hitparade.config.model import Chart, Deployment
from hitparade.config.windows import Rolling, Window
from hitparade.streaming.state.moment import Moment, Target, has_periods
from hitparade.streaming.state.scores import ScoreStore
from hitparade.streaming.state.sketch import SketchStore
from hitparade.streaming.state.store import Store
from hitparade.streaming.state.sums import SumStore


class Stores:
    def __init__(self, deployment: Deployment, moment: Moment) -> None:
        self.deployment = deployment
        self.moment = moment
        self.step = 1
        self._stores: dict[Target, Store] = {}

    def __getitem__(self, target: Target) -> Store:
        if target not in self._stores:
            chart = self.deployment.charts[target.chart]
            kind = ScoreStore if has_periods(chart) else SketchStore if chart.sketch else SumStore
            self._stores[target] = kind(chart, self.moment)
        if isinstance(store := self._stores[target], ScoreStore):
            store.step = self.step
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
            if target.chart in charts:
                recounted[target].succeed(self[target])
                self._stores[target] = recounted[target]

    def replace_items(self, recounted: "Stores", items: pa.Array, charts: Collection[str]) -> None:
        for target in {*self, *recounted}:
            if target.chart in charts:
                self[target].clear(self[target].rows_of(items))
                for changes in recounted[target].export():
                    self[target].add(changes)

    def hurry(self, items: pa.Array) -> None:
        """Makes every segment that has one of these items due."""
        for store, _ in self.open_ones():
            store.schedule.hurry(store.segment_of(store.rows_of(items)))

    def _move_periods(self, chart: Chart, window: Window, old: Moment) -> None:
        start = window.start(self.moment.as_of)
        now_open = self.moment.open_target(chart, window)
        was_open = self[old.open_target(chart, window)]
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
