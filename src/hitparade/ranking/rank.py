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
from pyspark.sql.types import DecimalType, StructType

from hitparade.config.chart import Chart, Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Window
from hitparade.ranking import limbs
from hitparade.ranking.aggregate import formula_charts, pick_charts, sum_charts, winner
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.board_texts import as_entries
from hitparade.ranking.columns import id_table
from hitparade.ranking.formulas import merged_terms, scores_of_terms
from hitparade.ranking.item_rules import GROUP, IS_ELIGIBLE, ItemRules, with_rules
from hitparade.ranking.listing import Hidden, board_columns, list_picks, list_sums, rendered_schema
from hitparade.ranking.market import market_sums
from hitparade.ranking.rendering import NO_GROUP, Rendered
from hitparade.ranking.segment_sums import LABELS, VERDICTS, segment_sums
from hitparade.ranking.segments import SEGMENT, SegmentedRows, among, dimension_values, rolled_up
from hitparade.ranking.totals import fold
from hitparade.schemas.tables import SCORE, TERM_VALUES

_ENTRY = StructType().add("rank", "integer").add("item_id", "string").add("score", DecimalType(38, 6))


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

    def rules_of(charts: list[Chart]) -> ItemRules | None:
        return rules if any(chart.has_rules for chart in charts) else None

    if charts := sum_charts(deployment):
        labels = (*LABELS, *VERDICTS) if rules_of(charts) else LABELS
        sums = segment_sums(standings, deployment, segments, rules_of(charts))
        boards = sums.then(partial(_list_sums, deployment, hidden, labels))
        parts.append(boards.as_frame(rendered_schema(deployment)))
    for charts, ranking in (
        (pick_charts(deployment), _rank_picks),
        (formula_charts(deployment), _rank_formulas),
    ):
        if charts:
            rows = rolled_up(standings, charts, deployment)
            rows = rows if segments is None else among(rows, segments, deployment)
            parts.append(ranking(rows, deployment, hidden, rules_of(charts)))
    return reduce(DataFrame.unionByName, parts)


def entries(boards: DataFrame, deployment: Deployment) -> DataFrame:
    """Returns a row for each entry of the boards, with its board's columns, `rank`, `item_id` and `score`."""
    return listed_entries(boards.select(*board_columns(deployment), "_top"))


def listed_entries(boards: DataFrame) -> DataFrame:
    """Like `entries`, but keeps all columns beside `_top`."""
    schema = StructType([*boards.drop("_top").schema, *_ENTRY])
    return ArrowRows.of(boards).each(as_entries).as_frame(schema)


def _list_sums(
    deployment: Deployment, hidden: Hidden, labels: Sequence[str], tables: Iterator[pa.Table]
) -> Iterator[pa.Table]:
    if totals := fold(tables, labels):
        segmented = SegmentedRows.from_keys(totals.labels[SEGMENT], deployment)
        markets = market_sums(totals, segmented.numbers, deployment.windows.values())
        shown = ~pc.is_in(totals.labels["item_id"], pa.array(hidden, pa.string())).to_numpy()
        if IS_ELIGIBLE in labels:  # Like a hidden item, one that is not eligible counts towards the market.
            shown &= totals.labels[IS_ELIGIBLE].to_numpy()
            totals = replace(totals, labels=_with_groups(totals.labels))
        for window in deployment.windows.values():
            boards = list_sums(totals, segmented, markets, shown, window, deployment)
            yield from map(pa.table, _as_rows(boards, segmented, window, deployment))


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
