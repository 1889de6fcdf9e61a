"""An item's score taken apart, whether or not a board lists it."""

import math
from dataclasses import dataclass, field, replace
from decimal import Decimal

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.charts.aggregate import winner
from hitparade.charts.score import event_counts, exact_means, exact_scores, market_terms, scores
from hitparade.charts.terms import chart_terms, terms_of
from hitparade.charts.totals import Totals
from hitparade.clock import HOUR, Duration, Instant
from hitparade.config.model import Chart, Deployment
from hitparade.config.windows import Decay, Velocity, Window


@dataclass(frozen=True)
class Scoring:
    score: Decimal | None
    """None if no event sets one."""
    obstacle: str | None = None
    """What keeps it off a board of any length: no_events, not_above_zero, min_score, min_events or hidden."""
    terms: dict[str, float] = field(default_factory=dict)
    set_by: tuple[str, Instant] | None = None
    """The id and time of the event that sets a `max`, `min` or `last` score."""


def take_apart(rows: DataFrame, item: str, deployment: Deployment) -> Scoring:
    """`rows` are the standings of one place. `deployment` has its chart, with one window."""
    (chart,) = deployment.charts.values()
    if chart.measure == "sum":
        return _of_sum(rows, item, chart)
    if chart.measure == "mean":
        return _of_mean(rows, item, chart)
    won = rows.where(F.col("item_id") == item).groupBy("item_id").agg(winner(deployment))
    for value, event_id, ts in won.select(
        "_winner._value", "_winner.event_id", F.unix_micros("_winner.ts")
    ).collect():
        return Scoring(value, set_by=(event_id, ts))
    return Scoring(None, "no_events")


def _of_mean(rows: DataFrame, item: str, chart: Chart) -> Scoring:
    (window,), names = chart.windows, [term.column for term in chart_terms(chart)]
    (found,) = rows.where(F.col("item_id") == item).agg(*map(F.sum, names)).collect()
    terms = {name: np.array([number or 0]) for name, number in zip(names, found, strict=True)}
    totals = Totals(np.zeros(1, np.int64), pa.table({"item_id": [item]}), terms)
    if not (count := int(event_counts(totals, window)[0])):
        return Scoring(None, "no_events")
    obstacle = "min_events" if count < chart.min_events else None
    return Scoring(exact_means(totals, window)[0].as_py(), obstacle, {"events": count})


def _of_sum(rows: DataFrame, item: str, chart: Chart) -> Scoring:
    (window,) = chart.windows
    names, compared = [term.column for term in terms_of(window)], market_terms(window)
    by_item = rows.groupBy("item_id").agg(*(F.sum(name).alias(name) for name in names))
    (found,) = by_item.agg(
        *(F.sum(F.when(F.col("item_id") == item, F.col(name))) for name in names),
        *(F.sum(F.greatest(F.col(name), F.lit(0.0))) for name in compared),
    ).collect()
    own = [number or 0 for number in found[: len(names)]]
    markets = {name: number or 0.0 for name, number in zip(compared, found[len(names) :], strict=True)}
    terms = {name: np.array([number]) for name, number in zip(names, own, strict=True)}
    totals = Totals(np.zeros(1, np.int64), pa.table({"item_id": [item]}), terms)

    def under(**thresholds: float) -> np.ndarray:
        return scores(totals, replace(window, kind=replace(window.kind, **thresholds)), markets)  # type: ignore[arg-type]

    match window.kind:
        case Velocity() as velocity:
            raw = under(min_score=-math.inf, min_events=-math.inf)
            parts = _velocity_terms(own, list(markets.values()), velocity)
            failed = "min_events" if under(min_events=-math.inf)[0] else "min_score"
        case Decay():
            raw, parts, failed = under(min_score=-math.inf), {"decayed_sum": float(own[0])}, "min_score"
        case _:
            raw, parts, failed = under(), {}, "not_above_zero"
    score = _exact(totals, window, raw)
    if _exact(totals, window, under()) > 0:
        return Scoring(score, None, parts)
    return Scoring(score, failed if score > 0 else "not_above_zero", parts)


def _exact(totals: Totals, window: Window, doubles: np.ndarray) -> Decimal:
    return Decimal(exact_scores(totals, window, doubles)[0].as_py())


def _velocity_terms(own: list[float], markets: list[float], velocity: Velocity) -> dict[str, float]:
    fast, slow, events = map(float, own)
    now, usual = _hourly(fast, velocity.fast), _hourly(slow, velocity.slow)
    terms = {"fast_sum": fast, "slow_sum": slow, "rate_now": now, "usual_rate": usual}
    market = 1.0
    if markets:
        terms["others_rate_now"] = max(_hourly(markets[0], velocity.fast) - now, 0.0)
        terms["others_usual_rate"] = max(_hourly(markets[1], velocity.slow) - usual, 0.0)
        market = (terms["others_rate_now"] + velocity.floor) / (terms["others_usual_rate"] + velocity.floor)
    return terms | {"market": market, "floor": velocity.floor, "recent_events": events}


def _hourly(faded_sum: float, half_life: Duration) -> float:
    return max(faded_sum, 0.0) * math.log(2) * HOUR / half_life
