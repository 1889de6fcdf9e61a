"""Score: the totals of a chart into a number for each window. A sum of zero or less is not listed."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.charts import limbs
from hitparade.charts.terms import count_term, terms_of
from hitparade.charts.totals import Numbers, Totals
from hitparade.clock import HOUR, Duration
from hitparade.config.windows import Decay, Velocity, Window

_ROUNDING = 1e-9  # two events of this very instant must pass `min_events: 2`
_LARGEST = 1e31  # that a decimal of 38 digits and six places holds


def scores(totals: Totals, window: Window, markets: Mapping[str, Numbers | float]) -> Numbers:
    """As doubles. `markets` has, for each of the `market_terms`, its total over each row's place."""
    terms = _terms(totals, window)
    match window.kind:
        case Decay(min_score=min_score):
            return np.where(terms[0] >= min_score - _ROUNDING, terms[0], 0.0)
        case Velocity() as velocity:
            trend = _velocity(terms[0], terms[1], [markets[name] for name in market_terms(window)], velocity)
            return np.where(_may_trend(trend, terms[2], velocity), trend, 0.0)
        case _:
            return limbs.approximately(terms)


def exact_scores(totals: Totals, window: Window, doubles: Numbers) -> pa.Array:
    """As decimals of six places. `doubles` are the `scores` of the same rows."""
    if isinstance(window.kind, Decay | Velocity):
        return pa.array(np.minimum(doubles, _LARGEST)).cast(limbs.EXACT)
    return limbs.exactly(_terms(totals, window))


def event_counts(totals: Totals, window: Window) -> Numbers:
    """Of a `mean` chart."""
    return totals.term(count_term(window).column)


def exact_means(totals: Totals, window: Window) -> pa.Array:
    """Of rows that have events. Halves are rounded away from zero, as values are."""
    sums = limbs.exactly(_terms(totals, window)).cast(pa.decimal256(38, 6))
    means = pc.divide(sums, pa.array(event_counts(totals, window)).cast(pa.decimal256(19, 0)))
    return pc.round(means, 6, "half_towards_infinity").cast(limbs.EXACT)


def ceilings(totals: Totals, window: Window) -> Numbers:
    """Scores that the items cannot pass until an event of theirs enters or leaves."""
    if not isinstance(window.kind, Velocity):
        return scores(totals, window, {})
    fast, _, events = _terms(totals, window)
    best = _hourly_rate(fast, window.kind.fast) / math.sqrt(window.kind.floor)  # with nothing expected
    return np.where(_may_trend(best, events, window.kind), best, 0.0)


def market_terms(window: Window) -> list[str]:
    """The terms that it compares with the market: their positive values, added up over a place."""
    is_compared = isinstance(window.kind, Velocity) and window.kind.market
    return [term.column for term in terms_of(window)[:2]] if is_compared else []


def positive(faded_sum: Numbers | float) -> Numbers:
    return np.asarray(np.maximum(faded_sum, 0.0))


def _terms(totals: Totals, window: Window) -> list[Numbers]:
    return [totals.term(term.column) for term in terms_of(window)]


def _velocity(fast: Numbers, slow: Numbers, markets: list[Numbers | float], velocity: Velocity) -> Numbers:
    """How many standard deviations the item's rate is above what its past and the market predict."""
    now, usual = _hourly_rate(fast, velocity.fast), _hourly_rate(slow, velocity.slow)
    expected = usual
    if markets:
        others_now = positive(_hourly_rate(markets[0], velocity.fast) - now)
        others_usual = positive(_hourly_rate(markets[1], velocity.slow) - usual)
        expected = usual * (others_now + velocity.floor) / (others_usual + velocity.floor)
    return np.asarray((now - expected) / np.sqrt(expected + velocity.floor))


def _may_trend(trend: Numbers, events: Numbers, velocity: Velocity) -> Numbers:
    return (trend >= velocity.min_score) & (events >= velocity.min_events - _ROUNDING)


def _hourly_rate(faded_sum: Numbers | float, half_life: Duration) -> Numbers:
    return positive(faded_sum) * (math.log(2) * HOUR / half_life)
