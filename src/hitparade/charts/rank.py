"""Rank: standings into rendered boards.

Spark brings each place's rows to one executor, which ranks them as arrays. A window function would
shuffle and sort a row for every item and window, and most of those are never listed.
"""

from collections.abc import Collection, Iterator
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.charts.aggregate import pick_charts, sum_charts, winner
from hitparade.charts.columns import id_table, on_charts
from hitparade.charts.listing import Hidden, board_columns, list_sums, render, rendered_schema
from hitparade.charts.market import market_sums
from hitparade.charts.places import PLACE, Placed, among, rolled_up
from hitparade.charts.terms import deployment_terms
from hitparade.charts.totals import HASH, fold
from hitparade.config.model import Deployment, Place
from hitparade.schemas.tables import SCORE

LABELS = (PLACE, "item_id")


def rank(
    standings: DataFrame, deployment: Deployment, places: Collection[Place] | None = None, hidden: Hidden = ()
) -> DataFrame:
    """A row for each board that lists something, of those places or of all: see `rendered_schema`."""
    parts = []
    for charts, ranking in ((sum_charts(deployment), rank_sums), (pick_charts(deployment), _rank_picks)):
        if charts:
            rows = rolled_up(standings, charts, deployment)
            rows = rows if places is None else among(rows, places, deployment, keep=True)
            parts.append(ranking(rows, deployment, hidden))
    return reduce(DataFrame.unionByName, parts)


def rank_sums(rows: DataFrame, deployment: Deployment, hidden: Hidden = ()) -> DataFrame:
    """From rolled-up rows that add up to the totals of their places."""
    listing = partial(_list_sums, deployment, hidden)
    return by_place(rows, deployment).mapInArrow(listing, rendered_schema(deployment))


def by_place(rows: DataFrame, deployment: Deployment, shards: int | None = None) -> DataFrame:
    """Rolled-up rows as `fold` takes them, with each place whole in one partition."""
    terms = [term.column for term in deployment_terms(deployment)]
    rows = rows.select(*LABELS, *terms)
    shuffled = rows.repartition(shards, PLACE) if shards else rows.repartition(PLACE)
    return shuffled.select(
        *LABELS, F.xxhash64(*LABELS).alias(HASH), *(F.coalesce(term, F.lit(0)).alias(term) for term in terms)
    )


def entries(boards: DataFrame, deployment: Deployment) -> DataFrame:
    """A row for each entry of the rendered boards: its board's columns, `rank`, `item_id` and `score`."""
    entry = F.explode(F.from_json("_top", "array<array<string>>")).alias("_entry")
    return boards.select(*board_columns(deployment), entry).select(
        *board_columns(deployment),
        F.col("_entry")[0].cast("integer").alias("rank"),
        F.col("_entry")[1].alias("item_id"),
        F.col("_entry")[2].cast(SCORE).alias("score"),
    )


def _list_sums(
    deployment: Deployment, hidden: Hidden, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    if totals := fold(batches, LABELS):
        placed = Placed.from_keys(totals.labels[PLACE], deployment)
        markets = market_sums(totals, placed.numbers, deployment.windows.values())
        yield from list_sums(totals, placed, markets, deployment, hidden)


def without_items(rows: DataFrame, hidden: Hidden) -> DataFrame:
    return (
        rows.join(id_table(rows.sparkSession, "item_id", hidden), "item_id", "left_anti") if hidden else rows
    )


def _rank_picks(rows: DataFrame, deployment: Deployment, hidden: Hidden = ()) -> DataFrame:
    charts, rows = pick_charts(deployment), without_items(rows, hidden)
    winners = rows.groupBy("chart", *LABELS, "window").agg(winner(deployment))
    score = F.col("_winner._value").cast(SCORE)
    lowest_first = on_charts(chart.name for chart in charts if chart.measure == "min")
    earliest_first = on_charts(chart.name for chart in charts if chart.ties == "earliest")
    scores = winners.select(
        *LABELS,
        "window",
        score.alias("score"),
        F.when(lowest_first, -score).otherwise(score).alias("merit"),
        F.when(earliest_first, F.unix_micros("_winner.ts")).otherwise(0).alias("set_at"),
    )
    return scores.repartition(PLACE, "window").mapInArrow(
        partial(_list_picks, deployment), rendered_schema(deployment)
    )


def _list_picks(deployment: Deployment, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if received := list(batches):
        scores = pa.Table.from_batches(received)
        placed = Placed.from_keys(scores[PLACE], deployment)
        scores = scores.append_column("place", pa.array(placed.numbers))
        for name, window in deployment.windows.items():
            order = [("merit", "descending"), ("set_at", "ascending")]
            yield from render(
                scores.filter(pc.field("window") == name), order, placed.places, window, deployment
            )
