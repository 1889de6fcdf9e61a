"""Takes an item's score apart, whether or not a board lists it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.windows import Decay, Velocity, Window
from hitparade.core.clock import Instant
from hitparade.ranking import limbs
from hitparade.ranking.aggregate import winner
from hitparade.ranking.arrow_rows import exchange
from hitparade.ranking.columns import id_table
from hitparade.ranking.formulas import merged_terms, scores_of_terms
from hitparade.ranking.item_rules import GROUP, IS_ELIGIBLE, ItemRules, with_rules
from hitparade.ranking.market import Rest, market_sums, market_terms, rest_of_board
from hitparade.ranking.score import (
    event_counts,
    exact_means,
    exact_scores,
    hourly_rate,
    market_factor,
    scores,
)
from hitparade.ranking.segment_sums import LABELS, as_sums, counted_once
from hitparade.ranking.segments import SEGMENT
from hitparade.ranking.terms import Term, chart_terms, terms_of
from hitparade.ranking.totals import Numbers, Totals, fold
from hitparade.schemas.tables import TERM_VALUES
from hitparade.serving.board import Entry


@dataclass(frozen=True)
class Scoring:
    score: Decimal | None
    """This is None if no event sets a score."""
    obstacle: str | None = None
    """This keeps the item off the board, however long that is.

    It is no_events, not_above_zero, min_score, min_events, no_finite_score, not_eligible, at_most or hidden.
    """
    terms: dict[str, float] = field(default_factory=dict)
    set_by: tuple[str, Instant] | None = None
    """Holds the id and time of the event that sets a `max`, `min` or `last` score."""


def take_apart(rows: DataFrame, item: str, deployment: Deployment) -> Scoring:
    """`rows` are the standings of one segment. `deployment` has its chart, with one window."""
    (chart,) = deployment.charts.values()
    if chart.measure in ("sum", "distinct"):
        return _of_sum(counted_once(rows, deployment), item, deployment)
    if chart.formula:
        return _of_formula(rows, item, chart)
    if chart.measure == "mean":
        return _of_mean(rows, item, chart)
    won = rows.where(F.col("item_id") == item).groupBy("item_id").agg(winner(deployment))
    for value, event_id, ts in won.select(
        "_winner._value", "_winner.event_id", F.unix_micros("_winner.ts")
    ).collect():
        return Scoring(value, set_by=(event_id, ts))
    return Scoring(None, "no_events")


def broken_rule(
    rules: ItemRules, chart: Chart, item: str, scoring: Scoring, entries: Sequence[Entry]
) -> str | None:
    """Returns the rule that keeps an item with a score off the board, if one does."""
    sign = -1 if chart.measure == "min" else 1
    above = [entry.item_id for entry in entries if sign * (Decimal(entry.score) - (scoring.score or 0)) >= 0]
    if item in above:
        return None
    asked = id_table(rules.rows.sparkSession, "item_id", [item, *above]).withColumn(
        "chart", F.lit(chart.name)
    )
    verdicts = {row["item_id"]: row for row in with_rules(asked, rules).collect()}
    if not verdicts[item][IS_ELIGIBLE]:
        return "not_eligible"
    group = verdicts[item][GROUP]
    is_full = chart.at_most and sum(verdicts[each][GROUP] == group for each in above) >= chart.at_most.entries
    return "at_most" if group and is_full else None


def _of_formula(rows: DataFrame, item: str, chart: Chart) -> Scoring:
    assert chart.formula
    found = rows.where(F.col("item_id") == item).groupBy("chart").agg(merged_terms([chart])).toArrow()
    if not len(found):
        return Scoring(None, "no_events")
    values = zip(chart.formula.terms, found[TERM_VALUES][0].as_py(), strict=True)
    terms = {term.name: float(value) for term, value in values}
    score = scores_of_terms(chart.formula, found[TERM_VALUES])
    if not np.isfinite(score).all():
        return Scoring(None, "no_finite_score", terms)
    return Scoring(limbs.rounded(score)[0].as_py(), None, terms)


def _of_mean(rows: DataFrame, item: str, chart: Chart) -> Scoring:
    (window,) = chart.windows
    totals = _own_totals(rows, item, chart_terms(chart))
    if not (count := int(event_counts(totals, window)[0])):
        return Scoring(None, "no_events")
    obstacle = "min_events" if count < chart.min_events else None
    return Scoring(exact_means(totals, window)[0].as_py(), obstacle, {"events": count})


def _of_sum(rows: DataFrame, item: str, deployment: Deployment) -> Scoring:
    (window,) = deployment.windows.values()
    totals = _own_totals(rows, item, terms_of(window))
    rest = _rest(rows, item, deployment) if market_terms(window) else None

    def under(**thresholds: float) -> np.ndarray:
        return scores(totals, replace(window, kind=replace(window.kind, **thresholds)), rest)  # type: ignore[arg-type]

    match window.kind:
        case Velocity():
            raw = under(min_score=-math.inf, min_events=-math.inf)
            parts = _velocity_terms(totals, rest, window)
            failed = "min_events" if under(min_events=-math.inf)[0] else "min_score"
        case Decay():
            raw = under(min_score=-math.inf)
            parts = {"decayed_sum": float(raw[0])}
            failed = "min_score"
        case _:
            raw = under()
            parts = {}
            failed = "not_above_zero"
    score = _exact(totals, window, raw)
    if _exact(totals, window, under()) > 0:
        return Scoring(score, None, parts)
    return Scoring(score, failed if score > 0 else "not_above_zero", parts)


def _exact(totals: Totals, window: Window, doubles: np.ndarray) -> Decimal:
    return Decimal(exact_scores(totals, window, doubles)[0].as_py())


def _own_totals(rows: DataFrame, item: str, terms: Iterable[Term]) -> Totals:
    names = [term.column for term in terms]
    (found,) = rows.where(F.col("item_id") == item).agg(*map(F.sum, names)).collect()
    sums = {name: np.array([number or 0]) for name, number in zip(names, found, strict=True)}
    return Totals(pa.table({"item_id": [item]}), sums)


def _rest(rows: DataFrame, item: str, deployment: Deployment) -> Rest:
    """Sums up the rest of the board on an executor, since a segment may have millions of items."""
    (window,) = deployment.windows.values()
    # The item may have no row of its own.
    blank = rows.limit(1).select(SEGMENT, F.lit(item).alias("item_id"))
    segment = exchange([as_sums(rows.unionByName(blank, allowMissingColumns=True), deployment)], SEGMENT)
    found = segment.then(partial(_rest_of_item, item, window)).as_frame("fast double, slow double").collect()
    return Rest(*(np.array([count]) for count in (found[0] if found else (0.0, 0.0))))


def _rest_of_item(item: str, window: Window, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    if totals := fold(tables, LABELS):
        segments = np.zeros(len(totals), np.intp)
        rest = rest_of_board(totals, segments, market_sums(totals, segments, [window]), window)
        assert rest
        yield pa.table(rest._asdict()).filter(pc.equal(totals.labels["item_id"], item))


def _velocity_terms(totals: Totals, rest: Rest | None, window: Window) -> dict[str, float]:
    velocity = window.kind
    assert isinstance(velocity, Velocity)
    fast, slow, events, *_ = (totals.term(term.column) for term in terms_of(window))
    terms: dict[str, Numbers | float] = {
        "fast_sum": fast,
        "slow_sum": slow,
        "rate_now": hourly_rate(fast, velocity.fast),
        "usual_rate": hourly_rate(slow, velocity.slow),
    }
    if rest:
        terms["others_rate_now"] = hourly_rate(rest.fast, velocity.fast)
        terms["others_usual_rate"] = hourly_rate(rest.slow, velocity.slow)
    terms |= {"market": market_factor(rest, velocity), "floor": velocity.floor, "recent_events": events}
    return {name: float(np.asarray(number).item()) for name, number in terms.items()}
