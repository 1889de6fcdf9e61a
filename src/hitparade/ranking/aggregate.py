"""Adds events to standings, and moves standings forward in time.

Standings are kept by chart, item and the finest dimensions. A `sum` or `mean` chart has one row with a column
for each term. A `max`, `min` or `last` chart keeps its winning event for each window, and for each step of a
rolling window, since a maximum cannot be subtracted.
"""

from functools import reduce

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import ALL, Chart, Deployment
from hitparade.config.windows import Rolling
from hitparade.ranking.columns import (
    any_of,
    at,
    between,
    on_charts,
    period_start,
    plain_digits,
    stacked,
    switch,
)
from hitparade.ranking.expressions import attempt, value_on
from hitparade.ranking.limbs import split
from hitparade.ranking.limits import is_limited
from hitparade.ranking.terms import charts_by_term, covered_by, deployment_terms
from hitparade.schemas.marks import Mark

PICK_COLUMNS = ("window", "_value", "ts", "event_id")


def sum_charts(deployment: Deployment) -> list[Chart]:
    return [chart for chart in deployment.charts.values() if chart.is_summed]


def pick_charts(deployment: Deployment) -> list[Chart]:
    """Returns the `max`, `min` and `last` charts, on which one event sets an item's score."""
    return [chart for chart in deployment.charts.values() if not chart.is_summed]


def key_columns(deployment: Deployment) -> list[str]:
    return ["chart", *deployment.dimensions, "item_id"]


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
        parts.append(_add_up(sum_parts(standings, events, deployment, old, new), deployment))
    if pick_charts(deployment):
        parts.append(_combine_picks(standings, events.where(~covered_by(old)), deployment, new))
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
    return f"`{chart.value.sql}`{where} fails on it, as with a division by zero or an overflow"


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
    return F.max(F.struct(best, latest_or_first, "event_id", "_value", "ts")).alias("_winner")


def contributions(events: DataFrame, charts: list[Chart], deployment: Deployment) -> DataFrame:
    """Returns a row for each event and chart that it counts on, with the key and the `_value`."""
    values = {chart.name: F.when(~is_limited(chart), value_on(chart, events)) for chart in charts}
    kept = ["item_id", "ts", "event_id", "log_position"]
    rows = events.select(*kept, *deployment.dimensions, stacked(values, "chart", "_value"))
    keyed = rows.withColumns({name: _dimension(name, charts, deployment) for name in deployment.dimensions})
    has_no_board = any_of(
        on_charts(c.name for c in charts if name in c.by and name not in c.rollup) & (F.col(name) == ALL)
        for name in deployment.dimensions
    )
    return keyed.where(F.col("_value").isNotNull() & ~has_no_board)


def dimension_text(name: str, deployment: Deployment) -> Column:
    """Spells an event's value of a dimension as boards name it. A missing value becomes `all`."""
    is_decimal = deployment.fields[name].type == "decimal"
    return F.coalesce(plain_digits(F.col(name)) if is_decimal else F.col(name).cast("string"), F.lit(ALL))


def _dimension(name: str, charts: list[Chart], deployment: Deployment) -> Column:
    return F.when(on_charts(c.name for c in charts if name in c.by), dimension_text(name, deployment))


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
        split(F.col("_value"), F.col("_rough")) | {name: t.weight(old, new) for t, name in weights.items()}
    )
    return rows.select(*key_columns(deployment), *changes)


def sum_parts(
    standings: DataFrame | None, events: DataFrame, deployment: Deployment, old: Mark | None, new: Mark
) -> DataFrame:
    """Returns rows that add up, by key, to the standings of the summed charts at `new`."""
    rows = sum_changes(events, deployment, old, new)
    if standings is None or old is None:
        return rows
    carried = [
        term.carried(F.col(term.column), old, new).alias(term.column) for term in deployment_terms(deployment)
    ]
    kept = standings.where(on_charts(chart.name for chart in sum_charts(deployment)))
    return rows.unionByName(kept.select(*key_columns(deployment), *carried))


def negated(changes: DataFrame, deployment: Deployment) -> DataFrame:
    return changes.withColumns({term.column: -F.col(term.column) for term in deployment_terms(deployment)})


def _add_up(parts: DataFrame, deployment: Deployment) -> DataFrame:
    terms = deployment_terms(deployment)
    totals = parts.groupBy(*key_columns(deployment)).agg(*(F.sum(t.column).alias(t.column) for t in terms))
    return totals.where(any_of(term.matters(F.col(term.column)) for term in terms))


def _combine_picks(
    standings: DataFrame | None, events: DataFrame, deployment: Deployment, new: Mark
) -> DataFrame:
    key = key_columns(deployment)
    charts = pick_charts(deployment)
    names = switch((on_charts([c.name]), F.lit([window.name for window in c.windows])) for c in charts)
    rows = contributions(events, charts, deployment).withColumn("window", F.explode(names))
    rows = rows.select(*key, *PICK_COLUMNS)
    if standings is not None:
        rows = rows.unionByName(standings.where(on_charts(c.name for c in charts)).select(rows.columns))
    windows = {window.name: window for chart in charts for window in chart.windows}
    is_current = any_of(
        (F.col("window") == name) & between(window.start(new.as_of), new.as_of)
        for name, window in windows.items()
    )
    step = switch(
        (F.col("window") == name, period_start(window.kind.step))
        for name, window in windows.items()
        if isinstance(window.kind, Rolling)
    )
    winners = rows.where(is_current).groupBy(*key, "window", step.cast("long")).agg(winner(deployment))
    return winners.select(*key, "window", "_winner._value", "_winner.ts", "_winner.event_id")
