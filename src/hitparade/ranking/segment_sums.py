"""Brings the sums of each segment together in one task, from the rows of the standings."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Chart, Segment
from hitparade.config.model import Deployment
from hitparade.ranking.arrow_rows import ArrowRows, exchange
from hitparade.ranking.changes import Changes, segment_values
from hitparade.ranking.columns import on_charts
from hitparade.ranking.contributions import key_columns, ranked_item
from hitparade.ranking.item_rules import GROUP, IS_ELIGIBLE, ItemRules, with_rules
from hitparade.ranking.segments import SEGMENT, among, rolled_up, segment_key
from hitparade.ranking.terms import deployment_terms
from hitparade.ranking.totals import Totals, with_reached
from hitparade.schemas.tables import MEMBER, RANKED

LABELS = (SEGMENT, "item_id")
VERDICTS = (IS_ELIGIBLE, GROUP)


def segment_sums(
    standings: DataFrame,
    deployment: Deployment,
    segments: Collection[Segment] | None,
    rules: ItemRules | None,
) -> ArrowRows:
    """Returns rows as `fold` takes them, of those segments or of all. Under `rules` they have `VERDICTS`."""
    summed = [chart for chart in deployment.charts.values() if chart.is_summed]
    verdicts = VERDICTS if rules else ()
    sources = []
    if charts := [chart for chart in summed if not chart.distinct]:
        rows = (
            with_rules(standings.withColumn("item_id", ranked_item(standings)), rules) if rules else standings
        )
        columns = [*key_columns(deployment), *verdicts, *_numbers(deployment)]
        own = ArrowRows.of(rows, columns, on_charts(chart.name for chart in charts))
        sources.append(own.then(partial(_rolled_up, charts, deployment, segments, verdicts)))
    if charts := [chart for chart in summed if chart.distinct]:
        rows = rolled_up(standings, charts, deployment)
        rows = counted_once(rows if segments is None else among(rows, segments, deployment), deployment)
        sources.append(as_sums(with_rules(rows, rules) if rules else rows, deployment, verdicts))
    return exchange(sources, SEGMENT)


def as_sums(rows: DataFrame, deployment: Deployment, verdicts: Sequence[str] = ()) -> ArrowRows:
    """Takes rows that Spark has rolled up, and returns them as `fold` takes them."""
    return ArrowRows.of(rows.select(*LABELS, *verdicts, *_numbers(deployment))).each(with_reached)


def counted_once(rows: DataFrame, deployment: Deployment) -> DataFrame:
    """Makes each different value of a `distinct` chart add 1 to each window in which it has an event."""
    if not (charts := [chart.name for chart in deployment.charts.values() if chart.distinct]):
        return rows
    terms = (term.column for term in deployment_terms(deployment))
    members = rows.where(on_charts(charts)).groupBy("chart", *LABELS, MEMBER)
    ones = members.agg(*((F.sum(term) > 0).cast("long").alias(term) for term in terms))
    return rows.where(~on_charts(charts)).unionByName(ones, allowMissingColumns=True)


def _numbers(deployment: Deployment) -> list[str]:
    is_timed = any(chart.has_timed_sums for chart in deployment.charts.values())
    return [*(term.column for term in deployment_terms(deployment)), *["ts"] * is_timed]


def _rolled_up(
    charts: Sequence[Chart],
    deployment: Deployment,
    segments: Collection[Segment] | None,
    verdicts: Sequence[str],
    tables: Iterator[pa.Table],
) -> Iterator[pa.Table]:
    wanted = pa.array([segment_key(segment, deployment) for segment in segments or ()], pa.binary())
    for standings in tables:
        for chart in charts:
            if len(own := standings.filter(pc.equal(standings["chart"], chart.name)).combine_chunks()):
                rows = _chart_rolled_up(own, chart, deployment, verdicts)
                yield rows if segments is None else rows.filter(pc.is_in(rows[SEGMENT], wanted))


def _chart_rolled_up(
    rows: pa.Table, chart: Chart, deployment: Deployment, verdicts: Sequence[str]
) -> pa.Table:
    items = rows[RANKED if chart.item else "item_id"].chunk(0)
    terms = Totals.from_arrow(with_reached(rows.select(_numbers(deployment))), ()).terms
    own = Changes.of([rows[name].chunk(0) for name in chart.by], items, terms)
    row_of_item = np.empty(len(own.items), np.intp)
    row_of_item[own.item_of] = np.arange(len(own))
    rolled = own.rolled_up(chart)
    segments = (Segment(chart.name, segment_values(name)) for name in rolled.segments.to_pylist())
    keys = pa.array((segment_key(segment, deployment) for segment in segments), pa.binary())
    labels = {SEGMENT: keys.take(rolled.segment_of), "item_id": rolled.items.take(rolled.item_of)}
    labels |= {name: rows[name].take(row_of_item.take(rolled.item_of)) for name in verdicts}
    return pa.table(labels | dict(rolled.columns))
