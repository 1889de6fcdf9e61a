"""Publishes every board from the lake alone, in one tick."""

from contextlib import closing

from pyspark.sql import SparkSession

from hitparade.core.clock import Instant, this_second
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.retries import with_retries
from hitparade.streaming.live import LiveBoards
from hitparade.streaming.publisher import Tick


def rebuild_boards(spark: SparkSession, lake: Lake, url: str, as_of: Instant | None) -> Tick:
    def rebuild() -> Tick:
        with closing(LiveBoards(spark, lake, only_once=True)) as live:
            return live.refresh(this_second() if as_of is None else as_of, url)

    with lake.lock("rebuild", "Another rebuild"):
        return with_retries(rebuild)
