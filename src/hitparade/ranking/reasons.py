"""Defines the reasons for which a delivery does not count, their precedence and their conditions.

A delivery is one row of the event log, so an event that was sent twice has two.
"""

from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import ALL, DELETED
from hitparade.config.windows import Window
from hitparade.ranking.columns import at, switch
from hitparade.ranking.expressions import IS_VOID, attempt
from hitparade.ranking.limits import is_limited
from hitparade.schemas.events import HELD
from hitparade.schemas.marks import Mark

COUNTED = "counted"
"""This is the verdict on a delivery for which no reason holds."""

IS_DUPLICATE = "_is_duplicate"
IS_IN_SEGMENT = "_is_in_segment"


class Reason(StrEnum):
    """Lists the reasons in order of precedence: a delivery gets the first that holds for it.

    `UNMATCHED` and `LIMIT` come last, to name only the deliveries that would otherwise count on the board.
    """

    ARRIVED_LATER = "arrived_later"
    DUPLICATE = "duplicate"
    DELETED = "deleted"
    VOIDED = "voided"
    HELD = "held"
    FAILED_EXPRESSION = "failed_expression"
    WHERE = "where"
    NULL_VALUE = "null_value"
    MISSING_DIMENSION = "missing_dimension"
    OTHER_SEGMENT = "other_place"
    BEFORE_WINDOW = "before_window"
    AFTER_WINDOW = "after_window"
    UNMATCHED = "reverses_nothing"
    LIMIT = "limit"


class Ground(NamedTuple):
    """Holds one condition under which a reason applies."""

    reason: Reason
    holds: Column
    detail: str = ""
    """This is the expression or the dimension that is at fault, if there is one."""


def verdict(grounds: Iterable[Ground]) -> Column:
    """Returns a struct with the `reason` and `detail` of the first ground that holds, or with `COUNTED`."""

    def named(reason: str, detail: str) -> Column:
        return F.struct(F.lit(reason).alias("reason"), F.lit(detail).alias("detail"))

    ordered = sorted(grounds, key=lambda ground: list(Reason).index(ground.reason))
    cases = ((ground.holds, named(ground.reason.value, ground.detail)) for ground in ordered)
    return switch(cases).otherwise(named(COUNTED, ""))


def chart_grounds(chart: Chart, events: DataFrame) -> list[Ground]:
    """Returns the grounds that keep an event off every board of the chart, and need only its own fields."""
    missing = [name for name in chart.by if name not in chart.rollup]
    return [
        *_expression_grounds(chart, events),
        *(Ground(Reason.MISSING_DIMENSION, lacks(name), name) for name in missing),
    ]


def board_grounds(events: DataFrame, chart: Chart, window: Window, mark: Mark) -> list[Ground]:
    """Returns the grounds that keep a delivery off one board. A missing dimension is another segment here.

    The events have the columns of `with_verdicts`, and `IS_DUPLICATE` and `IS_IN_SEGMENT` as true or null.
    """
    start = window.start(mark.as_of)
    flags = {Reason.DUPLICATE: IS_DUPLICATE, Reason.VOIDED: IS_VOID, Reason.HELD: HELD}
    is_reversal = F.col(chart.reverses).isNotNull() if chart.reverses else F.lit(False)
    return [
        Ground(Reason.ARRIVED_LATER, arrived_after(mark.position)),
        *(Ground(reason, F.col(flag)) for reason, flag in flags.items() if flag in events.columns),
        *_expression_grounds(chart, events),
        Ground(Reason.OTHER_SEGMENT, F.isnull(IS_IN_SEGMENT)),
        Ground(Reason.BEFORE_WINDOW, F.lit(False) if start is None else F.col("ts") < at(start)),
        Ground(Reason.AFTER_WINDOW, F.col("ts") >= at(mark.as_of)),
        Ground(Reason.UNMATCHED, is_limited(chart) & is_reversal),
        Ground(Reason.LIMIT, is_limited(chart)),
    ]


def arrived_after(position: int) -> Column:
    return F.col("log_position") > position


def lacks(dimension: str) -> Column:
    """Tells whether an event has no value for the dimension. The value `all` is taken for none."""
    return F.coalesce(F.col(dimension).cast("string"), F.lit(ALL)) == ALL


def _expression_grounds(chart: Chart, events: DataFrame) -> list[Ground]:
    condition = attempt(chart.counting_where(chart.where), events.sparkSession)
    outcome = attempt(chart, events.sparkSession)
    values = ", ".join(value.sql for value in chart.values)
    return [
        *([Ground(Reason.DELETED, F.col(DELETED).isNotNull())] if DELETED in events.columns else []),
        Ground(Reason.FAILED_EXPRESSION, condition.isNull(), chart.where.sql),
        Ground(Reason.FAILED_EXPRESSION, outcome.isNull(), values),
        Ground(Reason.WHERE, condition["value"].isNull(), chart.where.sql),
        Ground(Reason.NULL_VALUE, outcome["value"].isNull(), values),
        *(Ground(Reason.NULL_VALUE, F.isnull(name), name) for name in chart.needed_fields),
    ]
