"""Runs a withdrawal and the batch run that applies it, for `unload`, `load --replace` and `reread`."""

from argparse import Namespace
from collections.abc import Callable

from hitparade.batch.hourly import run_in_turn
from hitparade.batch.job import Job
from hitparade.cli.commands.batch_run import batch_job, report_run
from hitparade.cli.options.words import read_as_of
from hitparade.core.clock import this_second
from hitparade.core.console import note
from hitparade.core.errors import BlockedError, InputError
from hitparade.core.home import Home
from hitparade.lake.runs import is_backfill, read_runs
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.retries import with_retries
from hitparade.serving.connection import require_redis


def correct(options: Namespace, lake: Lake, home: Home, task: str, withdraw: Callable[[Job], str]) -> None:
    """`withdraw` records the withdrawal, and says in a sentence what it did."""
    as_of = read_as_of(options, lake.deployment)
    require_redis(home.redis_url)
    with batch_job(lake, task, force=options.force) as job, job.turn():
        if is_backfill(read_runs(lake), this_second() if as_of is None else as_of):
            raise InputError("--as-of is before the last batch run, so it would not correct the boards")
        with lake.lock("load", "A load"), lake.lock("replay", "A replay"):
            note(with_retries(lambda: withdraw(job)))
        try:
            result = with_retries(lambda: run_in_turn(job, home, this_second() if as_of is None else as_of))
        except BlockedError as error:
            raise BlockedError(f"{error}\nThe next batch run that passes will finish this.") from None
    report_run(result)
