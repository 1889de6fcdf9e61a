"""`hitparade rebuild`: every board into Redis, from the lake alone."""

import sys
from argparse import Namespace
from contextlib import closing

from hitparade.boards.connection import require_redis
from hitparade.clock import format_instant, this_second
from hitparade.config.model import Deployment
from hitparade.console import counted, note, progress
from hitparade.home import Home
from hitparade.jobs.arguments import read_as_of
from hitparade.jobs.runner import submit
from hitparade.lake.read_only import existing_lake
from hitparade.spark.retries import with_retries
from hitparade.spark.session import SMALL_JOB_BYTES, spark_for
from hitparade.streaming.live import LiveBoards, Tick


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment, publishes=True)
    lake = existing_lake(home.tables(deployment.name), deployment)
    require_redis(home.redis_url)
    with (
        spark_for(deployment, lake=lake.folder, small=lake.size("events") < SMALL_JOB_BYTES) as spark,
        lake.lock("rebuild", "Another rebuild"),
        progress("Rebuilding the boards"),
    ):

        def rebuild() -> Tick:
            with closing(LiveBoards(spark, lake, every_board=True, scratch_name="scratch-rebuild")) as live:
                return live.refresh(this_second() if as_of is None else as_of, home.redis_url)

        tick = with_retries(rebuild)
    boards, later = tick.published.boards, tick.published.superseded
    note(f"Published {counted(boards - later, 'board')} as of {format_instant(tick.mark.as_of)}.")
    if later:
        note(f"Redis keeps {counted(later, 'board')} of a later version.")


if __name__ == "__main__":
    sys.exit(submit("rebuild"))
