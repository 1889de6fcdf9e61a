"""Deletes the rows of a table that a DataFrame names."""

from delta import DeltaTable
from pyspark.sql import DataFrame

from hitparade.batch.job import Job


def delete_matching(job: Job, table: str, keys: DataFrame, condition: str = "true") -> None:
    if job.lake.size(table):
        is_same = " AND ".join([condition, *(f"stored.{name} = gone.{name}" for name in keys.columns)])
        stored = DeltaTable.forPath(job.spark, job.lake.path(table)).alias("stored")
        stored.merge(keys.alias("gone"), is_same).whenMatchedDelete().execute()
