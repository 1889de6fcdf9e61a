"""Defines terms: the running sums that a `sum`, `mean` or `distinct` chart keeps, to score its windows.

Every term is linear in the events. That is what lets standings be added to, expired from and rolled up in any
order. Both kinds of term have the same methods. Between two marks, the new total is the `carried` old one,
plus each event's `factor` times its `weight`. Where they take a `zone`, that is `zones.board_zone`.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar, Decay, Span, Velocity, Window
from hitparade.core.clock import Duration, Instant
from hitparade.ranking.columns import Constant, at, between, varying
from hitparade.ranking.totals import Numbers
from hitparade.ranking.zones import in_span, local_starts, span_start
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import LIMBS, faded_column, span_column

NEGLIGIBLE = 1e-9
EVENTS = "_events"


@dataclass(frozen=True)
class SpanSum:
    """This term is one limb of the exact sum of the values in a window, or the number of its events."""

    span: Span
    limb: str

    @cached_property
    def column(self) -> str:
        return span_column(self.span, self.limb)

    @property
    def weighed_as(self) -> "SpanSum":
        """Returns the term whose weight this one uses. The limbs of a span share one."""
        return SpanSum(self.span, LIMBS[0])

    def expired(self, old: Mark, new: Mark) -> tuple[Instant, Instant] | None:
        """Returns the times whose events must be subtracted to get from `old` to `new`."""
        if isinstance(self.span, Calendar):  # It only ever starts afresh.
            return None
        start = self.span.start(old.as_of)
        next_start = self.span.start(new.as_of)
        if start is None or next_start is None or start == next_start or self.starts_afresh(old, new):
            return None
        return start, next_start

    def carried(self, total: Column, old: Mark, new: Mark, zone: Column | None) -> Column:
        start = span_start(self.span, new.as_of, zone)
        return total if start is None else F.when(start < at(old.as_of), total)

    def kept_share(self, old: Mark, new: Mark, zones: pa.Array | None) -> Numbers | bool:
        """Returns what `carried` multiplies totals by, given the values that choose their zones."""
        starts = local_starts(self.span, new.as_of, zones)
        return starts is None or starts < old.as_of

    @property
    def factor(self) -> Column:
        return F.lit(1) if self.limb == EVENTS else F.col(self.limb)

    def weight(self, old: Mark | None, new: Mark, zone: Column | None) -> Column:
        """Gives 1 for an event that enters the sum between the marks, -1 for one that leaves, or else 0."""
        counts = in_span(self.span, new.as_of, zone, varying)
        if isinstance(self.span, Calendar):  # No event leaves a period, and `carried` drops an ended one.
            return (counts & ~covered_by(old, varying)).cast("long")
        if old is None or self.starts_afresh(old, new):
            return counts.cast("long")
        counted = covered_by(old, varying) & between(self.span.start(old.as_of), old.as_of, varying)
        return counts.cast("long") - counted.cast("long")

    def matters(self, totals: Numbers) -> Numbers:
        return np.asarray(totals != 0)

    def starts_afresh(self, old: Mark, new: Mark) -> bool:
        """Says whether all that the window held at `old` has left it by `new`."""
        start = self.span.start(new.as_of)
        return start is not None and start >= old.as_of


@dataclass(frozen=True)
class FadedSum:
    """This term is the sum of the values, or of ones, each halved for every half-life of its age."""

    half_life: Duration
    of_ones: bool = False

    @cached_property
    def column(self) -> str:
        return faded_column(self.half_life, of_ones=self.of_ones)

    @property
    def weighed_as(self) -> "FadedSum":
        return FadedSum(self.half_life)

    def expired(self, old: Mark, new: Mark) -> None:
        return None

    def fade(self, time: Instant, as_of: Instant) -> float:
        return math.exp2((time - as_of) / self.half_life)

    def carried(self, total: Column, old: Mark, new: Mark, zone: Column | None) -> Column:
        return total * self.fade(old.as_of, new.as_of)

    def kept_share(self, old: Mark, new: Mark, zones: pa.Array | None) -> float:
        return self.fade(old.as_of, new.as_of)

    @property
    def factor(self) -> Column:
        return F.lit(1.0) if self.of_ones else F.col("_rough")

    def weight(self, old: Mark | None, new: Mark, zone: Column | None) -> Column:
        fade = F.exp((F.unix_micros("ts") - varying(new.as_of)) * (math.log(2) / self.half_life))
        return F.when(~covered_by(old, varying), fade)

    def matters(self, totals: Numbers) -> Numbers:
        return np.abs(totals) > NEGLIGIBLE


Term: TypeAlias = SpanSum | FadedSum


def covered_by(mark: Mark | None, constant: Constant = F.lit) -> Column:
    """Holds for the events that standings at this mark have counted."""
    if mark is None:
        return F.lit(False)
    return (F.col("log_position") <= constant(mark.position)) & between(None, mark.as_of, constant)


def terms_of(window: Window) -> tuple[Term, ...]:
    match window.kind:
        case Decay(half_life):
            return (FadedSum(half_life),)
        case Velocity(fast=fast, slow=slow, market=market):
            own = FadedSum(fast), FadedSum(slow), FadedSum(fast, of_ones=True)
            return (*own, FadedSum(slow, of_ones=True)) if market else own
        case span:
            return tuple(SpanSum(span, limb) for limb in LIMBS)


def count_term(window: Window) -> SpanSum:
    assert not isinstance(window.kind, Decay | Velocity)
    return SpanSum(window.kind, EVENTS)


def chart_terms(chart: Chart) -> set[Term]:
    counts = map(count_term, chart.windows) if chart.measure == "mean" else ()
    return {*counts, *(term for window in chart.windows for term in terms_of(window))}


def charts_by_term(deployment: Deployment) -> dict[Term, list[str]]:
    users: dict[Term, list[str]] = {}
    for chart in deployment.charts.values():
        if chart.is_summed:
            for term in chart_terms(chart):
                users.setdefault(term, []).append(chart.name)
    return users


def deployment_terms(deployment: Deployment) -> list[Term]:
    return sorted(charts_by_term(deployment), key=lambda term: term.column)
