"""Counts the events of a sample that count on each chart, and says why the others do not."""

from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, Row
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.ranking.columns import stacked
from hitparade.ranking.reasons import COUNTED, Reason, chart_grounds, lacks, verdict

_LABELS: dict[str, str] = {
    Reason.DELETED: "deleted",
    Reason.FAILED_EXPRESSION: "failed expression",
    Reason.WHERE: "where false",
    Reason.NULL_VALUE: "null value",
    Reason.MISSING_DIMENSION: "missing dimension",
}
_EXAMPLE_LENGTH = 300


@dataclass(frozen=True)
class LeftOut:
    reason: str
    """This is the label that `check` prints, such as `where false`."""
    detail: str
    count: int
    example: str
    """Holds, as JSON, the first such event's values of the fields that the chart uses."""


@dataclass(frozen=True)
class ChartVerdict:
    chart: str
    counted: int
    left_out: list[LeftOut]
    only_under_all: dict[str, int]
    """Tells how many of the counted events have no value for each dimension."""


def judge(events: DataFrame, deployment: Deployment) -> list[ChartVerdict]:
    charts = deployment.charts
    verdicts = {name: _verdict(chart, events, deployment) for name, chart in charts.items()}
    rows = events.select(*deployment.dimensions, "log_sequence", stacked(verdicts, "chart", "_verdict"))
    example = F.min(F.struct("log_sequence", "_verdict.example"))["example"]
    groups = rows.groupBy("chart", "_verdict.reason", "_verdict.detail").agg(
        F.count("*").alias("count"),
        example.alias("example"),
        F.array(*(F.count_if(lacks(name)) for name in deployment.dimensions)).alias("lacking"),
    )
    found = groups.collect()
    return [_summary(chart, found, deployment) for chart in charts.values()]


def _verdict(chart: Chart, events: DataFrame, deployment: Deployment) -> Column:
    used = [F.col(name) for name in deployment.fields if name == "item_id" or chart.uses(name)]
    example = F.substring(F.to_json(F.struct(*used), {"ignoreNullFields": "false"}), 1, _EXAMPLE_LENGTH)
    return verdict(chart_grounds(chart, events)).withField("example", example)


def _summary(chart: Chart, groups: list[Row], deployment: Deployment) -> ChartVerdict:
    counted = 0
    left_out = []
    lacking = {}
    for row in (row for row in groups if row["chart"] == chart.name):
        if row["reason"] == COUNTED:
            counted = row["count"]
            lacking = dict(zip(deployment.dimensions, row["lacking"], strict=True))
        else:
            left_out.append(LeftOut(_LABELS[row["reason"]], row["detail"], row["count"], row["example"]))
    left_out.sort(key=lambda each: (-each.count, each.reason, each.detail))
    return ChartVerdict(chart.name, counted, left_out, {d: lacking[d] for d in chart.by if lacking.get(d)})
