"""The steps of an erasure, in order.

The decision comes first: from then on the person's events are void, and no append takes one. A batch run
then corrects the boards as it does for any void. Only rows that no longer count are deleted, so a job that
dies at any step leaves the boards right, and the next erasure finishes the work.
"""

from collections.abc import Collection
from dataclasses import dataclass

from hitparade.batch.erasure.history import close_history, purge_old_versions
from hitparade.batch.erasure.rows import delete_events, delete_item_rows, delete_items, delete_rejects
from hitparade.batch.hourly import HourlyResult, run_in_turn
from hitparade.batch.job import Job
from hitparade.clock import Instant
from hitparade.home import Home
from hitparade.lake.moderation import ERASE, ERASED, MOST_IDS, id_hashes, read_moderation, record_decision


@dataclass(frozen=True)
class Erased:
    run: HourlyResult
    events: int
    rejects: int


def erase(job: Job, home: Home, as_of: Instant, field: str, ids: Collection[str], who: str) -> Erased:
    """For a caller that holds the batch lock."""
    lake = job.lake
    with lake.lock("log"):
        record_decision(lake, ERASE, f"sha256({field})", id_hashes(ids), who, "erasure")
    moderation = read_moderation(lake)
    erasing = moderation.erasing()
    if items := erasing.get("item_id"):  # before the run, whose seam keeps its version of the catalog
        with lake.lock("catalog"):
            if delete_items(job, "catalog", items):
                close_history(lake, "catalog")
    run = run_in_turn(job, home, as_of)

    job.report("deleting")
    events, rejects = delete_events(job, run.run, erasing), delete_rejects(job, moderation)
    if items:
        delete_item_rows(job, items)
    job.report("deleting old versions")
    purge_old_versions(lake, has_items=bool(items))
    for name, until in erasing.items():
        for first in range(0, len(hashes := sorted(until)), MOST_IDS):
            record_decision(lake, ERASED, f"sha256({name})", hashes[first : first + MOST_IDS], who, "erasure")
    return Erased(run, events, rejects)
