"""Every item's entry now: the seam's, merged with what each tick since has brought."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.charts.aggregate import affects
from hitparade.charts.duplicates import DELIVERY
from hitparade.charts.entries import LADDER, blanks, merge, of_ended, of_events, of_standings, read_ladder
from hitparade.charts.pinning import broadcast_if_few, pin, release
from hitparade.charts.standings import Standings, counted_events
from hitparade.charts.terms import covered_by
from hitparade.config.model import Deployment
from hitparade.config.periods import Period
from hitparade.schemas.marks import Mark
from hitparade.streaming.quotas import Quotas
from hitparade.streaming.tail import Tail

_NUMBER, _IS_NEW = "_piece", "_is_new"
_MOST_PIECES = 8


class _Piece(NamedTuple):
    """Merged parts, pinned. The seam's have the number 0."""

    number: int
    parts: DataFrame
    sizes: Counter[bytes]
    """By ladder."""


class Entries:
    """A tick adds a piece, and looks up only the items in it. Pieces are merged as they pile up."""

    def __init__(self, seam: Standings, folder: Path, deployment: Deployment, quotas: Quotas | None) -> None:
        self._seam, self._deployment, self._tail = seam, deployment, Tail(seam, folder, deployment, quotas)
        self._pieces: list[_Piece] = []
        self._recounted: DataFrame | None = None
        """Items, each with the number of the piece that replaces its earlier parts."""
        self._log: DataFrame
        self._sealed: Standings | None = None
        self.periods: Sequence[Period] = ()
        self.last_piece = 0

    def advance(
        self, log: DataFrame, mark: Mark, periods: Sequence[Period], thorough: bool, sealed: Standings | None
    ) -> None:
        old, deployment, is_first = self._tail.mark, self._deployment, not self.last_piece
        self._log = log = log.where(F.col("log_position") <= mark.position)
        self.periods, self._sealed = periods, sealed
        self._tail.advance(log, mark, thorough)
        enters = affects(deployment, old, mark)
        parts = of_events(
            counted_events(log, self._tail.excluded(old), deployment, enters), periods, deployment
        )
        # An earlier stream may have counted what this one leaves out.
        self._add(parts.unionByName(blanks(log.where(enters), periods, deployment)) if is_first else parts)
        if mark.position > old.position and not (displaced := self._tail.displaced(old)).isEmpty():
            self.recount(log.join(displaced.select(DELIVERY), DELIVERY, "left_semi"))

    def revise(self, revised: DataFrame) -> None:
        """Follows a moderator's decisions on these events."""
        self._tail.revise(self._log, revised)
        self.recount(revised)

    def recount(self, items: DataFrame) -> None:
        """From the whole log: nothing can be taken back out of a maximum."""
        deployment, periods, excluded = self._deployment, self.periods, self._tail.excluded(None)
        numbered = items.select("item_id", F.lit(self.last_piece + 1).alias("_from"))
        old, every = self._recounted, numbered if self._recounted is None else self._recounted.union(numbered)
        self._recounted = pin(every.groupBy("item_id").agg(F.max("_from").alias("_from")))
        if old is not None:
            release(old)
        items = broadcast_if_few(self._recounted.where(F.col("_from") > self.last_piece).select("item_id"))
        own, chosen = self._log.join(items, "item_id", "left_semi"), covered_by(self._tail.mark)
        parts = blanks(own, periods, deployment)
        if sealed := self._sealed:
            chosen &= ~covered_by(sealed.mark)
            rows = sealed.rows.join(items, "item_id", "left_semi")
            parts = parts.unionByName(of_standings(replace(sealed, rows=rows), periods, deployment))
        counted = counted_events(own, excluded, deployment, chosen)
        self._add(parts.unionByName(of_events(counted, periods, deployment)))

    def ladders_after(self, piece: int) -> Counter[bytes]:
        return sum((each.sizes for each in self._pieces if each.number > piece), Counter())

    def after(self, piece: int) -> DataFrame:
        """The entries that later pieces touch, merged."""
        sizes, new = self.ladders_after(piece), [each.parts for each in self._pieces if each.number > piece]
        items = broadcast_if_few(reduce(DataFrame.union, new).select("item_id"), sizes.total())
        touched = {found[0] for key in sizes if (found := read_ladder(key, self.periods, self._deployment))}
        periods = [period for period in self.periods if period in touched]
        parts = self._parts(periods, lambda rows: rows.join(items, "item_id", "left_semi"), piece)
        return merge(parts.withColumn(_IS_NEW, F.col(_NUMBER) > piece), self._deployment, _IS_NEW).where(
            _IS_NEW
        )

    def all(self) -> DataFrame:
        return merge(self._parts(self.periods, lambda rows: rows, 0), self._deployment)

    def compact(self) -> None:
        """Once all pieces are written. One that outweighs all later ones together stays as it is."""
        if len(pieces := self._pieces) <= _MOST_PIECES:
            return
        sizes = [piece.sizes.total() for piece in pieces]
        first = next((n for n in range(len(sizes) - 2) if sizes[n] <= sum(sizes[n + 1 :])), len(sizes) - 2)
        self._pieces, merged = pieces[:first], pieces[first:]
        parts = self._valid(reduce(DataFrame.unionByName, (piece.parts for piece in merged)))
        self._keep(parts, self.last_piece)
        for piece in merged:
            release(piece.parts)

    def close(self) -> None:
        self._tail.close()
        for frame in (*(piece.parts for piece in self._pieces), self._recounted):
            if frame is not None:
                release(frame)

    def _add(self, parts: DataFrame) -> None:
        self.last_piece += 1
        self._keep(parts, self.last_piece)

    def _keep(self, parts: DataFrame, number: int) -> None:
        merged = pin(merge(parts, self._deployment).withColumn(_NUMBER, F.lit(number)))
        if sizes := Counter({bytes(key): size for key, size in merged.groupBy(LADDER).count().collect()}):
            self._pieces.append(_Piece(number, merged, sizes))
        else:
            release(merged)

    def _parts(
        self, periods: Sequence[Period], narrowed: Callable[[DataFrame], DataFrame], up_to: int
    ) -> DataFrame:
        """The seam's and those of the pieces `up_to` that one are `narrowed`."""
        seam, deployment = replace(self._seam, rows=narrowed(self._seam.rows)), self._deployment
        ended = of_ended(narrowed(self._log), self._tail.excluded(None), seam.mark, periods, deployment)
        parts = reduce(DataFrame.unionByName, ended, of_standings(seam, periods, deployment))
        parts = parts.withColumn(_NUMBER, F.lit(0))
        if earlier := [piece.parts for piece in self._pieces if piece.number <= up_to]:
            parts = parts.unionByName(narrowed(reduce(DataFrame.unionByName, earlier)))
        later = (piece.parts for piece in self._pieces if piece.number > up_to)
        return self._valid(reduce(DataFrame.unionByName, later, parts))

    def _valid(self, parts: DataFrame) -> DataFrame:
        if self._recounted is None:
            return parts
        joined = parts.join(broadcast_if_few(self._recounted), "item_id", "left")
        return joined.where(F.col(_NUMBER) >= F.coalesce("_from", F.lit(0))).drop("_from")
