"""Adds events' changes to the standings of the summed charts, in Arrow.

Each task first adds up its own events. The rows of an item then meet in one task, and so lie in one file,
which lets their rollups be added up before they are ranked.
"""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from hitparade.config.model import Deployment
from hitparade.ranking.arrow_rows import ArrowRows, exchange
from hitparade.ranking.columns import on_charts
from hitparade.ranking.contributions import key_columns
from hitparade.ranking.terms import deployment_terms
from hitparade.ranking.totals import REACHED, TIME_OFFSET, Totals, add_up, fold, with_reached
from hitparade.ranking.zones import zone_dimension
from hitparade.schemas.marks import Mark


def running_sums(
    standings: DataFrame | None, changes: DataFrame, deployment: Deployment, old: Mark | None, new: Mark
) -> DataFrame:
    """Returns the standings at `new`, with the columns of `changes`. A key with nothing left has no row."""
    key = key_columns(deployment)
    sources = [ArrowRows.of(changes).each(lambda rows: add_up(with_reached(rows), key))]
    if standings is not None and old is not None:
        charts = [chart.name for chart in deployment.charts.values() if chart.is_summed]
        kept = ArrowRows.of(standings, changes.columns, on_charts(charts))
        sources.append(kept.each(partial(_carried, charts, deployment, old, new)))
    totals = exchange(sources, "item_id").then(partial(_totals, deployment, new))
    return totals.as_frame(changes.schema.toNullable())


def _carried(charts: list[str], deployment: Deployment, old: Mark, new: Mark, rows: pa.Table) -> pa.Table:
    rows = with_reached(rows.filter(pc.is_in(rows["chart"], pa.array(charts))))
    zones = rows[name] if (name := zone_dimension(deployment)) else None
    kept = {name: rows[name] for name in (*key_columns(deployment), REACHED) if name in rows.column_names}
    for term in deployment_terms(deployment):
        totals = rows[term.column].fill_null(0).to_numpy() * term.kept_share(old, new, zones)
        kept |= {term.column: totals} if totals.any() else {}
    return pa.table(kept)


def _totals(deployment: Deployment, new: Mark, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    key = key_columns(deployment)
    if (totals := fold(tables, key)) is None:
        return
    terms = deployment_terms(deployment)
    columns = {name: totals.labels[name] for name in key} | {t.column: totals.term(t.column) for t in terms}
    reached = totals.term(REACHED)
    columns["ts"] = pa.array(reached - TIME_OFFSET, pa.timestamp("us", "UTC"), mask=reached == 0)
    matters = np.logical_or.reduce([term.matters(totals.term(term.column)) for term in terms])
    yield pa.table(columns).filter(matters | _changed_lately(totals, deployment, new))


def _changed_lately(totals: Totals, deployment: Deployment, new: Mark) -> np.ndarray:
    """Even a total of zero may hold the last change of its rollup."""
    is_recent = np.zeros(len(totals), bool)
    for chart in (chart for chart in deployment.charts.values() if chart.has_timed_sums):
        start = chart.earliest_start(new.as_of)
        is_since = totals.term(REACHED) >= (1 if start is None else start + TIME_OFFSET)
        is_recent |= is_since & np.asarray(pc.equal(totals.labels["chart"], chart.name))
    return is_recent
