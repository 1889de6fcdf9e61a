"""Runs a first query in the background, since a short job mostly loads code, and does so on one core."""

from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from threading import Thread

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F


def warm_up(spark: SparkSession) -> None:
    Thread(target=_query, args=[spark], daemon=True).start()


def _query(spark: SparkSession) -> None:
    with suppress(Exception):  # The job may end first, and it will report any fault of Spark's itself.
        rows = spark.range(2).mapInArrow(_with_imports, "id long")
        rows.groupBy("id").agg(F.max("id")).join(rows, "id", "left_anti").collect()


def _with_imports(batches: Iterable[pa.RecordBatch]) -> Iterable[pa.RecordBatch]:
    for name in ("pandas", "hitparade.ingest.clean", "hitparade.ranking.rank"):
        import_module(name)
    return batches
