"""Searches the whole log for duplicates. A usual night compares only the ids that are new with all others."""

from typing import NamedTuple

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.id_index import index_ids, indexed_up_to
from hitparade.batch.job import Job
from hitparade.batch.reinstatement import wrongly_excluded
from hitparade.ranking.duplicates import find_duplicates, without
from hitparade.ranking.pinning import Pins
from hitparade.ranking.standings import Standings, all_duplicates, with_orphans
from hitparade.schemas.marks import Mark


class DuplicateSearch(NamedTuple):
    every: DataFrame
    missed: DataFrame
    """The runs have counted these."""
    reinstated: DataFrame
    """The runs have taken these for duplicates, and they are none."""


def search_duplicates(
    job: Job,
    running: Standings,
    events: DataFrame,
    sealed: Standings | None,
    pins: Pins,
    *,
    since: Mark | None,
    is_large: bool,
) -> DuplicateSearch:
    """`since` is the mark of an audit whose findings still hold. Only a log that `is_large` is indexed."""
    position = running.mark.position
    if since and indexed_up_to(job) == since.position:
        is_new = F.col("log_position") > since.position
        suspects = index_ids(job, events, since.position, position)
        new = events.where(is_new)
        found = find_duplicates(new, job.deployment.duplicates, events.where(~is_new), None, suspects)
        found = pins.adopt(with_orphans(found, new, sealed))
        missed = pins.add(without(found, running.duplicates))
        reinstated = wrongly_excluded(running.duplicates.where(is_new), found, new, pins)
        every = without(running.duplicates, reinstated).unionByName(missed.drop("item_id"))
        return DuplicateSearch(every, missed, reinstated)
    indexed = index_ids(job, events, 0, position) if is_large else None
    every = pins.adopt(all_duplicates(events, job.deployment, sealed, indexed))
    missed = pins.add(without(every, running.duplicates))
    return DuplicateSearch(
        every.drop("item_id"), missed, wrongly_excluded(running.duplicates, every, events, pins)
    )
