"""What one board makes of each delivery of one item."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from hitparade.config.model import ALWAYS, ONE, Chart, Deployment, Segment
from hitparade.core.clock import Instant
from hitparade.ranking.aggregate import contributions
from hitparade.ranking.columns import at
from hitparade.ranking.duplicates import DELIVERY
from hitparade.ranking.expressions import IS_VOID, attempt
from hitparade.ranking.limits import is_limited, with_verdicts
from hitparade.ranking.segments import among, rolled_up
from hitparade.ranking.standings import Excluded
from hitparade.schemas.events import HELD
from hitparade.schemas.marks import Mark

COUNTED = "counted"
VERDICTS = (
    *(COUNTED, "arrived_later", "duplicate", "voided", "held", "failed_expression", "where", "null_value"),
    *("other_place", "before_window", "after_window", "limit"),
)
"""A delivery that is left out for several reasons gets the first, so `limit` has only this board's."""


@dataclass(frozen=True)
class Delivery:
    ts: Instant
    event_id: str
    value: Decimal | None
    fields: Mapping[str, Any]
    """Those that the chart uses."""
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
    spark = events.sparkSession
    start = chart.windows[0].start(mark.as_of)
    outcome = attempt(chart, spark)
    repeated = excluded.duplicates.select(*DELIVERY).distinct().withColumn("_is_duplicate", F.lit(True))
    marked = events.join(repeated, DELIVERY, "left").join(
        _in_segment(events, segment, deployment), DELIVERY, "left"
    )
    marked = with_verdicts(marked, excluded.limited, deployment, F.lit(True))
    reasons = {
        "arrived_later": F.col("log_position") > mark.position,
        "duplicate": F.col("_is_duplicate"),
        "voided": F.col(IS_VOID) if IS_VOID in events.columns else F.lit(False),
        "held": F.col(HELD) if HELD in events.columns else F.lit(False),
        "failed_expression": outcome.isNull(),
        "where": attempt(replace(chart, value=ONE), spark)["value"].isNull(),
        "null_value": outcome["value"].isNull(),
        "other_place": F.col("_is_here").isNull(),
        "before_window": F.lit(False) if start is None else F.col("ts") < at(start),
        "after_window": F.col("ts") >= at(mark.as_of),
        "limit": is_limited(chart),
    }
    used = _used_fields(chart, deployment)
    alike = Window.partitionBy("_verdict")
    judged = marked.select(
        F.coalesce(*(F.when(holds, name) for name, holds in reasons.items()), F.lit(COUNTED)).alias(
            "_verdict"
        ),
        outcome["value"].alias("_value"),
        F.unix_micros("ts").alias("_time"),
        *("event_id", "log_source", "log_offset", *DELIVERY, *used),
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
    return [groups[verdict] for verdict in VERDICTS if verdict in groups]


def _used_fields(chart: Chart, deployment: Deployment) -> list[str]:
    return [
        name for name in deployment.fields if chart.uses(name) and name not in ("ts", "event_id", "item_id")
    ]


def _in_segment(events: DataFrame, segment: Segment, deployment: Deployment) -> DataFrame:
    """The deliveries whose dimensions put them in the segment, whatever their value."""
    chart = replace(deployment.charts[segment.chart], where=ALWAYS, value=ONE, limits=())
    # A contribution keeps the id but not the sequence, and copies share an id.
    keyed = contributions(events.withColumn("event_id", F.col("log_sequence")), [chart], deployment)
    here = among(rolled_up(keyed, [chart], deployment), [segment], deployment)
    return here.select("log_position", F.col("event_id").alias("log_sequence"), F.lit(True).alias("_is_here"))
