"""How many events count on each chart, and why the others do not."""

from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import ALL, Chart, Deployment
from hitparade.ranking.columns import stacked
from hitparade.ranking.expressions import attempt

_COUNTS = "counts"
_EXAMPLE_LENGTH = 300


@dataclass(frozen=True)
class LeftOut:
    reason: str
    """`where false`, `null value`, `failed expression` or `missing dimension`."""
    detail: str
    count: int
    example: str
    """The first such event's values of the fields that the chart uses, as JSON."""


@dataclass(frozen=True)
class ChartVerdict:
    chart: str
    counted: int
    left_out: list[LeftOut]
    only_under_all: dict[str, int]
    """Of those counted, how many have no value for each dimension."""


def judge(events: DataFrame, deployment: Deployment) -> list[ChartVerdict]:
    charts = deployment.charts
    verdicts = {name: _verdict(chart, events, deployment) for name, chart in charts.items()}
    rows = events.select(*deployment.dimensions, "log_sequence", stacked(verdicts, "chart", "_verdict"))
    example = F.min(F.struct("log_sequence", "_verdict.example"))["example"]
    groups = rows.groupBy("chart", "_verdict.reason", "_verdict.detail").agg(
        F.count("*").alias("count"),
        example.alias("example"),
        F.array(*(F.count_if(_lacks(name)) for name in deployment.dimensions)).alias("lacking"),
    )
    found = sorted(groups.collect(), key=lambda row: (-row["count"], row["reason"], row["detail"]))
    results = []
    for name, chart in charts.items():
        counted = 0
        left_out = []
        lacking = {}
        for row in (row for row in found if row["chart"] == name):
            if row["reason"] == _COUNTS:
                counted = row["count"]
                lacking = dict(zip(deployment.dimensions, row["lacking"], strict=True))
            else:
                left_out.append(LeftOut(row["reason"], row["detail"], row["count"], row["example"]))
        results.append(
            ChartVerdict(name, counted, left_out, {d: lacking[d] for d in chart.by if lacking.get(d)})
        )
    return results


def _verdict(chart: Chart, events: DataFrame, deployment: Deployment) -> Column:
    used = [F.col(name) for name in deployment.fields if name == "item_id" or chart.uses(name)]
    example = F.substring(F.to_json(F.struct(*used), {"ignoreNullFields": "false"}), 1, _EXAMPLE_LENGTH)

    def verdict(reason: str, detail: str) -> Column:
        return F.struct(
            F.lit(reason).alias("reason"), F.lit(detail).alias("detail"), example.alias("example")
        )

    condition = attempt(replace(chart, value=replace(chart.value, sql="1")), events.sparkSession)
    outcome = attempt(chart, events.sparkSession)
    cases = (
        F.when(condition.isNull(), verdict("failed expression", chart.where.sql))
        .when(condition["value"].isNull(), verdict("where false", chart.where.sql))
        .when(outcome.isNull(), verdict("failed expression", chart.value.sql))
        .when(outcome["value"].isNull(), verdict("null value", chart.value.sql))
    )
    for name in (name for name in chart.by if name not in chart.rollup):
        cases = cases.when(_lacks(name), verdict("missing dimension", name))
    return cases.otherwise(verdict(_COUNTS, ""))


def _lacks(dimension: str) -> Column:
    return F.coalesce(F.col(dimension).cast("string"), F.lit(ALL)) == ALL
