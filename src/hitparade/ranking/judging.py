"""Finds the deliveries that other events keep off a chart: by a limit, or because they reverse nothing.

A reversal is an event that names another in the field `reverses`, as a refund names its sale. It counts on a
chart only if that one does. The two may be any time apart, so every run judges all reversals again. The
verdict on one is kept like that on a limit, under the number 0.
"""

from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.ranking.columns import stacked
from hitparade.ranking.duplicates import DELIVERY, without
from hitparade.ranking.expressions import value_on
from hitparade.ranking.limits import (
    LIMITED,
    after_verdicts,
    differences,
    is_limited,
    rejudge_limits,
    with_verdicts,
)
from hitparade.ranking.pinning import Pins, broadcast_if_few, pin
from hitparade.ranking.terms import covered_by
from hitparade.schemas.marks import Mark

_REVERSAL = 0


def rejudge(
    known: DataFrame | None,
    log: DataFrame,
    duplicates: DataFrame,
    touched: DataFrame | None,
    deployment: Deployment,
    sealed: Mark | None = None,
) -> DataFrame | None:
    """Returns the verdicts that differ from the `known` ones, pinned, or None if no chart has any.

    Limits are judged in the periods of the `touched` events, or else in the whole log. The events that are
    `sealed` keep their verdicts, since the start of their periods may be gone.
    """
    if not deployment.has_verdicts:
        return None
    if not (deployment.reverses or sealed):
        return rejudge_limits(known, log, duplicates, touched, deployment)
    with Pins() as pins:
        found = []
        if deployment.has_limits:
            found.append(pins.adopt(rejudge_limits(known, log, duplicates, touched, deployment)))
        if deployment.reverses:
            is_reversal = F.col("limit_number") == _REVERSAL
            limited = reduce(after_verdicts, found, None if known is None else known.where(~is_reversal))
            unmatched = _unmatched(without(log, duplicates), deployment.reverses, limited, deployment, pins)
            found.append(differences(unmatched, None if known is None else known.where(is_reversal)))
        return pin(reduce(DataFrame.unionByName, found).where(~covered_by(sealed)))


def _unmatched(
    events: DataFrame, field: str, limited: DataFrame | None, deployment: Deployment, pins: Pins
) -> DataFrame:
    """Returns a row for each reversal and chart on which the event that it names does not count."""
    charts = deployment.charts.values()
    own = {chart.name: value_on(chart, events).isNotNull() for chart in charts}
    reversals = events.where(F.col(field).isNotNull()).select(
        "ts", *DELIVERY, "item_id", F.col(field).alias("_id"), stacked(own, "chart", "_counts")
    )
    reversals = pins.add(reversals.where("_counts").withColumn("limit_number", F.lit(_REVERSAL)))
    if reversals.isEmpty():
        return reversals.select(LIMITED)
    ids = F.lower("event_id") if deployment.fields[field].type == "label" else F.col("event_id")
    named = events.withColumn("_id", ids).join(broadcast_if_few(reversals.select("_id")), "_id", "left_semi")
    if limited is not None:
        named = with_verdicts(named, limited, deployment, F.lit(True))
        own = {chart.name: own[chart.name] & ~is_limited(chart) for chart in charts}
    counting = named.select("_id", stacked(own, "chart", "_counts")).where("_counts")
    return reversals.join(counting, ["_id", "chart"], "left_anti").select(LIMITED)
