"""`hitparade rewind` takes back what jobs did as of times that are still to come."""

from argparse import Namespace

from hitparade.batch.hourly import run_in_turn
from hitparade.batch.rewind import rewind
from hitparade.cli.commands.batch_run import batch_job, report_run
from hitparade.cli.safeguards import outrank_redis
from hitparade.config.model import Deployment
from hitparade.core.clock import this_second
from hitparade.core.console import counted, note
from hitparade.core.home import Home
from hitparade.lake.read_only import existing_lake
from hitparade.runtime.spark.retries import with_retries
from hitparade.serving.connection import require_redis


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    lake = existing_lake(home.tables(deployment.name), deployment)
    require_redis(home.redis_url)
    with batch_job(lake, "Rewinding", force=options.force) as job, job.turn():
        runs = rewind(job, as_of := this_second())
        note(f"Took back {counted(runs, 'batch run')} as of later times.")
        outrank_redis(lake, home.redis_url)
        report_run(with_retries(lambda: run_in_turn(job, home, as_of)))
    note("Start the stream again, if one was running.")
