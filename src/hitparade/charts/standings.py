"""Moves standings from one mark to the next. Both layers call this, and `rank` its first step."""

from dataclasses import dataclass, replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.charts.aggregate import affects, combine
from hitparade.charts.columns import at
from hitparade.charts.duplicates import DELIVERY, dated_near, find_duplicates, without
from hitparade.charts.pinning import pin, release
from hitparade.config.model import Deployment
from hitparade.schemas.marks import Mark


@dataclass(frozen=True)
class Standings:
    mark: Mark
    rows: DataFrame
    duplicates: DataFrame
    """The `ts`, position and sequence of each delivery up to the mark that is known not to count."""


@dataclass(frozen=True)
class Advance:
    standings: Standings
    found: DataFrame | None
    """The duplicates that this step added, pinned; None if the log did not grow."""


def advance(
    old: Standings | None,
    log: DataFrame,
    mark: Mark,
    deployment: Deployment,
    *,
    thorough: bool,
    sealed: Standings | None,
) -> Advance:
    """The standings at `mark`, which is at or after the old one in both time and position.

    Three kinds of event separate the marks: those appended since, however old their `ts`; those
    that were in the log but dated after the old time; and those that a rolling window has let go.
    Only these are read, so the cost does not grow with history.

    New deliveries are compared with those that arrived lately and, if `thorough`, with those dated
    near them. A new one may win, being dated earlier than a copy that has already counted. Taking
    that copy back out is not possible for a maximum, so its item is recomputed from the log.
    """
    log = log.where(F.col("log_position") <= mark.position)
    if old is None:
        found = all_duplicates(log, sealed)
        duplicates = found.drop("item_id")
        return Advance(Standings(mark, recount(log, duplicates, mark, deployment, sealed), duplicates), found)
    if mark.position == old.mark.position:
        return Advance(
            Standings(mark, _step(old, log, old.duplicates, mark, deployment), old.duplicates), None
        )

    found = new_duplicates(old.mark, old.duplicates, log, deployment, thorough)
    duplicates = old.duplicates.unionByName(found.drop("item_id"))
    standings = Standings(mark, _step(old, log, duplicates, mark, deployment), duplicates)
    displaced = found.where(F.col("log_position") <= old.mark.position).select("item_id")
    if not displaced.isEmpty():
        standings = recompute_items(standings, displaced, log, deployment, sealed)
    return Advance(standings, found)


def all_duplicates(log: DataFrame, sealed: Standings | None) -> DataFrame:
    """Pinned. They include the copies of events that have been sealed."""
    found = find_duplicates(log)
    if sealed is None:
        return found
    orphans = log.join(sealed.duplicates.select(DELIVERY), DELIVERY, "left_semi").select(found.columns)
    both = pin(found.unionByName(without(orphans, found)))
    release(found)
    return both


def recount(
    log: DataFrame, duplicates: DataFrame, mark: Mark, deployment: Deployment, sealed: Standings | None = None
) -> DataFrame:
    """The rows of the standings, from the log and the `sealed` standings of the events that left it."""
    return _step(sealed, log, duplicates, mark, deployment)


def recompute_items(
    standings: Standings, items: DataFrame, log: DataFrame, deployment: Deployment, sealed: Standings | None
) -> Standings:
    """Every correction comes down to this: the rows of some items are made again from the log."""
    if sealed:
        sealed = replace(sealed, rows=sealed.rows.join(items, "item_id", "left_semi"))
    events = log.join(items, "item_id", "left_semi")
    recomputed = recount(events, standings.duplicates, standings.mark, deployment, sealed)
    return replace(standings, rows=standings.rows.join(items, "item_id", "left_anti").unionByName(recomputed))


def _step(
    old: Standings | None, log: DataFrame, duplicates: DataFrame, mark: Mark, deployment: Deployment
) -> DataFrame:
    old_mark, old_rows = (old.mark, old.rows) if old else (None, None)
    return combine(
        old_rows, changed_events(log, duplicates, old_mark, mark, deployment), deployment, old_mark, mark
    )


def changed_events(
    log: DataFrame, duplicates: DataFrame, old: Mark | None, new: Mark, deployment: Deployment
) -> DataFrame:
    is_relevant = affects(deployment, old, new)
    return without(log.where(is_relevant), duplicates.where(is_relevant))


def new_duplicates(
    old: Mark, known: DataFrame, log: DataFrame, deployment: Deployment, thorough: bool
) -> DataFrame:
    """The duplicates that the deliveries after `old` reveal, pinned."""
    is_new = F.col("log_position") > old.position
    is_neighbour = arrived_lately(old, deployment)
    if thorough:
        is_neighbour |= dated_near(log.where(is_new), deployment.batch.dedupe)
    return find_duplicates(log.where(is_new), log.where(~is_new & is_neighbour), known)


def arrived_lately(mark: Mark, deployment: Deployment) -> Column:
    """Measured from the last arrival, not from now: a pause must not let a copy through."""
    return F.col("arrived_at") >= at(mark.last_arrival - deployment.stream.dedupe)
