"""Ranks some places from a part of their items, and says whether that part was enough.

Each board has a cut. A contender is an item whose ceiling is above the cut on some board of its place.
Ceilings do not rise without an event, so an item that is no contender stays none until it is touched.
A board is therefore exact if its cut is zero, or if it is full and its last score is above the cut.

Rows here are rolled up, and keyed by `_place`, a number that stands for a chart and its dimension values.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.charts.aggregate import sum_charts
from hitparade.charts.columns import any_of, on_charts, switch
from hitparade.charts.rank import rank_scores, render
from hitparade.charts.score import ceiling, market_columns, positive, score_totals, with_rollups
from hitparade.charts.terms import term_columns
from hitparade.config.model import Deployment, Place
from hitparade.config.windows import Velocity, Window

KEY = ["_place", "item_id"]

# A cut's share of the last score on its board. Lower keeps more contenders; higher needs more refills.
_CUT = 0.7
_ROUNDING = 2e-6


@dataclass
class Tracked:
    place: Place
    number: int
    cuts: dict[str, float] = field(default_factory=dict)
    """By window."""
    markets: dict[str, float] = field(default_factory=dict)
    """By term: its positive values, added up over all the place's items."""

    def certifies(self, window: Window, last_score: float | None) -> bool:
        """`last_score` is None for a board that is not full."""
        cut = self.cuts.get(window.name, 0.0)
        return cut == 0 or (last_score is not None and last_score > cut + _ROUNDING)

    def raise_cut(self, window: Window, last_score: float | None) -> None:
        # A velocity's last score swings too much for a cut to hold; `min_events` picks its contenders.
        if last_score and last_score * (1 - _CUT) > _ROUNDING and not isinstance(window.kind, Velocity):
            self.cuts[window.name] = max(self.cuts.get(window.name, 0.0), last_score * _CUT)


def place_table(spark: SparkSession, tracked: Iterable[Tracked], deployment: Deployment) -> DataFrame:
    """A row for each place: its number, chart, dimensions, cuts and markets."""
    places = list(tracked)
    values = [dict(zip(deployment.charts[t.place.chart].by, t.place.values, strict=True)) for t in places]
    columns = {
        "_place": pa.array([t.number for t in places], pa.int64()),
        "chart": pa.array([t.place.chart for t in places], pa.string()),
        **{name: pa.array([v.get(name) for v in values], pa.string()) for name in deployment.dimensions},
    }
    for window, name in _cut_columns(deployment).items():
        columns[name] = pa.array([t.cuts.get(window.name, 0.0) for t in places], pa.float64())
    for term, name in market_columns(deployment).items():
        columns[name] = pa.array([t.markets.get(term, 0.0) for t in places], pa.float64())
    return F.broadcast(spark.createDataFrame(pa.table(columns)))


def within(parts: DataFrame, places: DataFrame, deployment: Deployment) -> DataFrame:
    """Rows of the finest dimensions, once for each of the places that they count in."""
    rows = _join_places(with_rollups(parts, sum_charts(deployment), deployment), places, "inner", deployment)
    return rows.select(*KEY, *term_columns(deployment).values())


def outside(boards: DataFrame, places: DataFrame, deployment: Deployment) -> DataFrame:
    return _join_places(boards, places, "left_anti", deployment)


def _join_places(rows: DataFrame, places: DataFrame, how: str, deployment: Deployment) -> DataFrame:
    names = ["chart", *deployment.dimensions]
    theirs = places.select("_place", *(F.col(name).alias(f"_its_{name}") for name in names))
    # No value is empty, and a null-safe join would compare twice as many keys.
    return rows.join(
        theirs, [F.coalesce(n, F.lit("")) == F.coalesce(f"_its_{n}", F.lit("")) for n in names], how
    )


def contenders(totals: DataFrame, places: DataFrame, deployment: Deployment) -> DataFrame:
    """Those of the totals that could be listed, with the columns of their places."""
    return totals.join(places, "_place", "inner").where(
        any_of(
            on_charts(chart.name for chart in sum_charts(deployment) if window in chart.windows)
            & (ceiling(window, deployment) > F.col(cut))
            for window, cut in _cut_columns(deployment).items()
        )
    )


def render_places(totals: DataFrame, places: DataFrame, deployment: Deployment) -> DataFrame:
    """The rendered boards, with `_entries` and `_last_score`. Nothing up to the cut is listed."""
    cuts = _cut_columns(deployment)
    scores = score_totals(contenders(totals, places, deployment), deployment, *cuts.values())
    cut = switch((F.col("window") == window.name, F.col(name)) for window, name in cuts.items())
    entries = rank_scores(scores.where(F.col("score").cast("double") > cut), deployment)
    return render(
        entries,
        deployment,
        F.count("*").alias("_entries"),
        F.min("score").cast("double").alias("_last_score"),
    )


def last_scores(rendered: DataFrame, deployment: Deployment) -> Mapping[tuple[Place, str], float]:
    """Of the boards that are full, by place and window."""
    scores = {}
    for row in rendered.drop("_top").collect():
        chart = deployment.charts[row["chart"]]
        if row["_entries"] == chart.length(deployment.windows[row["window"]]):
            scores[Place(chart.name, tuple(row[name] for name in chart.by)), row["window"]] = row[
                "_last_score"
            ]
    return scores


def market_gains(
    totals: DataFrame, before: Mapping[str, Column], deployment: Deployment
) -> dict[int, dict[str, float]]:
    """By place and term, how much the market has grown since the terms were as `before` gives them."""
    gains = [
        F.sum(positive(F.col(term)) - positive(before[term])).alias(term)
        for term in market_columns(deployment)
    ]
    rows = totals.groupBy("_place").agg(*gains).collect() if gains else []
    return {row["_place"]: {term: row[term] for term in market_columns(deployment)} for row in rows}


def _cut_columns(deployment: Deployment) -> dict[Window, str]:
    windows = dict.fromkeys(window for chart in sum_charts(deployment) for window in chart.windows)
    return {window: f"_cut_{i}" for i, window in enumerate(windows)}
