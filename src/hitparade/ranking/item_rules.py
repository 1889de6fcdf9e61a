"""Judges the catalog's items by `eligible` and `at_most`, which apply only as boards are ranked."""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import ALWAYS
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant
from hitparade.ranking.catalog import charted_attributes
from hitparade.ranking.columns import at, on_charts, stacked
from hitparade.ranking.expressions import holds

IS_ELIGIBLE = "_is_eligible"
GROUP = "_group"
"""This is an item's value under `at_most`. It is empty if the item is exempt."""


class ItemRules(NamedTuple):
    rows: DataFrame
    """Has `chart`, `item_id`, `IS_ELIGIBLE` and `GROUP`, for the items that differ from an unknown one."""
    open_charts: frozenset[str]
    """These charts list an item that the catalog lacks."""


def judge_items(catalog: DataFrame, as_of: Instant, deployment: Deployment) -> ItemRules | None:
    """Returns None if no chart has such a rule."""
    if not deployment.has_rules:
        return None
    spark = catalog.sparkSession
    verdicts = {
        chart.name: F.struct(
            holds(chart.eligible or ALWAYS, spark).alias(IS_ELIGIBLE),
            F.concat_ws("", *([chart.at_most.per] if chart.at_most else [])).alias(GROUP),
        )
        for chart in deployment.charts.values()
        if chart.has_rules
    }

    def judged(items: DataFrame) -> DataFrame:
        dated = charted_attributes(items, deployment).withColumn("as_of", at(as_of))
        return dated.select("item_id", stacked(verdicts, "chart", "_of")).select("chart", "item_id", "_of.*")

    unknown = judged(spark.sql("SELECT '' AS item_id")).collect()
    closed = {row["chart"] for row in unknown if not row[IS_ELIGIBLE]}
    is_special = (F.col(IS_ELIGIBLE) == on_charts(closed)) | (F.col(GROUP) != "")
    return ItemRules(judged(catalog).where(is_special), frozenset(deployment.charts.keys() - closed))


def with_rules(rows: DataFrame, rules: ItemRules) -> DataFrame:
    """Gives rows with `chart` and `item_id` the columns `IS_ELIGIBLE` and `GROUP`."""
    is_eligible = F.coalesce(IS_ELIGIBLE, on_charts(rules.open_charts))
    joined = rows.join(rules.rows, ["chart", "item_id"], "left")
    return joined.withColumns({IS_ELIGIBLE: is_eligible, GROUP: F.coalesce(GROUP, F.lit(""))})
