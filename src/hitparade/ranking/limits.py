"""Finds the deliveries that are over a limit, and so do not count on its chart.

A limit lets a group have only so many events in each period. A group is the events of one period that agree
in the limit's `per` fields, and the first of them by `ts` count. A claim is one event's demand on one limit,
and a verdict says that a delivery is over one.

A verdict depends on other events, so it is found once and kept, as a duplicate is. A late event can push a
counted one over a limit, and a voided one can let the next back in. So a batch run judges again each period
in which an event has arrived or changed, stores the verdicts that differ, and corrects the sums by them. A
limit of `24h` therefore has each run read that day's events.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from hitparade.config.chart import ALWAYS, Chart, Limit
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar
from hitparade.core.clock import HOUR
from hitparade.ranking.columns import HASH, any_of, stacked
from hitparade.ranking.duplicates import DELIVERY, time_spans, within, without
from hitparade.ranking.expressions import attempt, value_on
from hitparade.ranking.limit_periods import Every, local_start, numbers_between, period_number, span_of
from hitparade.ranking.pinning import Pins, broadcast_if_few, pin

RULE = "_rule"
VERDICT = [*DELIVERY, "chart", "limit_number"]
LIMITED = ["ts", *VERDICT, "item_id"]

Reach: TypeAlias = Mapping[Every, Column]
"""Gives, for each kind of period, a condition that selects the events of the whole periods to judge."""


class Rule(NamedTuple):
    """This is one limit of one chart, with its number on that chart, counted from 1."""

    chart: Chart
    number: int
    limit: Limit


def rules(deployment: Deployment) -> list[Rule]:
    charts = deployment.charts.values()
    return [Rule(chart, n, limit) for chart in charts for n, limit in enumerate(chart.limits, start=1)]


def of_rule(deployment: Deployment, what: Callable[[Rule], int | str]) -> Column:
    """Returns `what` of each row's rule. The column `RULE` holds an index into `rules`."""
    return F.lit([what(rule) for rule in rules(deployment)])[F.col(RULE)]


def meets_condition(limit: Limit, chart: Chart, events: DataFrame) -> Column:
    """Holds where the limit's `where` is true. An event on which that fails is not subject to the limit."""
    return attempt(chart.counting_where(limit.where), events.sparkSession)["value"].isNotNull()


def is_exempt(limit: Limit, chart: Chart) -> Column:
    """Holds for an event that lacks one of the limit's fields, or that reverses another."""
    is_lacking = any_of(map(F.isnull, limit.per))
    return is_lacking | F.col(chart.reverses).isNotNull() if chart.reverses else is_lacking


def claims(
    events: DataFrame, deployment: Deployment, reach: Reach | None, *, keys: bool = False
) -> DataFrame:
    """Returns a row for each event and limit that it is subject to.

    The row has the hash of the event's group, and with `keys` also the values that the hash stands for.
    """
    charts = {chart.name: chart for chart in deployment.charts.values() if chart.limits}
    flags = {name: f"_is_on_{number}" for number, name in enumerate(charts)}
    flagged = events.withColumns(
        {flags[n]: value_on(chart, events).isNotNull() for n, chart in charts.items()}
    )
    groups = {}
    for index, (chart, _, limit) in enumerate(rules(deployment)):
        applies = F.col(flags[chart.name]) & ~is_exempt(limit, chart)
        if reach is not None:
            applies &= reach[limit.every]
        if limit.where != ALWAYS:
            applies &= meets_condition(limit, chart, events)
        parts = [F.lit(index), period_number(limit.every), *local_start(limit.every), *map(F.col, limit.per)]
        key = [F.array(*(part.cast("string") for part in parts)).alias("_key")] if keys else []
        groups[str(index)] = F.when(applies, F.struct(F.xxhash64(*parts).alias(HASH), *key))
    kept = ["ts", *DELIVERY, *(("event_id", "item_id") if keys else ())]
    rows = flagged.select(*kept, stacked(groups, RULE, "_group")).where(F.col("_group").isNotNull())
    return rows.select(*kept, F.col(RULE).cast("integer").alias(RULE), "_group.*")


def rejudge_limits(
    known: DataFrame | None,
    log: DataFrame,
    duplicates: DataFrame,
    touched: DataFrame | None,
    deployment: Deployment,
) -> DataFrame:
    """Returns the verdicts that differ from the `known` ones, pinned.

    It judges the periods in which the `touched` events lie, or else the whole log. In the result, `is_over`
    is false for a delivery that is let back in.
    """
    is_near, reach = _periods_of(touched, deployment)
    with Pins() as pins:
        over = _over_limits(without(log.where(is_near), duplicates.where(is_near)), deployment, reach, pins)
        if known is None:
            return pin(differences(over, None))
        if deployment.timezones and any(isinstance(every, Calendar) for every in reach):
            zones = log.where(is_near).select(*DELIVERY, deployment.timezones.field)
            known = known.where(is_near).join(zones, DELIVERY, "left")
        was_judged = any_of(
            (F.col("chart") == chart.name) & (F.col("limit_number") == number) & reach[limit.every]
            for chart, number, limit in rules(deployment)
        )
        return pin(differences(over, known.where(was_judged).select(LIMITED)))


def differences(over: DataFrame, known: DataFrame | None) -> DataFrame:
    """Returns the verdicts that turn the `known` deliveries into those that are `over`."""
    verdicts = over.withColumn("is_over", F.lit(True))
    return verdicts if known is None else net(verdicts.unionByName(known.withColumn("is_over", F.lit(False))))


def net(verdicts: DataFrame) -> DataFrame:
    """Leaves out the verdicts that undo each other."""
    votes = verdicts.groupBy(LIMITED).agg(F.sum(F.when(F.col("is_over"), 1).otherwise(-1)).alias("_votes"))
    return votes.where(F.col("_votes") != 0).select(*LIMITED, (F.col("_votes") > 0).alias("is_over"))


def after_verdicts(known: DataFrame | None, verdicts: DataFrame | None) -> DataFrame | None:
    """Returns the deliveries that are over a limit once the result of `rejudge` is applied to `known`."""
    if verdicts is None:
        return known
    over = verdicts.where("is_over").select(LIMITED)
    if known is None:
        return over
    let_back = broadcast_if_few(verdicts.where(~F.col("is_over")).select(VERDICT))
    return known.join(let_back, VERDICT, "left_anti").unionByName(over)


def with_verdicts(
    events: DataFrame, limited: DataFrame | None, deployment: Deployment, near: Column
) -> DataFrame:
    """Adds the columns behind `is_limited`. `near` holds for all of the events, and lets Delta skip files."""
    if limited is None or not deployment.has_verdicts:
        return events
    charts = [chart for chart in deployment.charts.values() if chart.has_verdicts]
    flags = (F.bool_or(F.col("chart") == chart.name).alias(_flag(chart)) for chart in charts)
    return events.join(broadcast_if_few(limited.where(near).groupBy(DELIVERY).agg(*flags)), DELIVERY, "left")


def is_limited(chart: Chart) -> Column:
    return F.coalesce(_flag(chart), F.lit(False)) if chart.has_verdicts else F.lit(False)


def _flag(chart: Chart) -> str:
    """Names the chart's column in hex, since two charts may differ only in case, and two columns may not."""
    return f"_is_over_{chart.name.encode().hex()}"


def _periods_of(touched: DataFrame | None, deployment: Deployment) -> tuple[Column, Reach]:
    """Returns the reach, after a wider condition on `ts` alone, by which Delta skips files."""
    kinds = {rule.limit.every for rule in rules(deployment)}
    if touched is None:
        return F.lit(True), dict.fromkeys(kinds, F.lit(True))
    spans = time_spans(touched, min(HOUR if isinstance(every, Calendar) else every for every in kinds))
    near = {}
    reach = {}
    for every in kinds:
        periods = {numbers_between(every, first, last) for first, last in spans}
        near[every] = reach[every] = within(span_of(every, numbers) for numbers in periods)
        if isinstance(every, Calendar):  # No two times hold whole periods in every zone.
            reach[every] &= period_number(every).isin(sorted(set[int]().union(*periods)))
    return any_of(near.values()), reach


def _over_limits(events: DataFrame, deployment: Deployment, reach: Reach, pins: Pins) -> DataFrame:
    """Returns the claims that are over. Hashes find the crowded groups, and within those the keys decide."""
    allowed = of_rule(deployment, lambda rule: rule.limit.events)
    sizes = claims(events, deployment, reach).select(HASH, RULE).repartition(HASH).groupBy(HASH, RULE).count()
    crowded = broadcast_if_few(pins.add(sizes.where(F.col("count") > allowed).select(HASH)))
    place = F.row_number().over(Window.partitionBy(HASH, "_key").orderBy("ts", "event_id", *DELIVERY))
    suspects = claims(events, deployment, reach, keys=True).join(crowded, HASH, "left_semi")
    over = suspects.withColumn("_place", place).where(F.col("_place") > allowed)
    return over.withColumns(rule_columns(deployment)).select(LIMITED)


def rule_columns(deployment: Deployment) -> dict[str, Column]:
    return {
        "chart": of_rule(deployment, lambda rule: rule.chart.name),
        "limit_number": of_rule(deployment, lambda rule: rule.number),
    }
