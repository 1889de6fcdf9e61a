"""Reads the snapshots' rows with Spark, as rows of the boards that the deployment has today."""

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.model import ALL
from hitparade.lake.frames import read_table
from hitparade.lake.tables import Lake
from hitparade.ranking.columns import any_of
from hitparade.schemas.tables import columns


def stored_rows(spark: SparkSession, lake: Lake, condition: Column) -> DataFrame:
    """A snapshot of another definition may lack a dimension, or have one more: both mean the rollup."""
    deployment = lake.deployment
    rows = read_table(spark, lake, "snapshots")
    fixed = {column.name for column in columns("snapshots", deployment)}.difference(deployment.dimensions)
    dimensions = [name for name in rows.columns if name not in fixed]
    rows = rows.where(condition).fillna(ALL, dimensions)
    boards = []
    for chart in deployment.charts.values():
        own = [window.name for window in chart.windows]
        others = (name for name in dimensions if name.lower() not in map(str.lower, chart.by))
        is_narrower = any_of(F.col(name) != ALL for name in others)
        boards.append((F.col("chart") == chart.name) & F.col("window").isin(own) & ~is_narrower)
    return rows.where(any_of(boards))
