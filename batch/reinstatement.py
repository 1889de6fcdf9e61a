"""Counts again the deliveries that are stored as duplicates, where the audit finds that they came first."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.lake.frames import changing
from hitparade.ranking.duplicates import DELIVERY, without
from hitparade.ranking.pinning import Pins, broadcast_if_few


def wrongly_excluded(stored: DataFrame, duplicates: DataFrame, events: DataFrame, pins: Pins) -> DataFrame:
    """Pins and returns the `stored` duplicates that the audit did not find, with their `ts` and `item_id`."""
    surplus = pins.add(without(stored.select(DELIVERY), duplicates))
    rows = events.select("ts", *DELIVERY, "item_id")
    if surplus.isEmpty():
        return rows.limit(0)
    return pins.add(rows.join(broadcast_if_few(surplus), DELIVERY, "left_semi"))


def reinstate(job: Job, deliveries: DataFrame) -> None:
    """Call this after recording the run that counts them. If it fails, the next audit finds them again."""
    if deliveries.isEmpty():
        return
    is_listed = (F.col("stored.definition") == job.deployment.definition) & F.col("stored.chart").isNull()
    for name in DELIVERY:
        is_listed &= F.col(f"stored.{name}") == F.col(f"counted.{name}")
    with changing(job.spark, job.lake, "exclusions") as stored:
        stored.alias("stored").merge(deliveries.alias("counted"), is_listed).whenMatchedDelete().execute()
