"""Groups the deliveries of one item by whether they count on one board, and by why they do not."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from hitparade.config.chart import ALWAYS, Chart, Segment
from hitparade.config.model import Deployment, Field
from hitparade.core.clock import Instant
from hitparade.ranking.contributions import contributions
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
    window = chart.windows[0].local_to(dict(zip(chart.by, segment.values, strict=True)))
    used = _used_fields(chart, deployment)
    alike = Window.partitionBy("_verdict")
    judged = marked.select(
        verdict(board_grounds(marked, chart, window, mark))["reason"].alias("_verdict"),
        F.when(F.lit(not chart.formula), attempt(chart, events.sparkSession)["value"]).alias("_value"),
        F.unix_micros("ts").alias("_time"),
        "event_id",
        "log_source",
        "log_offset",
        *DELIVERY,
        *(_plain(deployment.fields[name]) for name in used),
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


def _plain(field: Field) -> Column:
    """Gives a time as text, since Python would be handed it in this machine's zone."""
    is_time = field.type == "timestamp"
    return (
        F.date_format(field.name, "yyyy-MM-dd'T'HH:mm:ssXXX").alias(field.name)
        if is_time
        else F.col(field.name)
    )


def _used_fields(chart: Chart, deployment: Deployment) -> list[str]:
    return [
        name for name in deployment.fields if chart.uses(name) and name not in ("ts", "event_id", "item_id")
    ]


def _in_segment(events: DataFrame, segment: Segment, deployment: Deployment) -> DataFrame:
    """Returns the deliveries whose dimensions put them in the segment, whatever their value."""
    chart = deployment.charts[segment.chart].without_verdicts.counting_where(ALWAYS)
    chart = replace(chart, item=None, distinct=None)
    deployment = replace(deployment, charts={chart.name: chart})
    # A contribution keeps the id but not the sequence, and copies share an id.
    keyed = contributions(events.withColumn("event_id", F.col("log_sequence")), [chart], deployment)
    here = among(rolled_up(keyed, [chart], deployment), [segment], deployment)
    deliveries = here.select("log_position", F.col("event_id").alias("log_sequence"))
    return deliveries.withColumn(IS_IN_SEGMENT, F.lit(True))
