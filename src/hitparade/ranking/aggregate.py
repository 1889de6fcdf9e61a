"""Adds events to standings, and moves standings forward in time.

Standings are kept by the key of a contribution. A `sum`, `mean` or `distinct` chart has one row with a column
for each term. Under `ties: earliest`, a sum also has the `ts` of its last change. A maximum cannot be
subtracted, so any other chart has a row for each window, and for each step of a rolling window. That holds
the winning event of a `max`, `min` or `last` chart, and the terms of a formula.
"""

from collections.abc import Sequence
from functools import reduce

from pyspark.sql import Column, DataFrame, GroupedData
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.windows import Rolling
from hitparade.ranking.columns import (
    any_of,
    at,
    between,
    on_charts,
    period_start,
    stacked,
    switch,
)
from hitparade.ranking.contributions import contributions, key_columns
from hitparade.ranking.expressions import VALUE, attempt
from hitparade.ranking.formulas import merged_terms
from hitparade.ranking.limbs import split
from hitparade.ranking.running_sums import running_sums
from hitparade.ranking.terms import SpanSum, charts_by_term, covered_by, deployment_terms
from hitparade.ranking.zones import board_zone, in_span
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import SCORE, SHOWN, TERM_VALUES


def sum_charts(deployment: Deployment) -> list[Chart]:
    return [chart for chart in deployment.charts.values() if chart.is_summed]


def pick_charts(deployment: Deployment) -> list[Chart]:
    """Returns the `max`, `min` and `last` charts, on which one event sets an item's score."""
    return [chart for chart in deployment.charts.values() if chart.is_picked]


def formula_charts(deployment: Deployment) -> list[Chart]:
    return [chart for chart in deployment.charts.values() if chart.formula]


def pick_columns(deployment: Deployment) -> list[str]:
    """Names what the standings keep of the event that sets a score."""
    return ["_value", "ts", "event_id", *[SHOWN] * any(c.event_fields for c in deployment.charts.values())]


def standings_columns(deployment: Deployment) -> dict[str, str]:
    """Returns the type of each column of the standings."""
    types = dict.fromkeys(key_columns(deployment), "string")
    types |= {t.column: "long" if isinstance(t, SpanSum) else "double" for t in deployment_terms(deployment)}
    if pick_charts(deployment):
        types |= dict.fromkeys(["window", *pick_columns(deployment)], "string") | {"_value": VALUE}
    if formula_charts(deployment):
        types |= {"window": "string", TERM_VALUES: f"array<{SCORE}>"}
    has_times = "window" in types or _timed_charts(deployment)
    return types | ({"ts": "timestamp"} if has_times else {})


def affects(deployment: Deployment, old: Mark | None, new: Mark) -> Column:
    """Holds for an event that enters or leaves some window between the marks. Delta can skip files by it."""
    if old is None:
        return covered_by(new)
    enters = (F.col("log_position") > old.position) | (F.col("ts") >= at(old.as_of))
    expired = dict.fromkeys(term.expired(old, new) for term in deployment_terms(deployment))
    return covered_by(new) & (enters | any_of(between(*times) for times in expired if times))


def combine(
    standings: DataFrame | None, events: DataFrame, deployment: Deployment, old: Mark | None, new: Mark
) -> DataFrame:
    """Returns the standings at `new`, given those at `old` and the events that `affects` selects."""
    parts = []
    if sum_charts(deployment):
        parts.append(running_sums(standings, sum_changes(events, deployment, old, new), deployment, old, new))
    arrived = events.where(~covered_by(old))
    key = [*key_columns(deployment), "window"]
    if charts := pick_charts(deployment):
        columns = pick_columns(deployment)
        winners = _by_step(standings, arrived, charts, columns, deployment, new).agg(winner(deployment))
        parts.append(winners.select(*key, *(f"_winner.{name}" for name in columns)))
    if charts := formula_charts(deployment):
        steps = _by_step(standings, arrived, charts, [TERM_VALUES, "ts"], deployment, new)
        parts.append(steps.agg(merged_terms(charts), F.max("ts").alias("ts")).select(*key, TERM_VALUES, "ts"))
    return reduce(lambda a, b: a.unionByName(b, allowMissingColumns=True), parts)


def failures(events: DataFrame, deployment: Deployment) -> DataFrame:
    """Returns a row, with the reason, for each event and chart where the chart's expressions fail."""
    reasons = {
        name: F.when(attempt(chart, events.sparkSession).isNull(), _failure_reason(chart))
        for name, chart in deployment.charts.items()
    }
    judged = events.select("ts", "log_position", "log_sequence", stacked(reasons, "chart", "reason"))
    return judged.where(F.col("reason").isNotNull())


def _failure_reason(chart: Chart) -> str:
    where = "" if chart.where.sql == "true" else f" or `{chart.where.sql}`"
    values = " or ".join(f"`{value.sql}`" for value in chart.values)
    return f"{values}{where} fails on it, as with a division by zero or an overflow"


def winner(deployment: Deployment) -> Column:
    """Aggregates the rows of a `max`, `min` or `last` chart to a struct of the one that sets the score.

    Of equal values under `max` or `min`, the earliest wins. Under `last` the latest event wins. Any tie that
    is left goes to the greater event id.
    """

    def measuring(measure: str) -> Column:
        return on_charts(chart.name for chart in pick_charts(deployment) if chart.measure == measure)

    value = F.col("_value")
    time = F.unix_micros("ts")
    best = F.when(measuring("max"), value).when(measuring("min"), -value).alias("_best")
    latest_or_first = F.when(measuring("last"), time).otherwise(-time).alias("_time")
    others = (name for name in pick_columns(deployment) if name != "event_id")
    return F.max(F.struct(best, latest_or_first, "event_id", *others)).alias("_winner")


def sum_changes(events: DataFrame, deployment: Deployment, old: Mark | None, new: Mark) -> DataFrame:
    """Returns a row for each event and summed chart, with its change to each term between the marks."""
    users = charts_by_term(deployment)
    terms = deployment_terms(deployment)
    weights = {term: f"_weight{term.column}" for term in (term.weighed_as for term in terms)}
    changes = (
        F.when(on_charts(users[term]), F.col(weights[term.weighed_as]) * term.factor).alias(term.column)
        for term in terms
    )
    # This coalesce merges nothing. It parts the generated code that follows from the scan's literal filters.
    rows = contributions(events.coalesce(2**30), sum_charts(deployment), deployment)
    rows = rows.withColumn("_rough", F.col("_value").cast("double")).withColumns(
        split(F.col("_value"), F.col("_rough"))
        | {name: t.weight(old, new, board_zone(deployment)) for t, name in weights.items()}
    )
    timed = [chart.name for chart in _timed_charts(deployment)]
    time = [F.when(on_charts(timed) & (F.col("_value") != 0), F.col("ts")).alias("ts")] if timed else []
    return rows.select(*key_columns(deployment), *changes, *time)


def sum_parts(
    standings: DataFrame | None, events: DataFrame, deployment: Deployment, old: Mark | None, new: Mark
) -> DataFrame:
    """Returns rows that add up, by key, to the standings of the summed charts at `new`."""
    rows = sum_changes(events, deployment, old, new)
    if standings is None or old is None:
        return rows
    carried = [
        term.carried(F.col(term.column), old, new, board_zone(deployment)).alias(term.column)
        for term in deployment_terms(deployment)
    ]
    kept = standings.where(on_charts(chart.name for chart in sum_charts(deployment)))
    return rows.unionByName(kept.select(*key_columns(deployment), *carried, *["ts"] * ("ts" in rows.columns)))


def negated(changes: DataFrame, deployment: Deployment) -> DataFrame:
    return changes.withColumns({term.column: -F.col(term.column) for term in deployment_terms(deployment)})


def _timed_charts(deployment: Deployment) -> list[Chart]:
    return [chart for chart in deployment.charts.values() if chart.has_timed_sums]


def _by_step(
    standings: DataFrame | None,
    events: DataFrame,
    charts: list[Chart],
    columns: Sequence[str],
    deployment: Deployment,
    new: Mark,
) -> GroupedData:
    """Groups the old rows and the new contributions that are in a window, by key, window and step."""
    key = key_columns(deployment)
    names = switch((on_charts([c.name]), F.lit([window.name for window in c.windows])) for c in charts)
    rows = contributions(events, charts, deployment).withColumn("window", F.explode(names))
    rows = rows.select(*key, "window", *columns)
    if standings is not None:
        rows = rows.unionByName(standings.where(on_charts(c.name for c in charts)).select(rows.columns))
    windows = {window.name: window for chart in charts for window in chart.windows}
    is_current = any_of(
        (F.col("window") == name) & in_span(window.kind, new.as_of, board_zone(deployment))
        for name, window in windows.items()
    )
    step = switch(
        (F.col("window") == name, period_start(window.kind.step))
        for name, window in windows.items()
        if isinstance(window.kind, Rolling)
    )
    return rows.where(is_current).groupBy(*key, "window", step.cast("long"))
