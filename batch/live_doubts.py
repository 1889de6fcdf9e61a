"""Finds the events on which ticks and a batch run may rightly disagree, and how far they move a score."""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.config.windows import Decay
from hitparade.config.windows import Window as ChartWindow
from hitparade.core.clock import HOUR
from hitparade.lake.arrivals import forgotten_up_to, remembered_from
from hitparade.lake.reading import ReadableLake
from hitparade.lake.reconciliations import DUPLICATES, LIMITS, REVERSALS
from hitparade.ranking.columns import HASH, id_table
from hitparade.ranking.contributions import contributions, ranked_item
from hitparade.ranking.duplicates import DELIVERY, dated_near, without
from hitparade.ranking.limit_periods import longest
from hitparade.ranking.limits import claims, rules
from hitparade.ranking.pinning import Pins
from hitparade.ranking.reasons import arrived_after
from hitparade.ranking.standings import Standings, may_be_copy
from hitparade.ranking.terms import covered_by
from hitparade.ranking.zones import board_zone, in_span
from hitparade.schemas.marks import Mark

_MOST_HOURS = 48
"""Ticks keep the counts of limits for this many stretches of an hour or more."""


class Doubt(NamedTuple):
    cause: str
    chart: str
    dimensions: dict[str, str]
    item_id: str | None
    """None stands for all the items that were not asked about."""
    amounts: dict[str, float | None]
    """Holds, by window, the sum of the events' absolute values, or None if the window has none of them."""


def find_doubts(
    events: DataFrame,
    exact: Standings,
    found: DataFrame | None,
    boundary: Mark | None,
    items: Collection[str],
    lake: ReadableLake,
) -> list[Doubt]:
    """`exact` is at the tick's mark, and `found` has the duplicates that its `boundary` did not know."""
    deployment = lake.deployment
    events = events.where(F.col("log_position") <= exact.mark.position)
    found = exact.duplicates.limit(0) if found is None else found
    with Pins() as pins:
        copies = pins.add(_copies(events, found, boundary, exact.mark, lake))
        doubtful = copies.select(*DELIVERY, "ts", F.lit(DUPLICATES).alias("_cause"))
        if exact.limited is not None and deployment.has_limits:
            limited = _in_unsettled_groups(events, exact, copies, boundary, deployment)
            doubtful = doubtful.union(limited.select(*DELIVERY, "ts", F.lit(LIMITS)))
        if deployment.reverses:  # A tick leaves them to a recount, which may have been under way.
            is_new = F.col(deployment.reverses).isNotNull() & arrived_after(
                boundary.position if boundary else 0
            )
            doubtful = doubtful.union(events.where(is_new).select(*DELIVERY, "ts", F.lit(REVERSALS)))
        doubtful = pins.add(doubtful.distinct())
        counted = events.where(covered_by(exact.mark) & dated_near(doubtful, 0))
        return [
            doubt
            for (cause,) in doubtful.select("_cause").distinct().collect()
            for own in [counted.join(doubtful.where(F.col("_cause") == cause), DELIVERY, "left_semi")]
            for doubt in _weighed(cause, own, items, exact.mark, deployment)
        ]


def _copies(
    events: DataFrame, found: DataFrame, boundary: Mark | None, tick: Mark, lake: ReadableLake
) -> DataFrame:
    """Returns the deliveries of each event whose copies came too far apart for a tick, or out of order.

    Ticks take some seconds to replace the copy that has counted with a new one that beats it.
    """
    deployment = lake.deployment
    ids = events.where(dated_near(found, 0)).join(found, DELIVERY, "left_semi").select("event_id")
    is_near = (
        may_be_copy(found, boundary, remembered_from(lake, boundary), deployment) if boundary else F.lit(True)
    )
    same = Window.partitionBy("event_id")
    arrival = F.unix_micros("arrived_at")
    first_position = F.min("log_position").over(same)
    is_long_after = F.max(arrival).over(same) - F.min(arrival).over(same) > deployment.stream.dedupe
    is_forgotten = is_long_after & (first_position <= forgotten_up_to(lake, tick.position))
    is_alone = F.count("*").over(same) == 1  # An audit found it.
    winning = F.max_by if deployment.duplicates == "latest" else F.min_by
    is_displaced = winning("log_position", F.struct("ts", *DELIVERY)).over(same) > first_position
    copies = events.where(is_near).join(ids, "event_id", "left_semi")
    judged = copies.withColumn("_is_doubtful", is_forgotten | is_alone | is_displaced)
    return judged.where("_is_doubtful").select(*DELIVERY, "ts")


def _in_unsettled_groups(
    events: DataFrame, exact: Standings, copies: DataFrame, boundary: Mark | None, deployment: Deployment
) -> DataFrame:
    """Returns the deliveries of each group under a limit that did not arrive in the order of `ts`."""
    assert exact.limited is not None
    arrived = events.where(arrived_after(boundary.position if boundary else 0))
    is_near = dated_near(arrived, max(longest(rule.limit.every) for rule in rules(deployment)))
    near = without(events.where(is_near), without(exact.duplicates.where(is_near), copies))
    over = exact.limited.where(is_near).select(DELIVERY).union(copies.select(DELIVERY))
    crowded = claims(near.join(over, DELIVERY, "left_semi"), deployment, None).select(HASH)
    members = claims(near, deployment, None, keys=True).join(crowded, HASH, "left_semi")
    members = members.join(copies.select(*DELIVERY, F.lit(True).alias("_is_copy")), DELIVERY, "left")

    group = Window.partitionBy(HASH, "_key")
    by_time = F.row_number().over(group.orderBy("ts", "event_id", *DELIVERY))
    by_arrival = F.row_number().over(group.orderBy("log_position", "ts", "log_sequence"))
    is_odd = (by_time != by_arrival) | F.col("_is_copy").isNotNull()
    hours = arrived.select((F.unix_micros("ts") / HOUR).cast("long")).distinct()
    if hours.limit(_MOST_HOURS).count() == _MOST_HOURS:
        is_odd |= F.col("log_position") > F.min("log_position").over(group)
    odd = members.withColumn("_is_odd", is_odd).withColumn("_is_unsettled", F.bool_or("_is_odd").over(group))
    return odd.where("_is_unsettled")


def _weighed(
    cause: str, events: DataFrame, items: Collection[str], mark: Mark, deployment: Deployment
) -> Iterable[Doubt]:
    charts = [
        chart.without_verdicts for chart in deployment.charts.values() if chart.limits or cause != LIMITS
    ]
    asked = id_table(events.sparkSession, "item_id", items).withColumn("_asked", F.col("item_id"))
    rows = contributions(events, charts, deployment)
    rows = rows.withColumn("item_id", ranked_item(rows)).join(asked, "item_id", "left")
    windows = list(deployment.windows.values())
    amounts = F.array(*(F.sum(_amount(window, mark, board_zone(deployment))) for window in windows))
    for chart, item, *values, sums in (
        rows.groupBy("chart", "_asked", *deployment.dimensions).agg(amounts).collect()
    ):
        dimensions = dict(zip(deployment.dimensions, values, strict=True))
        yield Doubt(cause, chart, dimensions, item, dict(zip(deployment.windows, sums, strict=True)))


def _amount(window: ChartWindow, mark: Mark, zone: Column | None) -> Column:
    amount = F.abs(F.col("_value").cast("double"))
    if isinstance(window.kind, Decay):
        return amount * F.exp((F.unix_micros("ts") - mark.as_of) * (math.log(2) / window.kind.half_life))
    return F.when(in_span(window.kind, mark.as_of, zone), amount)
