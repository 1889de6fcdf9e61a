"""Delta tables as Spark DataFrames."""

import json

from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from hitparade.clock import Instant, to_datetime
from hitparade.lake.tables import Lake
from hitparade.schemas.tables import schema_json


def read_table(spark: SparkSession, lake: Lake, table: str) -> DataFrame:
    """With nulls for the fields that the deployment has gained since the last write."""
    frame = spark.read.format("delta").load(lake.path(table))
    stored = {name.lower() for name in frame.columns}
    added = [field for field in _schema(lake, table) if field.name.lower() not in stored]
    return frame.select("*", *(F.lit(None).cast(field.dataType).alias(field.name) for field in added))


def table_writer(frame: DataFrame, lake: Lake, table: str) -> DataFrameWriter:
    return delta_writer(as_rows_of(frame, lake, table))


def delta_writer(frame: DataFrame) -> DataFrameWriter:
    """Unlike `table_writer`, it keeps the columns that the deployment has lost."""
    return frame.write.format("delta").option("mergeSchema", True)


def as_rows_of(frame: DataFrame, lake: Lake, table: str) -> DataFrame:
    """With the table's columns, in its order, and null in those that the frame lacks."""
    return frame.to(_schema(lake, table))


def sql_time(instant: Instant) -> str:
    return f"TIMESTAMP '{to_datetime(instant).isoformat()}'"


def _schema(lake: Lake, table: str) -> StructType:
    return StructType.fromJson(json.loads(schema_json(table, lake.deployment)))
