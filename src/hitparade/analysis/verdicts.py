"""Groups the deliveries of one item by whether they count on one board, and by why they do not."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from hitparade.config.model import ALWAYS, ONE, Chart, Deployment, Segment
from hitparade.core.clock import Instant
from hitparade.ranking.aggregate import contributions
from hitparade.ranking.duplicates import DELIVERY
from hitparade.ranking.expressions import attempt
from hitparade.ranking.limits import with_verdicts
from hitparade.ranking.reasons import COUNTED, IS_DUPLICATE, IS_IN_SEGMENT, Reason, board_grounds, verdict
from hitparade.ranking.segments import among, rolled_up
from hitparade.ranking.standings import Excluded
from hitparade.schemas.marks import Mark


@dataclass(frozen=True)
class Delivery:
    ts: Instant
    event_id: str
    value: Decimal | None
    fields: Mapping[str, Any]
    """Holds the values of the fields that the chart uses."""
    source: str
    offset: int


@dataclass(frozen=True)
class Group:
    verdict: str
    count: int
    latest: list[Delivery]


def judge(
    events: DataFrame, excluded: Excluded, segment: Segment, mark: Mark, deployment: Deployment, most: int
) -> list[Group]:
    """`deployment` has one chart with one window. Each group keeps its `most` recent deliveries."""
    chart = deployment.charts[segment.chart]
    repeated = excluded.duplicates.select(*DELIVERY).distinct().withColumn(IS_DUPLICATE, F.lit(True))
    marked = events.join(repeated, DELIVERY, "left")
    marked = marked.join(_in_segment(events, segment, deployment), DELIVERY, "left")
    marked = with_verdicts(marked, excluded.limited, deployment, F.lit(True))
    used = _used_fields(chart, deployment)
    alike = Window.partitionBy("_verdict")
    judged = marked.select(
        verdict(board_grounds(marked, chart, chart.windows[0], mark))["reason"].alias("_verdict"),
        attempt(chart, events.sparkSession)["value"].alias("_value"),
        F.unix_micros("ts").alias("_time"),
        "event_id",
        "log_source",
        "log_offset",
        *DELIVERY,
        *used,
    ).withColumns(
        {
            "_age": F.row_number().over(alike.orderBy(*map(F.desc, ["_time", "event_id", *DELIVERY]))),
            "_count": F.count("*").over(alike),
        }
    )
    groups: dict[str, Group] = {}
    for row in sorted(judged.where(F.col("_age") <= most).collect(), key=lambda row: row["_age"]):
        group = groups.setdefault(row["_verdict"], Group(row["_verdict"], row["_count"], []))
        fields = {name: row[name] for name in used}
        origin = (row["log_source"], row["log_offset"])
        group.latest.append(Delivery(row["_time"], row["event_id"], row["_value"], fields, *origin))
    return [groups[name] for name in (COUNTED, *Reason) if name in groups]


def _used_fields(chart: Chart, deployment: Deployment) -> list[str]:
    return [
        name for name in deployment.fields if chart.uses(name) and name not in ("ts", "event_id", "item_id")
    ]


def _in_segment(events: DataFrame, segment: Segment, deployment: Deployment) -> DataFrame:
    """Returns the deliveries whose dimensions put them in the segment, whatever their value."""
    chart = replace(deployment.charts[segment.chart], where=ALWAYS, value=ONE, limits=())
    # A contribution keeps the id but not the sequence, and copies share an id.
    keyed = contributions(events.withColumn("event_id", F.col("log_sequence")), [chart], deployment)
    here = among(rolled_up(keyed, [chart], deployment), [segment], deployment)
    deliveries = here.select("log_position", F.col("event_id").alias("log_sequence"))
    return deliveries.withColumn(IS_IN_SEGMENT, F.lit(True))
