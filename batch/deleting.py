"""Deletes the rows of a table that a DataFrame names."""

from pyspark.sql import DataFrame

from hitparade.batch.job import Job
from hitparade.lake.frames import changing


def delete_matching(job: Job, table: str, keys: DataFrame, condition: str = "true") -> None:
    if job.lake.size(table):
        is_same = " AND ".join([condition, *(f"stored.{name} = gone.{name}" for name in keys.columns)])
        with changing(job.spark, job.lake, table) as stored:
            stored.alias("stored").merge(keys.alias("gone"), is_same).whenMatchedDelete().execute()
