"""Exact boards for the hot places of a large deployment, at a cost that follows a tick's own events.

The ledger holds every item of these places, and memory holds their contenders. A tick adds its changes
to the contenders, looks up the other items that it touches, and ranks only those above the cuts. A place
whose cuts have become too high is filled again from the seam and the log, just as a new one is.
"""

import math
from collections.abc import Collection
from functools import reduce
from itertools import count
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.charts import contenders
from hitparade.charts.aggregate import add_up
from hitparade.charts.contenders import KEY, Tracked
from hitparade.charts.pinning import pin, release
from hitparade.charts.rank import rank_scores, render
from hitparade.charts.score import market_columns, score_sums
from hitparade.charts.terms import FadedSum, SpanSum, term_columns, terms_of
from hitparade.config.model import Deployment, Place
from hitparade.schemas.marks import Mark
from hitparade.streaming.ledger import Ledger
from hitparade.streaming.tail import Tail


class HotBoards:
    """After a failure in a method, the object is of no further use."""

    def __init__(self, spark: SparkSession, tail: Tail, scratch: Path, deployment: Deployment) -> None:
        self._spark, self._deployment, self._tail = spark, deployment, tail
        self._ledger, self._numbers = Ledger(spark, scratch, deployment), count()
        self._tracked: dict[Place, Tracked] = {}
        self._totals: list[DataFrame] = []
        """Pinned, each with its `_as_of`. They hold every contender, and some items that no longer are."""
        self._rendered: list[DataFrame] = []
        self.filled = 0

    def refresh(
        self, log: DataFrame, mark: Mark, places: Collection[Place], thorough: bool
    ) -> DataFrame | None:
        """The rendered boards of `places`, valid until the next call; None if there are no places."""
        for frame in self._rendered:
            release(frame)
        self._rendered, boards = [], []
        self._tracked = {place: self._tracked[place] for place in places if place in self._tracked}
        old = self._tail.mark
        self._tail.advance(log, mark, thorough)
        if self._tracked:
            boards.append(self._step(self._tail.changes(log, old), old, mark))
        if untracked := [place for place in places if place not in self._tracked]:
            boards.append(self._fill(log, untracked))
        self.filled = len(untracked)
        return reduce(lambda a, b: a.unionByName(b), boards) if boards else None

    def tracks(self, place: Place) -> bool:
        return place in self._tracked

    def once(self, log: DataFrame, places: list[Place]) -> DataFrame:
        """The rendered boards of other places, as of the last refresh."""
        deployment, table = self._deployment, self._places([Tracked(p, n) for n, p in enumerate(places)])
        parts = contenders.within(self._tail.parts(log, places), table, deployment)
        rows = parts.join(table.select("_place", "chart", *deployment.dimensions), "_place", "inner")
        return render(rank_scores(score_sums(rows, deployment), deployment), deployment)

    def close(self) -> None:
        for frame in (*self._totals, *self._rendered):
            release(frame)
        self._ledger.delete()
        self._tail.close()

    def _step(self, changes: DataFrame, old: Mark, mark: Mark) -> DataFrame:
        deployment, places = self._deployment, self._places(self._tracked.values())
        terms, markets = list(term_columns(deployment).values()), market_columns(deployment)
        kept = contenders.contenders(
            reduce(
                lambda a, b: a.union(b), (totals.select(*KEY, *terms, "_as_of") for totals in self._totals)
            ),
            places,
            deployment,
        )
        page, changed = self._ledger.write(
            add_up(contenders.within(changes, places, deployment), KEY, deployment), mark.as_of
        )
        unknown = pin(changed.select(KEY).join(kept.select(KEY).hint("shuffle_hash"), KEY, "left_anti"))
        self._move_time(old, mark)

        before = self._ledger.carried(kept, mark.as_of).unionByName(
            self._ledger.carried(self._ledger.look_up(unknown), mark.as_of)
        )
        gained = changed.select(*KEY, *terms, *(F.col(term).alias(f"_gain{term}") for term in markets))
        parts = gained.unionByName(before, allowMissingColumns=True)
        sums = (F.sum(name).alias(name) for name in gained.columns[len(KEY) :])
        totals = pin(parts.groupBy(*KEY).agg(*sums).withColumn("_as_of", F.lit(mark.as_of).cast("long")))
        self._ledger.add(page)
        for frame in (*self._totals, unknown):
            release(frame)

        earlier = {term: F.col(term) - F.coalesce(f"_gain{term}", F.lit(0.0)) for term in markets}
        self._add_to_markets(contenders.market_gains(totals, earlier, deployment))
        self._totals = [totals]
        return self._render(totals, list(self._tracked.values()))

    def _fill(self, log: DataFrame, places: list[Place]) -> DataFrame:
        """A place gets a new number each time, which leaves its earlier rows in the ledger unread."""
        deployment, as_of = self._deployment, self._tail.mark.as_of
        new = [Tracked(place, next(self._numbers)) for place in places]
        self._tracked |= {tracked.place: tracked for tracked in new}
        parts = contenders.within(self._tail.parts(log, places), self._places(new), deployment)
        page, totals = self._ledger.write(add_up(parts, KEY, deployment), as_of)
        self._ledger.add(page)
        nothing = dict.fromkeys(market_columns(deployment), F.lit(0.0))
        self._add_to_markets(contenders.market_gains(totals, nothing, deployment))
        boards = self._render(totals, new)
        self._totals.append(
            pin(contenders.contenders(totals, self._places(new), deployment).select(totals.columns))
        )
        return boards

    def _render(self, totals: DataFrame, ranked: list[Tracked]) -> DataFrame:
        """The boards that the cuts vouch for. The other places are no longer tracked."""
        rendered = pin(contenders.render_places(totals, self._places(ranked), self._deployment))
        self._rendered.append(rendered)
        last, failed = contenders.last_scores(rendered, self._deployment), []
        for tracked in ranked:
            windows = self._deployment.charts[tracked.place.chart].windows
            if all(tracked.certifies(window, last.get((tracked.place, window.name))) for window in windows):
                for window in windows:
                    tracked.raise_cut(window, last.get((tracked.place, window.name)))
            else:
                failed.append(self._tracked.pop(tracked.place))
        return contenders.outside(rendered, self._places(failed), self._deployment) if failed else rendered

    def _move_time(self, old: Mark, new: Mark) -> None:
        for term, name in term_columns(self._deployment).items():
            if isinstance(term, FadedSum):
                fade = math.exp2((old.as_of - new.as_of) / term.half_life)
                for tracked in self._tracked.values():
                    tracked.markets[name] = tracked.markets.get(name, 0.0) * fade
            elif isinstance(term, SpanSum) and term.starts_afresh(old, new):
                self._ledger.clear(term, old.as_of)
                # Every item is back at zero, so no cut is needed to leave out the untouched ones.
                for tracked in self._tracked.values():
                    windows = self._deployment.windows
                    tracked.cuts = {
                        w: cut for w, cut in tracked.cuts.items() if term not in terms_of(windows[w])
                    }

    def _add_to_markets(self, gains: dict[int, dict[str, float]]) -> None:
        for tracked in self._tracked.values():
            for term, gain in gains.get(tracked.number, {}).items():
                tracked.markets[term] = tracked.markets.get(term, 0.0) + gain

    def _places(self, tracked: Collection[Tracked]) -> DataFrame:
        return contenders.place_table(self._spark, tracked, self._deployment)
