"""Starts Spark for a command that reads the lake."""

from contextlib import AbstractContextManager

from pyspark.sql import SparkSession

from hitparade.lake.tables import Lake
from hitparade.runtime.spark.session import SMALL_JOB_BYTES, spark_for


def spark_over(
    lake: Lake, table: str = "events", *, may_grow: bool = False
) -> AbstractContextManager[SparkSession]:
    """Returns a session that is set up for the size of the table, or for any size if it `may_grow`."""
    is_small = not may_grow and lake.size(table) < SMALL_JOB_BYTES
    return spark_for(lake.deployment, lake=lake.folder, small=is_small)
