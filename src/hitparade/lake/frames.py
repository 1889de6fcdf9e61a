"""Reads and writes the lake's tables with Spark. `reading.py` reads them without it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager

from delta import DeltaTable
from pyspark.sql import DataFrame, DataFrameWriter, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import StructType

from hitparade.core.clock import Instant, to_datetime
from hitparade.core.folders import S3Folder
from hitparade.lake.fences import FENCE, next_write_number
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake
from hitparade.ranking.stored_values import as_field, as_successor, stored_types


def read_stored(spark: SparkSession, lake: ReadableLake, table: str, version: int | None = None) -> DataFrame:
    """Reads a table with exactly the columns that it has stored."""
    reader = spark.read.format("delta")
    return (reader if version is None else reader.option("versionAsOf", version)).load(lake.url(table))


def read_table(spark: SparkSession, lake: ReadableLake, table: str, version: int | None = None) -> DataFrame:
    """Reads a table as the deployment sees it, with nulls for the fields gained since the last write."""
    frame = read_stored(spark, lake, table, version)
    stored = {name.lower() for name in frame.columns}
    added = [field for field in _schema(lake, table) if field.name.lower() not in stored]
    frame = frame.select("*", *(F.lit(None).cast(field.dataType).alias(field.name) for field in added))
    return _with_history(frame, lake) if table in ("events", "catalog", "catalog_history") else frame


def _with_history(frame: DataFrame, lake: ReadableLake) -> DataFrame:
    """A renamed field takes the values that were stored under its former names."""
    for name in lake.former_names:
        stored = stored_types(frame)
        field = lake.deployment.fields[name]
        if values := [
            (as_field if each == name else as_successor)(F.col(each), stored[each.lower()], field)
            for each in lake.stored_names(name)
            if each.lower() in stored
        ]:
            frame = frame.withColumn(name, F.coalesce(*values))
    return frame


def table_writer(frame: DataFrame, lake: Lake, table: str) -> DataFrameWriter:
    return delta_writer(as_rows_of(frame, lake, table))


def delta_writer(frame: DataFrame) -> DataFrameWriter:
    """Returns a writer that, unlike `table_writer`, keeps the columns that the deployment has lost."""
    return frame.write.format("delta").option("mergeSchema", True)


def save(writer: DataFrameWriter, lake: Lake, table: str) -> None:
    with _fenced(writer._spark, lake, table):
        writer.save(lake.url(table))


@contextmanager
def changing(spark: SparkSession, lake: Lake, table: str) -> Iterator[DeltaTable]:
    """Lends the table for one delete, update or merge."""
    with _fenced(spark, lake, table):
        yield DeltaTable.forPath(spark, lake.url(table))


@contextmanager
def _fenced(spark: SparkSession, lake: Lake, table: str) -> Iterator[None]:
    """Gives the one write inside its number, as `fences` explains. A file lock cannot be lost."""
    if not isinstance(lake.folder, S3Folder):
        yield
        return
    numbering = {"txnAppId": FENCE, "txnVersion": str(next_write_number(lake.writable(table)))}
    for name, value in numbering.items():
        spark.conf.set(f"spark.databricks.delta.write.{name}", value)
    try:
        yield
    finally:
        for name in numbering:
            spark.conf.unset(f"spark.databricks.delta.write.{name}")
        lake.require_turn(table)  # Delta drops a write in silence.


def as_rows_of(frame: DataFrame, lake: ReadableLake, table: str) -> DataFrame:
    """Gives the frame the table's columns, in their order, with nulls in those that it lacks."""
    return frame.to(_schema(lake, table))


def sql_time(instant: Instant) -> str:
    return f"TIMESTAMP '{to_datetime(instant).isoformat()}'"


def _schema(lake: ReadableLake, table: str) -> StructType:
    return StructType.fromJson(json.loads(lake.schema_json(table)))
