"""Turns events into contributions: a row for each chart and key that an event counts on, with its value.

A key is a chart, its dimensions and the event's item. Every correction goes by that item, so it stays in the
key even where a chart ranks something else, which then has a column of its own. So has the value that a
`distinct` chart counts. A set gives a row for each of its values.
"""

from collections.abc import Callable, Mapping

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import ALL, Deployment, Field
from hitparade.core.clock import SECOND
from hitparade.ranking.columns import any_of, on_charts, plain_digits, stacked, switch
from hitparade.ranking.expressions import VALUE, term_values, value_on
from hitparade.ranking.limits import is_limited
from hitparade.schemas.tables import MEMBER, RANKED, SHOWN, TERM_VALUES

_TYPES = {
    RANKED: "array<string>",
    MEMBER: "array<string>",
    TERM_VALUES: f"array<{VALUE}>",
    SHOWN: "string",
}


def key_columns(deployment: Deployment) -> list[str]:
    charts = deployment.charts.values()
    more = [RANKED] * any(chart.item for chart in charts) + [MEMBER] * any(c.distinct for c in charts)
    return ["chart", *deployment.dimensions, "item_id", *more]


def contributions(events: DataFrame, charts: list[Chart], deployment: Deployment) -> DataFrame:
    """Returns the key and the `_value` of each contribution, and any `extras` that the deployment has."""
    values = {chart.name: F.when(~is_limited(chart), value_on(chart, events)) for chart in charts}
    every = {name for chart in deployment.charts.values() for name in extras(chart, events, deployment)}
    own = {chart.name: extras(chart, events, deployment, as_sets=True) for chart in charts}
    columns = {(chart, name): column for chart in own for name, column in own[chart].items()}
    aliases = {key: f"_extra_{number}" for number, key in enumerate(columns)}
    kept = ["item_id", "ts", "event_id", "log_position", *deployment.dimensions]
    rows = events.select(
        *kept,
        *(columns[key].alias(alias) for key, alias in aliases.items()),
        stacked(values, "chart", "_value"),
    ).where(F.col("_value").isNotNull())
    for name in sorted(every):
        extra = _by_chart({chart: F.col(aliases[chart, name]) for chart in own if name in own[chart]})
        extra = extra.cast(_TYPES[name])
        rows = rows.withColumn(name, F.explode_outer(extra) if name in (RANKED, MEMBER) else extra)
    rows = rows.drop(*aliases.values())
    for name in deployment.dimensions:
        rows = rows.withColumn(name, _dimension(name, charts, deployment))
    has_no_board = any_of(
        on_charts(c.name for c in charts if name in c.by and name not in c.rollup) & (F.col(name) == ALL)
        for name in deployment.dimensions
    )
    return rows.where(~has_no_board)


def extras(
    chart: Chart, events: DataFrame, deployment: Deployment, *, as_sets: bool = False
) -> dict[str, Column]:
    """Returns, by the name of its column, all that the chart needs of an event beside its key and value."""
    texts: Callable[[Field], Column] = _as_set if as_sets else _as_text
    fields = {RANKED: chart.item, MEMBER: chart.distinct}
    columns = {column: texts(deployment.fields[name]) for column, name in fields.items() if name}
    if chart.formula:
        columns[TERM_VALUES] = term_values(chart, events.sparkSession)
    if chart.event_fields:
        columns[SHOWN] = F.to_json(
            F.struct(*(_shown(deployment.fields[name]) for name in chart.event_fields))
        )
    return columns


def ranked_item(rows: DataFrame) -> Column:
    """Returns what boards list for each contribution, or for each row of the standings."""
    return F.coalesce(RANKED, "item_id") if RANKED in rows.columns else F.col("item_id")


def dimension_text(name: str, deployment: Deployment) -> Column:
    """Spells an event's value of a dimension as boards name it, or each in a set. None becomes `all`."""
    field = deployment.fields[name]
    return F.coalesce(_as_text(field), F.lit([ALL] if field.is_set else ALL))


def _as_text(field: Field) -> Column:
    value = F.col(field.name)
    if field.type == "timestamp":  # As local text, two instants may be alike.
        return F.unix_micros(value).cast("string")
    return value if field.is_set else plain_digits(value) if field.type == "decimal" else value.cast("string")


def _as_set(field: Field) -> Column:
    return _as_text(field) if field.is_set else F.array(_as_text(field))


def _shown(field: Field) -> Column:
    """A time is in epoch seconds, as in all replies."""
    if field.type != "timestamp":
        return F.col(field.name)
    return (F.unix_micros(field.name).cast("decimal(20,0)") / SECOND).cast("decimal(20,6)").alias(field.name)


def _by_chart(columns: Mapping[str, Column]) -> Column:
    return switch((on_charts([name]), column) for name, column in columns.items())


def _dimension(name: str, charts: list[Chart], deployment: Deployment) -> Column:
    text = dimension_text(name, deployment)
    has_it = on_charts(chart.name for chart in charts if name in chart.by)
    is_set = deployment.fields[name].is_set
    if not (is_set or any(name in chart.spread for chart in charts)):
        return F.when(has_it, text)
    values = text if is_set else F.array(text)
    has_all = on_charts(chart.name for chart in charts if name in chart.spread and name in chart.rollup)
    return F.explode_outer(F.when(has_all, F.array_union(values, F.lit([ALL]))).when(has_it, values))
