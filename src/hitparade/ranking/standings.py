"""Takes standings from one batch boundary to the next. The `rank` command is such a step from nothing.

A boundary is a mark: a time and a position in the log. A time alone could not say whether a late event has
been counted. Batch runs and the stream's recounts both count with these functions, so they agree.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.ranking.aggregate import affects, combine, negated, sum_changes, sum_charts
from hitparade.ranking.columns import at, on_charts, union
from hitparade.ranking.duplicates import (
    DELIVERY,
    dated_near,
    duplicates_after_review,
    find_duplicates,
    without,
)
from hitparade.ranking.judging import rejudge
from hitparade.ranking.limits import after_verdicts, with_verdicts
from hitparade.ranking.pinning import Pins, pin, release
from hitparade.ranking.terms import covered_by
from hitparade.schemas.events import HELD
from hitparade.schemas.marks import Mark


class Excluded(NamedTuple):
    """Holds the `ts`, position and sequence of the deliveries that are known not to count."""

    duplicates: DataFrame
    limited: DataFrame | None
    """Each row also names the chart and the limit that it is over. It is None if no chart has verdicts."""


@dataclass(frozen=True)
class Standings:
    """Holds the totals at a mark, and the deliveries that were left out of them."""

    mark: Mark
    rows: DataFrame
    duplicates: DataFrame
    limited: DataFrame | None = None

    @property
    def excluded(self) -> Excluded:
        return Excluded(self.duplicates, self.limited)


@dataclass(frozen=True)
class Advance:
    """Holds the result of one step: the new standings, and what the step found out on its way."""

    standings: Standings
    found: DataFrame | None
    """These are the duplicates that the step added, pinned. It is None if the log did not grow."""
    verdicts: DataFrame | None = None
    """These are the verdicts on limits that the step added or changed, pinned."""

    def release(self) -> None:
        for pinned in (self.found, self.verdicts):
            if pinned is not None:
                release(pinned)


def advance(
    old: Standings | None,
    log: DataFrame,
    mark: Mark,
    deployment: Deployment,
    *,
    remembered_from: int,
    sealed: Standings | None,
    revised: DataFrame | None = None,
) -> Advance:
    """Returns the standings at `mark`, which is at or after the old one in both time and position.

    Three kinds of event separate the marks: those appended since, however old their `ts`; those that were in
    the log but dated after the old time; and those that a rolling window has let go. Only these are read, so
    the cost does not grow with history.

    New deliveries are compared with all from the position `remembered_from` on, with those that arrived
    lately, and with those dated near them. Under `duplicates: latest` they are compared with all. A new one
    may win over a copy that has already counted. Taking that copy back out is not possible for a maximum, so
    its item is recomputed from the log.

    So are the items of `revised` events, which were voided or approved, or whose attributes have changed.
    Those need a new position. An approved event is compared with its copies only at this step.

    Limits are judged again in each period that has changed.
    """
    log = log.where(F.col("log_position") <= mark.position)
    if old is None:
        found = all_duplicates(log, deployment, sealed)
        duplicates = found.drop("item_id")
        verdicts = rejudge(None, log, duplicates, None, deployment, sealed.mark if sealed else None)
        excluded = Excluded(duplicates, after_verdicts(None, verdicts))
        return Advance(
            Standings(mark, recount(log, excluded, mark, deployment, sealed), *excluded), found, verdicts
        )
    if mark.position == old.mark.position:
        return Advance(replace(old, mark=mark, rows=_step(old, log, old.excluded, mark, deployment)), None)

    found = new_duplicates(old.mark, old.duplicates, log, deployment, remembered_from)
    if revised is not None and HELD in log.columns:
        with Pins() as pins:
            known = old.duplicates.unionByName(pins.adopt(found).drop("item_id"))
            found = pin(
                found.unionByName(
                    pins.adopt(duplicates_after_review(log, deployment.duplicates, revised, known))
                )
            )
    duplicates = old.duplicates.unionByName(found.drop("item_id"))
    outdated = [
        found.where(F.col("log_position") <= old.mark.position),
        *([] if revised is None else [revised]),
    ]
    touched = union([log.where(F.col("log_position") > old.mark.position), *outdated], "ts")
    verdicts = rejudge(old.limited, log, duplicates, touched, deployment, sealed.mark if sealed else None)
    excluded = Excluded(duplicates, after_verdicts(old.limited, verdicts))
    if verdicts is not None:
        flipped = verdicts.where(covered_by(old.mark))
        old = _rejudged(old, flipped, excluded.limited, log, deployment)
        lasting = (c.name for c in deployment.charts.values() if c.has_timed_sums or not c.is_summed)
        outdated.append(flipped.where(on_charts(lasting)))
    standings = Standings(mark, _step(old, log, excluded, mark, deployment), *excluded)
    if not (items := union(outdated, "item_id")).isEmpty():
        standings = recompute_items(standings, items, log, deployment, sealed)
    return Advance(standings, found, verdicts)


def all_duplicates(
    log: DataFrame, deployment: Deployment, sealed: Standings | None, suspects: DataFrame | None = None
) -> DataFrame:
    """Returns every duplicate in the log, pinned. They include the copies of events that have been sealed."""
    return with_orphans(find_duplicates(log, deployment.duplicates, suspects=suspects), log, sealed)


def with_orphans(found: DataFrame, log: DataFrame, sealed: Standings | None) -> DataFrame:
    """Adds the copies of sealed events to the pinned duplicates `found`, and returns all pinned instead."""
    if sealed is None:
        return found
    orphans = log.join(sealed.duplicates.select(DELIVERY), DELIVERY, "left_semi").select(found.columns)
    both = pin(found.unionByName(without(orphans, found)))
    release(found)
    return both


def all_excluded(
    log: DataFrame, duplicates: DataFrame, deployment: Deployment, pins: Pins, of: DataFrame | None = None
) -> Excluded:
    """With `of`, the verdicts are right only for those events, and far fewer are judged."""
    if of is not None and deployment.reverses:
        named = of.select(F.lower(deployment.reverses).alias("_id"))
        of = union([of, log.join(named, F.lower("event_id") == F.col("_id"), "left_semi")], "ts")
    verdicts = rejudge(None, log, duplicates, of, deployment)
    return Excluded(duplicates, None if verdicts is None else after_verdicts(None, pins.adopt(verdicts)))


def recount(
    log: DataFrame, excluded: Excluded, mark: Mark, deployment: Deployment, sealed: Standings | None = None
) -> DataFrame:
    """Returns the rows of the standings, from the log and the `sealed` standings of events that left it."""
    return _step(sealed, log, excluded, mark, deployment)


def recount_items(
    standings: Standings, items: DataFrame, log: DataFrame, deployment: Deployment, sealed: Standings | None
) -> DataFrame:
    if sealed:
        sealed = replace(sealed, rows=sealed.rows.join(items, "item_id", "left_semi"))
    return recount(
        log.join(items, "item_id", "left_semi"), standings.excluded, standings.mark, deployment, sealed
    )


def recompute_items(
    standings: Standings, items: DataFrame, log: DataFrame, deployment: Deployment, sealed: Standings | None
) -> Standings:
    """Makes the rows of some items again from the log. Every correction comes down to this."""
    recomputed = recount_items(standings, items, log, deployment, sealed)
    return replace(standings, rows=standings.rows.join(items, "item_id", "left_anti").unionByName(recomputed))


def counted_events(log: DataFrame, excluded: Excluded, deployment: Deployment, chosen: Column) -> DataFrame:
    """Returns the events that count, as `contributions` takes them.

    `chosen` selects them, by a condition on `ts` and `log_position`.
    """
    events = without(log.where(chosen), excluded.duplicates.where(chosen))
    return with_verdicts(events, excluded.limited, deployment, chosen)


def _step(
    old: Standings | None, log: DataFrame, excluded: Excluded, mark: Mark, deployment: Deployment
) -> DataFrame:
    old_mark = old.mark if old else None
    events = counted_events(log, excluded, deployment, affects(deployment, old_mark, mark))
    return combine(old.rows if old else None, events, deployment, old_mark, mark)


def _rejudged(
    old: Standings, flipped: DataFrame, limited: DataFrame | None, log: DataFrame, deployment: Deployment
) -> Standings:
    """Corrects the old sums as if the new verdicts had always held.

    Most runs have such verdicts, so this reads only the events near them, and not their items' history.
    """
    if not sum_charts(deployment) or flipped.isEmpty():
        return old
    near = dated_near(flipped, 0)
    events = log.join(flipped.select(DELIVERY), DELIVERY, "left_semi")
    before, after = (
        sum_changes(counted_events(events, excluded, deployment, near), deployment, None, old.mark)
        for excluded in (old.excluded, Excluded(old.duplicates, limited))
    )
    corrections = after.unionByName(negated(before, deployment))
    return replace(old, rows=old.rows.unionByName(corrections, allowMissingColumns=True))


def new_duplicates(
    old: Mark, known: DataFrame, log: DataFrame, deployment: Deployment, remembered_from: int
) -> DataFrame:
    """Returns the duplicates that the deliveries after `old` reveal, pinned."""
    is_new = F.col("log_position") > old.position
    is_neighbour = may_be_copy(log.where(is_new), old, remembered_from, deployment)
    return find_duplicates(log.where(is_new), deployment.duplicates, log.where(~is_new & is_neighbour), known)


def may_be_copy(arrived: DataFrame, old: Mark, remembered_from: int, deployment: Deployment) -> Column:
    """Holds where a batch run looks for copies of the deliveries that `arrived` after `old`."""
    if not remembered_from or deployment.duplicates == "latest":
        return F.lit(True)
    is_remembered = F.col("log_position") >= remembered_from
    return is_remembered | arrived_lately(old, deployment) | dated_near(arrived, deployment.batch.dedupe)


def arrived_lately(mark: Mark, deployment: Deployment) -> Column:
    """Holds within `stream.dedupe` of the last arrival. By the clock, a pause would let a copy through."""
    return F.col("arrived_at") >= at(mark.last_arrival - deployment.stream.dedupe)
