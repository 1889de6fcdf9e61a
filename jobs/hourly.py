"""`hitparade batch hourly`: exact boards, to Delta and Redis."""

import sys
from argparse import Namespace

from hitparade.batch.hourly import run_hourly
from hitparade.boards.connection import require_redis
from hitparade.clock import format_instant
from hitparade.config.model import Deployment
from hitparade.console import counted, note, progress
from hitparade.home import Home
from hitparade.jobs.arguments import read_as_of
from hitparade.jobs.runner import submit
from hitparade.lake.runs import is_backfill, read_runs
from hitparade.lake.tables import Lake
from hitparade.spark.session import SMALL_JOB_BYTES, spark_for


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment, publishes=True)
    lake = Lake(home.tables(deployment.name), deployment)
    if as_of is None or not is_backfill(read_runs(lake), as_of):
        require_redis(home.redis_url)
    with spark_for(deployment, lake=True, small=lake.size("events") < SMALL_JOB_BYTES) as spark:
        with progress("Computing exact boards") as report:
            result = run_hourly(spark, lake, home, as_of, report)
        time = format_instant(result.run.mark.as_of)
        if result.published is None:
            note(f"Stored a snapshot as of {time}. It is a backfill, so Redis keeps its later boards.")
            return
        note(f"Stored a snapshot of {counted(result.published.boards, 'board')} as of {time}, now in Redis.")
        if result.published.superseded:
            note(f"Redis keeps {counted(result.published.superseded, 'later board')} from the stream.")


if __name__ == "__main__":
    sys.exit(submit("batch", "hourly"))
