"""Defines the score of an item in each kind of window. A sum of zero or less is not listed.

In an all-time, rolling, calendar or season window, the score is the exact sum of the values of the item's
events. On a `mean` chart it is that sum divided by the number of events. On a `distinct` chart, each
different value has been made to count as one event by then.

In a decay window, the score is the sum of the values, each halved for every half-life of its age. It counts
as zero below `min_score`.

In a velocity window, the score says how far the item's current rate is above what is expected of it:

    expected = usual rate * market factor
    score = (current rate - expected) / sqrt(expected + floor)

The current rate comes from the sum that fades by the fast half-life, and the usual rate from the slow one.
The score counts as zero below `min_score`, or if the item's faded number of events is below `min_events`.
"""

import math

import numpy as np
import pyarrow as pa

from hitparade.config.windows import Decay, Velocity, Window
from hitparade.core.clock import HOUR, Duration
from hitparade.ranking import limbs
from hitparade.ranking.market import Rest
from hitparade.ranking.terms import count_term, terms_of
from hitparade.ranking.totals import Numbers, Totals

_ROUNDING = 1e-9  # Two events of this very instant must pass `min_events: 2`.


def scores(totals: Totals, window: Window, rest: Rest | None = None) -> Numbers:
    """Returns the scores as doubles. A velocity with a market needs the `rest` of each row's board."""
    terms = _terms(totals, window)
    match window.kind:
        case Decay(min_score=min_score):
            return np.where(terms[0] >= min_score - _ROUNDING, terms[0], 0.0)
        case Velocity() as velocity:
            trend = velocities(terms[0], terms[1], market_factor(rest, velocity), velocity)
            return np.where(_may_trend(trend, terms[2], velocity), trend, 0.0)
        case _:
            return limbs.approximately(terms)


def exact_scores(totals: Totals, window: Window, doubles: Numbers) -> pa.Array:
    """Returns the scores as decimals of six places. `doubles` are the `scores` of the same rows."""
    if isinstance(window.kind, Decay | Velocity):
        return limbs.rounded(doubles)
    return limbs.exactly(_terms(totals, window))


def event_counts(totals: Totals, window: Window) -> Numbers:
    """Returns the number of each row's events in the window. Only a `mean` chart keeps it."""
    return totals.term(count_term(window).column)


def exact_means(totals: Totals, window: Window) -> pa.Array:
    """Returns the means of rows that have events. Halves are rounded away from zero, as in values."""
    return limbs.exactly(limbs.divided(_terms(totals, window), event_counts(totals, window)))


def ceilings(totals: Totals, window: Window) -> Numbers:
    """Returns scores that the items cannot pass until an event of theirs enters or leaves."""
    if not isinstance(window.kind, Velocity):
        return scores(totals, window)
    fast, _, events, *_ = _terms(totals, window)
    best = hourly_rate(fast, window.kind.fast) / math.sqrt(window.kind.floor)  # Nothing is expected.
    return np.where(_may_trend(best, events, window.kind), best, 0.0)


def market_factor(rest: Rest | None, velocity: Velocity) -> Numbers | float:
    """Returns how many times busier than usual the rest of the board is."""
    if rest is None:
        return 1.0
    now, usual = market_rates(rest, velocity)
    return np.asarray(now / usual)


def market_rates(rest: Rest, velocity: Velocity) -> tuple[Numbers, Numbers]:
    """Returns the current and the usual hourly rate of the rest of the board, each plus the floor."""
    now = hourly_rate(rest.fast, velocity.fast)
    usual = hourly_rate(rest.slow, velocity.slow)
    return now + velocity.floor, usual + velocity.floor


def hourly_rate(faded_sum: Numbers, half_life: Duration) -> Numbers:
    """Returns the steady amount an hour that would keep a faded sum at this level."""
    return np.asarray(np.maximum(faded_sum, 0.0) * (math.log(2) * HOUR / half_life))


def _terms(totals: Totals, window: Window) -> list[Numbers]:
    return [totals.term(term.column) for term in terms_of(window)]


def velocities(fast: Numbers, slow: Numbers, market: Numbers | float, velocity: Velocity) -> Numbers:
    """Returns how many standard deviations each item's rate is above what its past and the market predict."""
    expected = hourly_rate(slow, velocity.slow) * market
    return np.asarray((hourly_rate(fast, velocity.fast) - expected) / np.sqrt(expected + velocity.floor))


def _may_trend(trend: Numbers, events: Numbers, velocity: Velocity) -> Numbers:
    return (trend >= velocity.min_score) & (events >= velocity.min_events - _ROUNDING)
