"""The running numbers that a `sum` chart keeps for each item: all that its windows need to score it.

Every term is linear in the events. That is what lets standings be added to, expired from and
rolled up in any order.
"""

import math
from dataclasses import dataclass
from typing import TypeAlias

from pyspark.sql import Column
from pyspark.sql import functions as F

from hitparade.charts.columns import between
from hitparade.clock import Duration, Instant
from hitparade.config.model import Deployment
from hitparade.config.windows import Decay, Span, Velocity, Window
from hitparade.schemas.marks import Mark

_NEGLIGIBLE = 1e-9


@dataclass(frozen=True)
class SpanSum:
    """The exact sum of the values in a window."""

    span: Span

    def expired(self, old: Mark, new: Mark) -> tuple[Instant, Instant] | None:
        """The times whose events must be subtracted to get from `old` to `new`."""
        start, next_start = self.span.start(old.as_of), self.span.start(new.as_of)
        if start is None or next_start is None or start == next_start or self.starts_afresh(old, new):
            return None
        return start, next_start

    def carried(self, total: Column, old: Mark, new: Mark) -> Column:
        return F.when(F.lit(not self.starts_afresh(old, new)), total)

    def change(self, value: Column, old: Mark | None, new: Mark) -> Column:
        counts = between(self.span.start(new.as_of), new.as_of)
        if old is None or self.starts_afresh(old, new):
            return F.when(counts, value)
        counted = covered_by(old) & between(self.span.start(old.as_of), old.as_of)
        return F.when(counts & ~counted, value).when(counted & ~counts, -value)

    def matters(self, total: Column) -> Column:
        return total != 0

    def starts_afresh(self, old: Mark, new: Mark) -> bool:
        start = self.span.start(new.as_of)
        return start is not None and start >= old.as_of


@dataclass(frozen=True)
class FadedSum:
    """The sum of the values, or of ones, each halved for every half-life before the standings' time."""

    half_life: Duration
    of_ones: bool = False

    def expired(self, old: Mark, new: Mark) -> None:
        return None

    def carried(self, total: Column, old: Mark, new: Mark) -> Column:
        return total * math.exp2((old.as_of - new.as_of) / self.half_life)

    def fade(self, time: Column, as_of: Instant) -> Column:
        return F.exp((time - as_of) * (math.log(2) / self.half_life))

    def change(self, value: Column, old: Mark | None, new: Mark) -> Column:
        fade = self.fade(F.unix_micros("ts"), new.as_of)
        faded = fade if self.of_ones else value.cast("double") * fade
        return F.when(~covered_by(old), faded)

    def matters(self, total: Column) -> Column:
        return F.abs(total) > _NEGLIGIBLE


Term: TypeAlias = SpanSum | FadedSum


def covered_by(mark: Mark | None) -> Column:
    if mark is None:
        return F.lit(False)
    return (F.col("log_position") <= mark.position) & between(None, mark.as_of)


def terms_of(window: Window) -> tuple[Term, ...]:
    match window.kind:
        case Decay(half_life):
            return (FadedSum(half_life),)
        case Velocity(fast, slow):
            return FadedSum(fast), FadedSum(slow), FadedSum(fast, of_ones=True)
        case span:
            return (SpanSum(span),)


def charts_by_term(deployment: Deployment) -> dict[Term, list[str]]:
    users: dict[Term, list[str]] = {}
    for chart in deployment.charts.values():
        if chart.measure == "sum":
            for term in {term for window in chart.windows for term in terms_of(window)}:
                users.setdefault(term, []).append(chart.name)
    return users


def term_columns(deployment: Deployment) -> dict[Term, str]:
    """Sorted, so that reordering the deployment file leaves stored standings readable."""
    return {term: f"_term_{i}" for i, term in enumerate(sorted(charts_by_term(deployment), key=repr))}
