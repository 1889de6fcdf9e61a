"""Finds, for a recount, the deliveries that the shards have judged otherwise than the log now has them."""

from dataclasses import replace
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.lake.standings import read_duplicates, read_verdicts
from hitparade.ranking.columns import union
from hitparade.ranking.duplicates import (
    DELIVERY,
    dated_near,
    find_duplicates,
    without,
)
from hitparade.ranking.judging import rejudge
from hitparade.ranking.limits import net
from hitparade.ranking.pinning import Pins, broadcast_if_few, pin
from hitparade.streaming.reading import DUPLICATE, Basis, CountedLog, Finding


def rejudged(counted: CountedLog, found: list[DataFrame], *, is_adopting: bool) -> DataFrame | None:
    """Judges every reversal again, and the limits in the periods of displaced events. The result is pinned.

    Where events change only by accident, that is left to the next batch run.
    """
    if not (deployment := counted.lake.deployment).events_change:
        return None
    displaced = [*found, *(finding.duplicates for finding in counted.basis.findings if is_adopting)]
    touched = union([counted.log.limit(0), *displaced], "ts")
    duplicates = union([counted.excluded.duplicates, *found], *DUPLICATE)
    return rejudge(counted.excluded.limited, counted.log, duplicates, touched, deployment)


def with_finding(counted: CountedLog, found: list[DataFrame], verdicts: DataFrame | None) -> CountedLog:
    """Adds duplicates and verdicts to the basis. They join those of earlier corrections, so no plan grows."""
    first = counted.basis.findings[:1]
    later = counted.basis.findings[1:]
    parts = [counted.log.limit(0), *(each.duplicates for each in later), *found]
    duplicates = pin(union(parts, *DUPLICATE, "item_id").distinct())
    judged = [each for each in (*(finding.verdicts for finding in later), verdicts) if each is not None]
    verdicts = pin(net(reduce(DataFrame.unionByName, judged))) if judged else None
    finding = Finding(counted.mark.position, counted.basis.revision, duplicates, verdicts)
    return replace(counted, basis=replace(counted.basis, findings=(*first, finding)))


def from_new_boundary(before: CountedLog, basis: Basis) -> CountedLog:
    """Returns the log under a new boundary, whose verdicts replace the stream's own up to its position."""
    assert basis.boundary
    position = basis.boundary.mark.position
    known = _added_duplicates(before, basis)
    is_later = F.col("log_position") > position
    findings = tuple(
        each._replace(
            duplicates=pin(without(each.duplicates, known)),
            verdicts=None if each.verdicts is None else pin(each.verdicts.where(is_later)),
        )
        for each in basis.findings
        if each.position > position or each.revision.voids > basis.settled.voids
    )
    verdicts = None if before.verdicts is None else before.verdicts.where(is_later)
    return replace(before, basis=replace(basis, findings=findings), verdicts=verdicts)


def _added_duplicates(before: CountedLog, basis: Basis) -> DataFrame:
    assert basis.boundary
    return read_duplicates(before.spark, before.lake, basis.boundary, _found_at(before))


def _found_at(counted: CountedLog) -> int:
    return counted.basis.boundary.found_at if counted.basis.boundary else 0


def judged_otherwise(
    before: CountedLog, after: CountedLog, pins: Pins
) -> tuple[list[DataFrame], list[DataFrame]]:
    """Returns the deliveries that only one of two boundaries has as duplicates, and as over a limit."""
    assert after.basis.boundary
    added = _added_duplicates(before, after.basis)
    pairs = [
        (
            union([added.limit(0), *before.own_duplicates], *DUPLICATE),
            union([added, *after.own_duplicates], *DUPLICATE),
        )
    ]
    if (new := after.excluded.limited) is not None:
        changed = read_verdicts(after.spark, after.lake, after.basis.boundary, _found_at(before))
        near = dated_near(union([changed, *before.own_verdicts], "ts"), 0)
        old = new.limit(0) if before.excluded.limited is None else before.excluded.limited
        pairs.append(
            (old.where(near).select(*DUPLICATE, "chart"), new.where(near).select(*DUPLICATE, "chart"))
        )
    differing = (pins.add(_in_only_one(*pair).select(DUPLICATE)) for pair in pairs)
    events = [
        after.log.where(dated_near(x, 0)).join(broadcast_if_few(x), DELIVERY, "left_semi") for x in differing
    ]
    return events[:1], events[1:]


def _in_only_one(old: DataFrame, new: DataFrame) -> DataFrame:
    both = old.withColumn("_side", F.lit(0)).union(new.withColumn("_side", F.lit(1)))
    sides = both.groupBy(old.columns).agg((F.min("_side") == F.max("_side")).alias("_is_alone"))
    return sides.where("_is_alone")


def displaced_copies(counted: CountedLog, displacing: DataFrame) -> DataFrame:
    """Returns the new losers among the copies of these deliveries, pinned."""
    times = displacing.select(F.explode(F.array("ts", "displaced_ts")).alias("ts"))
    near = counted.log.where(dated_near(times, 0))
    ids = near.join(broadcast_if_few(displacing), DELIVERY, "left_semi").select("event_id")
    copies = near.join(ids, "event_id", "left_semi")
    return find_duplicates(copies, counted.lake.deployment.duplicates, None, counted.excluded.duplicates)


def outdated_in_boundary(counted: CountedLog, revised: DataFrame | None, pins: Pins) -> DataFrame | None:
    """Returns the items whose rows in the boundary no longer hold, so that they need the whole log."""
    if (boundary := counted.basis.boundary) is None:
        return None
    frames = (frame for finding in counted.basis.findings for frame in finding.frames)
    parts = [frame.where(F.col("log_position") <= boundary.mark.position) for frame in frames]
    if not (parts := parts + ([] if revised is None else [revised])):
        return None
    items = pins.add(union(parts, "item_id").distinct())
    return None if items.isEmpty() else broadcast_if_few(items)
