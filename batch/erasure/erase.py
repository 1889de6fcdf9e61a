"""The steps of an erasure, in order.

The decision comes first: from then on the person's events are void, and no append takes one. A batch run
then corrects the boards as it does for any void. Only rows that no longer count are deleted, so a job that
dies at any step leaves the boards right, and the next erasure finishes the work.
"""

from collections.abc import Collection
from dataclasses import dataclass

from hitparade.batch.erasure.history import close_history, purge_old_versions
from hitparade.batch.erasure.rows import (
    LISTING_TABLES,
    delete_events,
    delete_listed,
    delete_rejects,
    delete_sealed,
)
from hitparade.batch.hourly import HourlyResult, run_in_turn
from hitparade.batch.job import Job
from hitparade.clock import Instant
from hitparade.home import Home
from hitparade.lake.moderation import ERASE, ERASED, id_hashes, read_moderation, record_erasure


@dataclass(frozen=True)
class Erased:
    run: HourlyResult
    events: int
    rejects: int


def erase(job: Job, home: Home, as_of: Instant, field: str, ids: Collection[str], who: str) -> Erased:
    """For a caller that holds the batch lock."""
    lake = job.lake
    with lake.lock("log"):
        record_erasure(lake, ERASE, field, id_hashes(ids), who)
    moderation = read_moderation(lake)
    erasing = moderation.erasing()
    if items := erasing.get("item_id"):  # before the run, whose seam keeps its version of the catalog
        with lake.lock("catalog"):
            if delete_listed(job, "catalog", "item_id", items):
                close_history(lake, "catalog")
    run = run_in_turn(job, home, as_of)

    job.report("deleting")
    events, rejects = delete_events(job, run.run, erasing, who), delete_rejects(job, moderation)
    # Past snapshots keep a gap where an item stood. A user has rows there if a chart is split by user.
    listing = [t for t in LISTING_TABLES for name in erasing if delete_listed(job, t, name, erasing[name])]
    if items:
        delete_sealed(job, items)
    job.report("deleting old versions")
    purge_old_versions(lake, {*listing, *(("catalog", "sealed") if items else ())})
    for name, until in read_moderation(lake).erasing().items():
        record_erasure(lake, ERASED, name, list(until), who)
    return Erased(run, events, rejects)
