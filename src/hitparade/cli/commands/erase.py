"""`hitparade erase` removes a person from the lake and from Redis, for good."""

import getpass
from argparse import Namespace
from collections.abc import Collection, Mapping

from hitparade.batch.erasure.erase import erase
from hitparade.cli.commands.batch_run import batch_job, report_run
from hitparade.cli.options.words import read_as_of
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, this_second
from hitparade.core.console import counted, note, warn
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.lake.moderation import read_moderation
from hitparade.lake.people import person_hashes
from hitparade.lake.read_only import existing_lake
from hitparade.lake.runs import is_backfill, read_runs
from hitparade.lake.seals import warn_of_sealed
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.retries import with_retries
from hitparade.serving.addresses import read_id
from hitparade.serving.connection import require_redis
from hitparade.streaming.rebuild import rebuild_boards

_MOST_PEOPLE = 1000


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    given = _given_people(options, deployment)
    as_of = read_as_of(options, deployment)
    who = options.who or getpass.getuser()
    lake = existing_lake(home.tables(deployment.name), deployment)
    if not (given or _earlier_people(options, lake)):
        note("No erasure is unfinished." if options.resume else "Nobody is erased.")
        return
    require_redis(home.redis_url)
    with batch_job(lake, "Erasing", force=options.force) as job, job.turn():
        time = this_second() if as_of is None else as_of
        if is_backfill(read_runs(lake), time):
            raise InputError("--as-of is before the last batch run, so it would not correct the boards")

        def rebuild(live_time: Instant) -> None:
            rebuild_boards(job.spark, lake, home.redis_url, live_time)

        people = given or _earlier_people(options, lake)  # They may have changed during the wait.
        done = with_retries(lambda: erase(job, home, time, people, who, rebuild))
    report_run(done.run)
    note(f"Erased {counted(done.events, 'event')} and {counted(done.rejects, 'reject')}.")
    if done.mentions:
        note(f"Put a stand-in for the id into {counted(done.mentions, 'other event')}.")
    if options.user_id and "item_id" not in given:
        warn_of_sealed(lake)
        if not (done.events or done.mentions):
            warn("no event had that user_id. If the person is an item, as a player is, use --item.")


def _given_people(options: Namespace, deployment: Deployment) -> Mapping[str, Collection[str]]:
    field, option = ("user_id", "--user") if options.user_id else ("item_id", "--item")
    ids = [read_id(word, option) for word in getattr(options, field) or ()]
    if len(ids) > _MOST_PEOPLE:
        raise InputError(f"{option}: an erasure takes up to {_MOST_PEOPLE:,} ids")
    return person_hashes(field, ids, deployment) if ids else {}


def _earlier_people(options: Namespace, lake: Lake) -> Mapping[str, Collection[str]]:
    """Returns people by their hashes, since whoever has erased an id may not have kept it."""
    moderation = read_moderation(lake)
    if options.resume:
        return moderation.erasing()
    people = {field: set(own) for field, own in moderation.kept_out.items()}
    if "item_id" in lake.deployment.people:
        both = people.get("user_id", set()) | people.get("item_id", set())
        people |= {"user_id": both, "item_id": both} if both else {}
    return people
