"""`hitparade batch nightly` audits the totals, and then applies retention, compacts and vacuums."""

from argparse import Namespace

from hitparade.batch.hourly import Audited, run_in_turn
from hitparade.batch.upkeep.tidy import tidy
from hitparade.cli.commands.batch_run import batch_job, report_run
from hitparade.cli.options.words import read_as_of
from hitparade.config.model import Deployment
from hitparade.core.clock import this_second
from hitparade.core.console import counted, note
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.lake.runs import is_backfill, latest_full_run, read_runs
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.retries import with_retries
from hitparade.serving.connection import require_redis


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment)
    if options.at_last_run and as_of is not None:
        raise InputError("give --as-of or --at-last-run, not both")
    lake = Lake(home.tables(deployment.name), deployment)
    if options.only != "upkeep" and (as_of is None or not is_backfill(read_runs(lake), as_of)):
        require_redis(home.redis_url)
    with batch_job(lake, "Nightly run", force=options.force) as job, job.turn():
        if options.at_last_run and (last := latest_full_run(read_runs(lake))):
            as_of = last.mark.as_of
        if options.only != "upkeep":
            time = this_second() if as_of is None else as_of
            days: Audited = "every day" if options.full else "changed days"
            report_run(with_retries(lambda: run_in_turn(job, home, time, days)))
        if options.only != "audit":
            done = with_retries(lambda: tidy(job))
            sealed = counted(done.sealed_events, "event")
            merged = counted(done.merged_files, "file")
            note(f"Sealed {sealed}, compacted {merged}, and vacuumed {done.vacuumed_bytes / 1e6:,.1f} MB.")
