"""Ranks standings into rendered boards.

Spark brings each segment's rows to one executor, which ranks them as arrays. A window function would shuffle
and sort a row for every item and window, and most of those are never listed.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Window
from hitparade.ranking import limbs
from hitparade.ranking.aggregate import formula_charts, pick_charts, sum_charts, winner
from hitparade.ranking.columns import id_table, on_charts
from hitparade.ranking.formulas import merged_terms, scores_of_terms
from hitparade.ranking.item_rules import GROUP, IS_ELIGIBLE, ItemRules, with_rules
from hitparade.ranking.listing import Hidden, board_columns, list_picks, list_sums, rendered_schema
from hitparade.ranking.market import market_sums
from hitparade.ranking.rendering import NO_GROUP, Rendered
from hitparade.ranking.segments import SEGMENT, SegmentedRows, among, dimension_values, rolled_up
from hitparade.ranking.terms import deployment_terms
from hitparade.ranking.totals import HASH, REACHED, TIME_OFFSET, fold
from hitparade.schemas.tables import MEMBER, SCORE, TERM_VALUES

LABELS = (SEGMENT, "item_id")


def rank(
    standings: DataFrame,
    deployment: Deployment,
    segments: Collection[Segment] | None = None,
    hidden: Hidden = (),
    rules: ItemRules | None = None,
) -> DataFrame:
    """Returns a row of `rendered_schema` for each board that lists something, of those segments or of all."""
    assert rules or not deployment.has_rules
    parts = []
    for charts, ranking in (
        (sum_charts(deployment), _rank_sums),
        (pick_charts(deployment), _rank_picks),
        (formula_charts(deployment), _rank_formulas),
    ):
        if charts:
            rows = rolled_up(standings, charts, deployment)
            rows = rows if segments is None else among(rows, segments, deployment)
            parts.append(
                ranking(rows, deployment, hidden, rules if any(c.has_rules for c in charts) else None)
            )
    return reduce(DataFrame.unionByName, parts)


def _rank_sums(rows: DataFrame, deployment: Deployment, hidden: Hidden, rules: ItemRules | None) -> DataFrame:
    rows = counted_once(rows, deployment)
    labels = (*LABELS, IS_ELIGIBLE, GROUP) if rules else LABELS
    arranged = by_segment(with_rules(rows, rules) if rules else rows, deployment, labels)
    return arranged.mapInArrow(partial(_list_sums, deployment, hidden, labels), rendered_schema(deployment))


def counted_once(rows: DataFrame, deployment: Deployment) -> DataFrame:
    """Makes each different value of a `distinct` chart add 1 to each window in which it has an event."""
    if not (charts := [chart.name for chart in deployment.charts.values() if chart.distinct]):
        return rows
    terms = (term.column for term in deployment_terms(deployment))
    members = rows.where(on_charts(charts)).groupBy("chart", *LABELS, MEMBER)
    ones = members.agg(*((F.sum(term) > 0).cast("long").alias(term) for term in terms))
    return rows.where(~on_charts(charts)).unionByName(ones, allowMissingColumns=True)


def by_segment(rows: DataFrame, deployment: Deployment, labels: Sequence[str] = LABELS) -> DataFrame:
    """Arranges rolled-up rows as `fold` takes them, with each segment whole in one partition."""
    terms = [term.column for term in deployment_terms(deployment)]
    if any(chart.has_timed_sums for chart in deployment.charts.values()):
        rows = rows.withColumn(REACHED, F.unix_micros("ts") + TIME_OFFSET)
        terms.append(REACHED)
    shuffled = rows.select(*labels, *terms).repartition(SEGMENT)
    numbers = (F.coalesce(term, F.lit(0)).alias(term) for term in terms)
    return shuffled.select(*labels, F.xxhash64(*LABELS).alias(HASH), *numbers)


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
    deployment: Deployment, hidden: Hidden, labels: Sequence[str], batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    if totals := fold(batches, labels):
        segmented = SegmentedRows.from_keys(totals.labels[SEGMENT], deployment)
        markets = market_sums(totals, segmented.numbers, deployment.windows.values())
        shown = ~pc.is_in(totals.labels["item_id"], pa.array(hidden, pa.string())).to_numpy()
        if IS_ELIGIBLE in labels:  # Like a hidden item, one that is not eligible counts towards the market.
            shown &= totals.labels[IS_ELIGIBLE].to_numpy()
            totals = replace(totals, labels=_with_groups(totals.labels))
        for window in deployment.windows.values():
            boards = list_sums(totals, segmented, markets, shown, window, deployment)
            yield from _as_rows(boards, segmented, window, deployment)


def _with_groups(rows: pa.Table) -> pa.Table:
    texts = rows[GROUP].combine_chunks()
    numbers = pc.if_else(pc.equal(texts, ""), NO_GROUP, pc.dictionary_encode(texts).indices)
    return rows.append_column("group", numbers)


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


def _rank_picks(
    rows: DataFrame, deployment: Deployment, hidden: Hidden, rules: ItemRules | None
) -> DataFrame:
    winners = without_items(rows, hidden).groupBy("chart", *LABELS, "window").agg(winner(deployment))
    scores = winners.select(
        "chart",
        *LABELS,
        "window",
        F.col("_winner._value").cast(SCORE).alias("score"),
        F.unix_micros("_winner.ts").alias("set_at"),
    )
    return _rank_scores(scores, deployment, rules)


def _rank_formulas(
    rows: DataFrame, deployment: Deployment, hidden: Hidden, rules: ItemRules | None
) -> DataFrame:
    items = without_items(rows, hidden).groupBy("chart", *LABELS, "window")
    terms = items.agg(merged_terms(formula_charts(deployment)))
    schema = f"chart string, {SEGMENT} binary, item_id string, window string, score {SCORE}, set_at long"
    return _rank_scores(terms.mapInArrow(partial(_score_terms, deployment), schema), deployment, rules)


def _score_terms(deployment: Deployment, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        for name, chart in deployment.charts.items():
            if chart.formula and len(rows := pa.table(batch).filter(pc.field("chart") == name)):
                doubles = scores_of_terms(chart.formula, rows[TERM_VALUES])
                has_score = np.isfinite(doubles)
                scored = rows.drop_columns(TERM_VALUES).filter(has_score)
                scored = scored.append_column("score", limbs.rounded(doubles[has_score]))
                yield from scored.append_column("set_at", pa.repeat(0, len(scored))).to_batches()


def _rank_scores(scores: DataFrame, deployment: Deployment, rules: ItemRules | None) -> DataFrame:
    """Ranks rows that each have the one score of an item on a board."""
    scores = with_rules(scores, rules).where(IS_ELIGIBLE) if rules else scores
    arranged = scores.drop("chart").repartition(SEGMENT, "window")
    return arranged.mapInArrow(partial(_list_picks, deployment), rendered_schema(deployment))


def _list_picks(deployment: Deployment, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    if received := list(batches):
        scores = pa.Table.from_batches(received)
        segmented = SegmentedRows.from_keys(scores[SEGMENT], deployment)
        scores = scores.append_column("segment", pa.array(segmented.numbers))
        scores = _with_groups(scores) if GROUP in scores.column_names else scores
        for name, window in deployment.windows.items():
            boards = list_picks(
                scores.filter(pc.field("window") == name), segmented.segments, window, deployment
            )
            yield from _as_rows(boards, segmented, window, deployment)
