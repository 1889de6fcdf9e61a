"""Appends staged files to the event log, in one commit."""

from collections import Counter
from typing import NamedTuple

from pyspark.sql import SparkSession

from hitparade.core.console import counted, progress
from hitparade.events.files.staging import Staged
from hitparade.ingest.from_files import as_loads, receive_files, report_load
from hitparade.ingest.sifting import Sifted
from hitparade.lake.catalog import listed_attributes
from hitparade.lake.commit_log import shorten_log
from hitparade.lake.file_rows import note_rows
from hitparade.lake.loads import record_loads
from hitparade.lake.log import EventLog, Head
from hitparade.lake.tables import Lake


class Loaded(NamedTuple):
    head: Head
    events: int
    rejected: Counter[str]


def load_files(spark: SparkSession, staged: Staged, lake: Lake, sifted: Sifted | None = None) -> Loaded:
    staged.from_catalog = listed_attributes(lake)
    sifted = sifted or Sifted()
    with (
        progress(f"Loading {counted(staged.rows, 'row')}"),
        receive_files(spark, staged, lake.deployment) as deliveries,
    ):
        # This comes first, so that a longer version is recognised even if the command dies after the append.
        note_rows(lake, sifted.take_rows())
        head = EventLog(spark, lake).append(deliveries)
    record_loads(lake, as_loads(deliveries, staged, sifted, head.position))
    if not lake.is_locked("stream"):  # A stream sees to it.
        with lake.lock("tidy"):
            shorten_log(lake, "events")
    report_load(deliveries, lake.deployment)
    return Loaded(head, deliveries.count, deliveries.rejected)
