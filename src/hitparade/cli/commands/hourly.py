"""`hitparade batch hourly` writes exact boards to Delta and Redis, for one time or for a range."""

from argparse import Namespace
from collections import Counter
from contextlib import closing
from functools import partial

from hitparade.batch.backfill import backfill
from hitparade.batch.hourly import run_in_turn
from hitparade.batch.job import Job
from hitparade.cli.commands.batch_run import batch_job, report_backfill, report_run
from hitparade.cli.options.ranges import read_range
from hitparade.cli.options.words import read_as_of
from hitparade.cli.output import report_rejects
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, this_second
from hitparade.core.console import counted, note
from hitparade.core.home import Home
from hitparade.lake.runs import is_backfill, read_runs
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.retries import with_retries
from hitparade.serving.connection import require_redis
from hitparade.streaming.loop import take_new_rows


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment)
    times = read_range(options, deployment) or ([] if as_of is None else [as_of])
    lake = Lake(home.tables(deployment.name), deployment)
    if not times or not is_backfill(read_runs(lake), times[-1]):
        require_redis(home.redis_url)
    with batch_job(
        lake, "Computing exact boards", force=options.force, redefines_finals=options.redefine_finals
    ) as job:
        if deployment.source:
            _take_from_source(job, home)
        if not times:
            with job.turn():
                report_run(with_retries(lambda: run_in_turn(job, home, this_second())))
        while times:
            with job.turn():
                times = times[with_retries(partial(_run_some, job, home, times)) :]


def _take_from_source(job: Job, home: Home) -> None:
    job.report("taking new rows")
    appends = with_retries(lambda: take_new_rows(job.spark, job.lake, home))
    report_rejects(sum((append.rejected for append in appends), Counter[str]()))
    note(f"Took {counted(sum(append.events for append in appends), 'new event')} from the source.")


def _run_some(job: Job, home: Home, times: list[Instant]) -> int:
    """Returns how many it ran. A long backfill makes way for a run that waits, such as the scheduled one."""
    runs = read_runs(job.lake)
    done = 0
    if not (past := [time for time in times if is_backfill(runs, time)]):
        report_run(run_in_turn(job, home, times[0]))
        return 1
    with closing(backfill(job, past)) as steps:
        for run, _ in steps:
            report_backfill(run)
            done += 1
            if job.lake.is_awaited("batch"):
                break
    return done
