"""Checks and evaluates the SQL of a deployment. An expression that fails on one event stops no job."""

import re
from typing import Any

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import BooleanType, DataType, NumericType

from hitparade.config.catalog import attributes
from hitparade.config.chart import Chart, Expression
from hitparade.config.model import DELETED, Deployment
from hitparade.core.errors import InputError, unknown
from hitparade.ranking.columns import any_of
from hitparade.schemas.events import HELD, SQL_TYPES

IS_VOID = "_is_void"
"""The log has this column once any event is voided."""

VALUE = "decimal(28,6)"  # Spark adds ten digits for a sum.
_CLOCK_NODES = {
    "CurrentDate",
    "CurrentTime",
    "CurrentTimestamp",
    "LocalTimestamp",
    "Now",
    "CurrentUser",
    "CurrentDatabase",
    "CurrentCatalog",
}
_CLOCK_WORD = r"""['"](?:now|today|tomorrow|yesterday)['"]"""
_CLOCK_LITERAL = re.compile(
    rf"(?i)(?:timestamp|date)\w*[\s(]*{_CLOCK_WORD}|{_CLOCK_WORD}\s*(?:as|::)\s*(?:timestamp|date)"
)


def check_expressions(spark: SparkSession, deployment: Deployment) -> None:
    """Refuses an expression that does not compile, has the wrong type, or needs more than its one event."""
    fields = [
        F.lit(None).cast(SQL_TYPES[field.type]).alias(name) for name, field in deployment.fields.items()
    ]
    events = spark.range(0).select(*fields)
    for chart in deployment.charts.values():
        for condition in (chart.where, *(limit.where for limit in chart.limits)):
            _check(condition, events, BooleanType, "true or false")
        for value in chart.values:
            _check(value, events, NumericType, "a number")
        if chart.eligible:
            items = events.select(*attributes(deployment.fields), F.col("ts").alias("as_of"))
            _check(chart.eligible, items, BooleanType, "true or false")
    if deployment.review:
        _check(deployment.review, events, BooleanType, "true or false")


def _check(expression: Expression, events: DataFrame, wanted: type[DataType], described: str) -> None:
    def refusal(problem: str) -> InputError:
        return InputError(f"{expression.location}: {problem}")

    if "select" in expression.words:
        raise refusal("an expression sees one event at a time, and cannot hold a query")
    try:
        result = events.select(F.expr(expression.spark_sql))
    except PySparkException as error:
        raise refusal(_explain(error, events)) from None
    plan = result._jdf.queryExecution().analyzed()
    is_per_row = plan.nodeName() == "Project" and plan.child().equals(events._jdf.queryExecution().analyzed())
    if not is_per_row or len(result.columns) != 1:
        raise refusal("an expression sees one event at a time: no aggregate, window or generator function")
    nodes = set(re.findall(r'"class":"[\w.]+\.(\w+)"', plan.projectList().head().toJSON()))
    if not plan.deterministic() or nodes & _CLOCK_NODES or _CLOCK_LITERAL.search(expression.sql):
        raise refusal(f"`{expression.sql}` is not deterministic: a rerun would give other boards")
    if not isinstance(kind := result.schema[0].dataType, wanted):
        raise refusal(f"`{expression.sql}` gives {kind.simpleString()}, not {described}")


def _explain(error: PySparkException, events: DataFrame) -> str:
    if isinstance(error, AnalysisException) and (error.getCondition() or "").startswith("UNRESOLVED_COLUMN"):
        name = (error.getMessageParameters() or {})["objectName"].replace("`", "")
        return unknown("field", name, events.columns)
    first_line = str(error).strip().splitlines()[0]
    return "the expression does not compile: " + re.sub(r"^\[[\w.]+\] | ?SQLSTATE.*", "", first_line)


def value_on(chart: Chart, events: DataFrame) -> Column:
    """Returns what each event would add to the chart, limits aside, or null if it is not on the chart."""
    value = attempt(chart, events.sparkSession)["value"]
    for flag in (flag for flag in (IS_VOID, HELD) if flag in events.columns):
        value = F.when(~F.coalesce(flag, F.lit(False)), value)
    for name in chart.needed_fields:
        value = F.when(F.col(name).isNotNull(), value)
    return F.when(F.isnull(DELETED), value) if DELETED in events.columns else value


def term_values(chart: Chart, spark: SparkSession) -> Column:
    """Returns an array of what each event brings to the terms of the chart's formula."""
    return _guarded(F.array(*map(_amount, chart.values)), spark)


def holds(condition: Expression, spark: SparkSession) -> Column:
    """Is false wherever the condition is false, is null or fails."""
    return F.coalesce(_null_if_failing(F.expr(condition.spark_sql), spark), F.lit(False))


def needs_review(review: Expression, spark: SparkSession) -> Column:
    """Holds for the events to hold for review, which include any on which the condition fails."""
    return F.coalesce(
        _null_if_failing(F.coalesce(F.expr(review.spark_sql), F.lit(False)), spark), F.lit(True)
    )


def attempt(chart: Chart, spark: SparkSession) -> Column:
    """Returns a struct whose `value` is what the event adds to the chart, or null if an expression fails."""
    value = _amount(chart.value)
    if chart.formula:
        value = F.when(~any_of(_amount(each).isNull() for each in chart.values), value)
    return _guarded(F.struct(F.when(F.expr(chart.where.spark_sql), value).alias("value")), spark)


def _amount(expression: Expression) -> Column:
    number = F.expr(expression.spark_sql)
    # NaN and infinity cast to null without an error.
    return F.coalesce(number.cast(VALUE), F.when(number.isNotNull(), F.raise_error("not finite")))


def _guarded(result: Column, spark: SparkSession) -> Column:
    # The condition always holds. Without it, Spark lifts what two charts have in common out of both guards.
    return F.when(F.col("log_position") > 0, _null_if_failing(result, spark))


def _null_if_failing(column: Column, spark: SparkSession) -> Column:
    """Turns any error into null. Spark's `try_` functions cover few operators, and TryEval covers all."""
    sql: Any = spark._jvm.org.apache.spark.sql  # type: ignore[union-attr]
    guarded = sql.catalyst.expressions.TryEval(sql.classic.ExpressionUtils.expression(column._jc))
    return Column(sql.classic.ExpressionUtils.column(guarded))
