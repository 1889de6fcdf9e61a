"""Score: standings into one row for each item that a board may list, rollups included."""

import math
from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import Window as Over
from pyspark.sql import functions as F

from hitparade.charts.aggregate import add_up, key_columns, pick_charts, sum_charts, winner
from hitparade.charts.columns import on_charts, stacked
from hitparade.charts.terms import term_columns, terms_of
from hitparade.clock import HOUR, Duration
from hitparade.config.model import ALL, Chart, Deployment
from hitparade.config.windows import Decay, Velocity, Window
from hitparade.schemas.tables import SCORE

_ROUNDING = 1e-9  # two events of this very instant must pass `min_events: 2`


def score(standings: DataFrame, deployment: Deployment) -> DataFrame:
    """The key, `window`, `score`, and `_set_at`: the `ts` that set the score of a max, min or last."""
    parts = []
    if charts := sum_charts(deployment):
        parts.append(score_sums(with_rollups(standings, charts, deployment), deployment))
    if charts := pick_charts(deployment):
        parts.append(_score_picks(with_rollups(standings, charts, deployment), deployment))
    return reduce(DataFrame.unionByName, parts)


def with_rollups(standings: DataFrame, charts: list[Chart], deployment: Deployment) -> DataFrame:
    rows = standings.where(on_charts(chart.name for chart in charts))
    for name in deployment.dimensions:
        if rolled_up := [chart.name for chart in charts if name in chart.rollup]:
            is_twice = on_charts(rolled_up) & (F.col(name) != ALL)
            values = F.when(is_twice, F.array(name, F.lit(ALL))).otherwise(F.array(name))
            rows = rows.withColumn(name, F.explode(values))
    return rows


def _score_picks(rows: DataFrame, deployment: Deployment) -> DataFrame:
    key = [*key_columns(deployment), "window"]
    winners = rows.groupBy(*key).agg(winner(deployment))
    value = F.col("_winner._value").cast(SCORE)
    return winners.select(*key, value.alias("score"), F.col("_winner.ts").alias("_set_at"))


def score_sums(rows: DataFrame, deployment: Deployment) -> DataFrame:
    """Adds up and scores rows that have their rollups."""
    board = Over.partitionBy("chart", *deployment.dimensions)
    markets = {
        market: F.sum(positive(F.col(term))).over(board)
        for term, market in market_columns(deployment).items()
    }
    totals = add_up(rows, key_columns(deployment), deployment).withColumns(markets)
    return score_totals(totals, deployment)


def market_columns(deployment: Deployment) -> dict[str, str]:
    """For each term that a velocity compares with the market, the column for its total over the board."""
    windows = {window for chart in sum_charts(deployment) for window in chart.windows}
    compared = [w for w in windows if isinstance(w.kind, Velocity) and w.kind.market]
    names = {term_columns(deployment)[term] for window in compared for term in terms_of(window)[:2]}
    return {name: f"_market{name}" for name in sorted(names)}


def positive(faded_sum: Column) -> Column:
    return F.greatest(faded_sum, F.lit(0.0))


def score_totals(totals: DataFrame, deployment: Deployment, *kept: str) -> DataFrame:
    """Scores rows that are rolled up already, and that have the `market_columns`."""
    key, charts = [*key_columns(deployment), *kept], sum_charts(deployment)
    windows = list(dict.fromkeys(window for chart in charts for window in chart.windows))
    scores = {
        f"_score_{i}": F.when(
            on_charts(c.name for c in charts if window in c.windows), _score(window, deployment)
        )
        for i, window in enumerate(windows)
    }
    by_window = {window.name: F.col(name) for window, name in zip(windows, scores, strict=True)}
    listed = totals.withColumns(scores).select(*key, stacked(by_window, "window", "score"))
    return listed.where(F.col("score") > 0).withColumn("_set_at", F.lit(None).cast("timestamp"))


def _score(window: Window, deployment: Deployment) -> Column:
    """Null for an item that the window does not list."""
    names = [term_columns(deployment)[term] for term in terms_of(window)]
    terms = [F.col(name) for name in names]
    match window.kind:
        case Decay(min_score=min_score):
            return F.when(terms[0] >= min_score - _ROUNDING, terms[0].try_cast(SCORE))
        case Velocity() as velocity:
            trend = _velocity(names[0], names[1], velocity, deployment)
            is_listed = (trend >= velocity.min_score) & (terms[2] >= velocity.min_events - _ROUNDING)
            return F.when(is_listed, trend.try_cast(SCORE))
        case _:
            return terms[0].cast(SCORE)


def ceiling(window: Window, deployment: Deployment) -> Column:
    """A score that the item cannot pass until an event of it enters or leaves; null if it is unlisted."""
    terms = [F.col(term_columns(deployment)[term]) for term in terms_of(window)]
    if not isinstance(window.kind, Velocity):
        return _score(window, deployment).cast("double")
    best = _hourly_rate(terms[0], window.kind.fast) / math.sqrt(window.kind.floor)  # with nothing expected
    return F.when((best >= window.kind.min_score) & (terms[2] >= window.kind.min_events - _ROUNDING), best)


def _velocity(fast: str, slow: str, velocity: Velocity, deployment: Deployment) -> Column:
    """How many standard deviations the item's rate is above what its past and the market predict."""
    now, usual = _hourly_rate(F.col(fast), velocity.fast), _hourly_rate(F.col(slow), velocity.slow)
    expected = usual
    if velocity.market:
        markets = market_columns(deployment)
        others_now = _hourly_rate(F.col(markets[fast]), velocity.fast) - now
        others_usual = _hourly_rate(F.col(markets[slow]), velocity.slow) - usual
        expected = usual * (others_now + velocity.floor) / (others_usual + velocity.floor)
    return (now - expected) / F.sqrt(expected + velocity.floor)


def _hourly_rate(faded_sum: Column, half_life: Duration) -> Column:
    return positive(faded_sum) * (math.log(2) * HOUR / half_life)
