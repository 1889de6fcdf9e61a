"""Rank: standings into boards, and boards into the text that Redis holds."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from hitparade.charts.columns import on_charts, plain_digits, switch
from hitparade.charts.score import score
from hitparade.config.model import Deployment

_NEEDS_ESCAPES = r'["\\\x00-\x1f]'  # few ids do, and the JSON writer is slow to set up for each


def board_columns(deployment: Deployment) -> list[str]:
    return ["chart", "window", *deployment.dimensions]


def rank(standings: DataFrame, deployment: Deployment) -> DataFrame:
    """A row for each entry of each board: its board's columns, `rank`, `item_id` and `score`."""
    return rank_scores(score(standings, deployment), deployment)


def rank_scores(scores: DataFrame, deployment: Deployment) -> DataFrame:
    charts = deployment.charts.values()
    lowest_first = on_charts(chart.name for chart in charts if chart.measure == "min")
    earliest_first = on_charts(chart.name for chart in charts if chart.ties == "earliest")
    # Sort keys that are numbers, where a string or a decimal would be decoded for every comparison.
    # Below a billion, a double tells apart all scores of six places.
    signed = F.when(lowest_first, -F.col("score")).otherwise(F.col("score"))
    rough = signed.cast("double")
    board = ["_board", *board_columns(deployment)]
    order = Window.partitionBy(*board).orderBy(
        rough.desc(),
        F.when(F.abs(rough) >= 1e9, signed).desc(),
        F.when(earliest_first, F.col("_set_at")),
        "item_id",
    )
    lengths = {
        (chart.name, window.name): chart.length(window) for chart in charts for window in chart.windows
    }
    length = switch(
        (on_charts([chart]) & (F.col("window") == window), top) for (chart, window), top in lengths.items()
    )
    # By the board's own columns, which spares `render` a shuffle of its own.
    hashed = scores.repartition(*board_columns(deployment)).withColumn(
        "_board", F.xxhash64(*board_columns(deployment))
    )
    ranked = hashed.withColumn("rank", F.row_number().over(order))
    # The constant bound lets Spark skip the rest of a board without numbering it.
    listed = ranked.where((F.col("rank") <= max(lengths.values())) & (F.col("rank") <= length))
    return listed.select(*board_columns(deployment), "rank", "item_id", "score")


def render(entries: DataFrame, deployment: Deployment, *aggregates: Column) -> DataFrame:
    """A row for each board, with its entries in `_top` as JSON: [[1,"item","12.5"],...]."""
    escaped = F.btrim(F.to_json(F.array("item_id")), F.lit("[]"))
    item = F.when(F.col("item_id").rlike(_NEEDS_ESCAPES), escaped).otherwise(
        F.concat(F.lit('"'), "item_id", F.lit('"'))
    )
    text = F.concat(
        F.lit("["),
        F.col("rank").cast("string"),
        F.lit(","),
        item,
        F.lit(',"'),
        plain_digits(F.col("score")),
        F.lit('"]'),
    )
    in_order = F.sort_array(F.collect_list(F.struct("rank", text.alias("text"))))["text"]
    top = F.concat(F.lit("["), F.array_join(in_order, ","), F.lit("]"))
    return entries.groupBy(*board_columns(deployment)).agg(top.alias("_top"), *aggregates)
