"""Ranks standings into rendered boards.

Spark brings each segment's rows to one executor, which ranks them as arrays. A window function would shuffle
and sort a row for every item and window, and most of those are never listed.
"""

from collections.abc import Collection, Iterable, Iterator
from functools import partial, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import Deployment, Segment
from hitparade.config.windows import Window
from hitparade.ranking.aggregate import pick_charts, sum_charts, winner
from hitparade.ranking.columns import id_table
from hitparade.ranking.listing import Hidden, board_columns, list_picks, list_sums, rendered_schema
from hitparade.ranking.market import market_sums
from hitparade.ranking.rendering import Rendered
from hitparade.ranking.segments import SEGMENT, SegmentedRows, among, dimension_values, rolled_up
from hitparade.ranking.terms import deployment_terms
from hitparade.ranking.totals import HASH, fold
from hitparade.schemas.tables import SCORE

LABELS = (SEGMENT, "item_id")


def rank(
    standings: DataFrame,
    deployment: Deployment,
    segments: Collection[Segment] | None = None,
    hidden: Hidden = (),
) -> DataFrame:
    """Returns a row of `rendered_schema` for each board that lists something, of those segments or of all."""
    parts = []
    for charts, ranking in ((sum_charts(deployment), _rank_sums), (pick_charts(deployment), _rank_picks)):
        if charts:
            rows = rolled_up(standings, charts, deployment)
            rows = rows if segments is None else among(rows, segments, deployment)
            parts.append(ranking(rows, deployment, hidden))
    return reduce(DataFrame.unionByName, parts)


def _rank_sums(rows: DataFrame, deployment: Deployment, hidden: Hidden) -> DataFrame:
    listing = partial(_list_sums, deployment, hidden)
    return by_segment(rows, deployment).mapInArrow(listing, rendered_schema(deployment))


def by_segment(rows: DataFrame, deployment: Deployment) -> DataFrame:
    """Arranges rolled-up rows as `fold` takes them, with each segment whole in one partition."""
    terms = [term.column for term in deployment_terms(deployment)]
    shuffled = rows.select(*LABELS, *terms).repartition(SEGMENT)
    numbers = (F.coalesce(term, F.lit(0)).alias(term) for term in terms)
    return shuffled.select(*LABELS, F.xxhash64(*LABELS).alias(HASH), *numbers)


def entries(boards: DataFrame, deployment: Deployment) -> DataFrame:
    """Returns a row for each entry of the boards, with its board's columns, `rank`, `item_id` and `score`."""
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
        segmented = SegmentedRows.from_keys(totals.labels[SEGMENT], deployment)
        markets = market_sums(totals, segmented.numbers, deployment.windows.values())
        shown = ~pc.is_in(totals.labels["item_id"], pa.array(hidden, pa.string())).to_numpy()
        for window in deployment.windows.values():
            boards = list_sums(totals, segmented, markets, shown, window, deployment)
            yield from _as_rows(boards, segmented, window, deployment)


def _as_rows(
    boards: Iterable[Rendered], segmented: SegmentedRows, window: Window, deployment: Deployment
) -> Iterator[pa.RecordBatch]:
    schema = pa.schema((name, pa.string()) for name in board_columns(deployment))
    for numbers, tops, counts in boards:
        segments = (segmented.segments[number] for number in numbers)
        rows = [
            {"chart": segment.chart, "window": window.name, **dimension_values(segment, deployment)}
            for segment in segments
        ]
        batch = pa.RecordBatch.from_pylist(rows, schema)
        yield batch.append_column("_top", tops).append_column("_counts", counts)


def without_items(rows: DataFrame, hidden: Hidden) -> DataFrame:
    return (
        rows.join(id_table(rows.sparkSession, "item_id", hidden), "item_id", "left_anti") if hidden else rows
    )


def _rank_picks(rows: DataFrame, deployment: Deployment, hidden: Hidden) -> DataFrame:
    winners = without_items(rows, hidden).groupBy("chart", *LABELS, "window").agg(winner(deployment))
    scores = winners.select(
        *LABELS,
        "window",
        F.col("_winner._value").cast(SCORE).alias("score"),
        F.unix_micros("_winner.ts").alias("set_at"),
    )
    return scores.repartition(SEGMENT, "window").mapInArrow(
        partial(_list_picks, deployment), rendered_schema(deployment)
    )


def _list_picks(deployment: Deployment, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if received := list(batches):
        scores = pa.Table.from_batches(received)
        segmented = SegmentedRows.from_keys(scores[SEGMENT], deployment)
        scores = scores.append_column("segment", pa.array(segmented.numbers))
        for name, window in deployment.windows.items():
            boards = list_picks(
                scores.filter(pc.field("window") == name), segmented.segments, window, deployment
            )
            yield from _as_rows(boards, segmented, window, deployment)
