"""`hitparade rebuild`: every board into Redis, from the lake alone."""

from argparse import Namespace

from hitparade.cli.options.jobs import read_as_of
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant
from hitparade.core.console import counted, note, progress
from hitparade.core.home import Home
from hitparade.lake.read_only import existing_lake
from hitparade.runtime.spark.session import SMALL_JOB_BYTES, spark_for
from hitparade.serving.connection import require_redis
from hitparade.streaming.rebuild import rebuild_boards


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment, publishes=True)
    lake = existing_lake(home.tables(deployment.name), deployment)
    require_redis(home.redis_url)
    with (
        spark_for(deployment, lake=lake.folder, small=lake.size("events") < SMALL_JOB_BYTES) as spark,
        progress("Rebuilding the boards"),
    ):
        tick = rebuild_boards(spark, lake, home.redis_url, as_of)
    boards = tick.published.boards
    later = tick.published.superseded
    note(f"Published {counted(boards - later, 'board')} as of {format_instant(tick.mark.as_of)}.")
    if later:
        note(f"Redis keeps {counted(later, 'board')} of a later version.")
