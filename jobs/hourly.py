"""`hitparade batch hourly`: exact boards, to Delta and Redis, for one time or for a range."""

import sys
from argparse import Namespace

from hitparade.batch.backfill import backfill
from hitparade.batch.hourly import run_in_turn
from hitparade.boards.connection import require_redis
from hitparade.clock import this_second
from hitparade.config.model import Deployment
from hitparade.home import Home
from hitparade.jobs.arguments import read_as_of
from hitparade.jobs.batch_run import batch_job, report_backfill, report_run
from hitparade.jobs.ranges import read_range
from hitparade.jobs.runner import submit
from hitparade.lake.runs import is_backfill, read_runs
from hitparade.lake.tables import Lake


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment, publishes=True)
    times = read_range(options, deployment) or ([] if as_of is None else [as_of])
    lake = Lake(home.tables(deployment.name), deployment)
    if not times or not is_backfill(read_runs(lake), times[-1]):
        require_redis(home.redis_url)
    with batch_job(lake, "Computing exact boards", force=options.force) as job:
        runs = read_runs(lake)
        past = [time for time in times if is_backfill(runs, time)]
        for run, _ in backfill(job, past) if past else ():
            report_backfill(run)
        for time in times[len(past) :] if times else [this_second()]:
            report_run(run_in_turn(job, home, time))


if __name__ == "__main__":
    sys.exit(submit("batch", "hourly"))
