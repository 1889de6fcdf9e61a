"""`hitparade erase`: a person's events out of the lake and off the boards, for good."""

import getpass
import sys
from argparse import Namespace

from hitparade.batch.erasure.erase import erase
from hitparade.boards.addresses import read_id
from hitparade.boards.connection import require_redis
from hitparade.clock import this_second
from hitparade.config.model import Deployment
from hitparade.console import counted, note, warn
from hitparade.errors import InputError
from hitparade.home import Home
from hitparade.jobs.arguments import read_as_of
from hitparade.jobs.batch_run import batch_job, report_run
from hitparade.jobs.runner import submit
from hitparade.lake.read_only import existing_lake
from hitparade.lake.runs import is_backfill, read_runs
from hitparade.lake.seals import warn_of_sealed
from hitparade.spark.retries import with_retries

_MOST_PEOPLE = 1000


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    field, option = ("user_id", "--user") if options.user_id else ("item_id", "--item")
    ids = [read_id(word, option) for word in getattr(options, field)]
    if len(ids) > _MOST_PEOPLE:
        raise InputError(f"{option}: an erasure takes up to {_MOST_PEOPLE:,} ids")
    as_of, who = read_as_of(options, deployment, publishes=True), options.who or getpass.getuser()
    lake = existing_lake(home.tables(deployment.name), deployment)
    require_redis(home.redis_url)
    with batch_job(lake, "Erasing", force=options.force) as job, job.turn():
        time = this_second() if as_of is None else as_of
        if is_backfill(read_runs(lake), time):
            raise InputError("--as-of is before the last batch run, so it would not correct the boards")
        done = with_retries(lambda: erase(job, home, time, field, ids, who))
    report_run(done.run)
    note(f"Erased {counted(done.events, 'event')} and {counted(done.rejects, 'reject')}.")
    if field == "user_id":
        warn_of_sealed(lake)
        if not done.events:
            warn("no event had that user_id. If the person is an item, as a player is, use --item.")


if __name__ == "__main__":
    sys.exit(submit("erase"))
