"""Exact boards for the hot places of a large deployment, at a cost that follows a tick's own events.

A place that turns hot gets a ledger, filled from the seam and the log. Each tick then sends it its changes.
"""

import shutil
import tempfile
from collections.abc import Collection, Iterator, Mapping, Set
from dataclasses import replace
from functools import partial, reduce
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from hitparade.charts.aggregate import sum_charts
from hitparade.charts.listing import Hidden, list_sums, rendered_schema
from hitparade.charts.pinning import pin, release
from hitparade.charts.places import PLACE, Placed, among, place_key, rolled_up
from hitparade.charts.rank import LABELS, by_place
from hitparade.charts.standings import Standings
from hitparade.charts.terms import SpanSum, Term, deployment_terms
from hitparade.charts.totals import fold
from hitparade.clock import Instant
from hitparade.config.model import Deployment, Place
from hitparade.schemas.marks import Mark
from hitparade.streaming.ledger import Ledger, Step
from hitparade.streaming.quotas import Quotas
from hitparade.streaming.tail import Tail


class HotBoards:
    """After a failure in a method, the object is of no further use."""

    def __init__(self, seam: Standings, scratch: Path, deployment: Deployment, quotas: Quotas | None) -> None:
        scratch.mkdir(parents=True, exist_ok=True)
        self._scratch, self._numbers = Path(tempfile.mkdtemp(dir=scratch)), count()
        self._deployment, self.tail = deployment, Tail(seam, self._scratch / "ids", deployment, quotas)
        self._ledgers: dict[Place, Path] = {}
        self._step = Step(0, seam.mark.as_of, {})
        self._rendered: DataFrame | None = None
        self.filled = 0

    @property
    def places(self) -> Collection[Place]:
        return list(self._ledgers)

    def refresh(
        self, log: DataFrame, mark: Mark, places: Collection[Place], thorough: bool, hidden: Hidden
    ) -> DataFrame | None:
        """The rendered boards of `places`, valid until the next call; None if there are no places."""
        old = self.tail.mark
        self._release()
        self.tail.advance(log, mark, thorough)
        self._move_time(old, mark, hidden)
        for cooled in self._ledgers.keys() - set(places):
            shutil.rmtree(self._ledgers.pop(cooled))
        new = {place for place in places if place not in self._ledgers}
        self.filled = len(new)
        self._rendered = self._render(log, old, places, new) if places else None
        self.tail.end_step()
        return self._rendered

    def close(self) -> None:
        self._release()
        shutil.rmtree(self._scratch, ignore_errors=True)
        self.tail.close()

    def _render(self, log: DataFrame, old: Mark, places: Collection[Place], new: Set[Place]) -> DataFrame:
        deployment = self._deployment
        # A row with no item makes sure that a place without changes has its turn.
        blanks = pa.table({PLACE: [place_key(place, deployment) for place in places]})
        parts = [log.sparkSession.createDataFrame(blanks).selectExpr(PLACE, "'' AS item_id")]
        if self._ledgers:
            parts.append(self._within(self.tail.changes(log, old), self._ledgers))
        if new:
            parts.append(self._within(self.tail.parts(log, new), new))
        self._ledgers |= {place: self._scratch / str(next(self._numbers)) for place in new}
        rows = by_place(reduce(partial(DataFrame.unionByName, allowMissingColumns=True), parts), deployment)
        advance = partial(_advance, deployment, self._step, dict(self._ledgers), new)
        return pin(rows.mapInArrow(advance, rendered_schema(deployment)))

    def _within(self, parts: DataFrame, places: Collection[Place]) -> DataFrame:
        rows = rolled_up(parts, sum_charts(self._deployment), self._deployment)
        return among(rows, places, self._deployment, keep=True)

    def _move_time(self, old: Mark, new: Mark, hidden: Hidden) -> None:
        spans = (term for term in deployment_terms(self._deployment) if isinstance(term, SpanSum))
        cleared: dict[Term, Instant] = {term: old.as_of for term in spans if term.starts_afresh(old, new)}
        self._step = Step(self._step.number + 1, new.as_of, {**self._step.cleared_at, **cleared}, hidden)

    def _release(self) -> None:
        if self._rendered is not None:
            release(self._rendered)
        self._rendered = None


def _advance(
    deployment: Deployment,
    step: Step,
    ledgers: Mapping[Place, Path],
    new: Set[Place],
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    """Runs on an executor, with all the changes of some places."""
    if not (changes := fold(batches, LABELS)):
        return
    placed = Placed.from_keys(changes.labels[PLACE], deployment)
    changes = replace(changes, labels=changes.labels.drop_columns(PLACE))
    matters = np.logical_or.reduce([np.zeros(len(changes), bool), *(v != 0 for v in changes.terms.values())])
    for place, rows in zip(placed.places, placed.rows(), strict=True):
        ledger = Ledger(ledgers[place], deployment.charts[place.chart], step)
        own = changes.take(rows[matters.take(rows)]).without_zeros()
        contenders, markets = ledger.advance(own, is_new=place in new)
        alone = Placed([place], np.zeros(len(contenders), np.int32))
        yield from list_sums(
            contenders, alone, {name: np.array([v]) for name, v in markets.items()}, deployment, step.hidden
        )
