"""Counts the rows and messages between two log positions as counted, duplicate or quarantined."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.core.clock import HOUR
from hitparade.lake.reading import ReadableLake
from hitparade.lake.reconciliations import Account
from hitparade.ranking.columns import between
from hitparade.ranking.reasons import arrived_after
from hitparade.schemas.marks import Mark


def account_for(
    events: DataFrame, found: DataFrame | None, lake: ReadableLake, after: int, mark: Mark
) -> Account:
    """`events` is the log up to the mark, and `found` the duplicates that the run adds."""
    is_new = arrived_after(after)
    is_recent = between(mark.as_of - HOUR, mark.as_of)
    counts = events.where(is_new | is_recent).agg(F.count_if(is_new), F.count_if(is_recent))
    ((deliveries, last_hour),) = counts.collect()
    duplicates = 0
    displaced = 0
    if found is not None:
        ((duplicates, displaced),) = found.agg(F.count_if(is_new), F.count_if(~is_new)).collect()
    positions = f"log_position BETWEEN {after + 1} AND {mark.position}"
    (rejects,) = lake.query("quarantine", f"SELECT count(*) AS n FROM quarantine WHERE {positions}")
    received = deliveries + rejects["n"]
    counted = deliveries - duplicates
    return Account(after, received, counted, duplicates, rejects["n"], last_hour, displaced)
