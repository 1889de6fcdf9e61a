"""Finds the deliveries that repeat an event. Of those with one id, the earliest or latest `ts` counts.

A delivery is one row of the log. The one that counts beats its copies, which are the losers or duplicates.

A copy that is held for review beats no other until it is approved. So an approval can only add duplicates,
and a delivery that is known to be one stays one.
"""

from collections.abc import Iterable

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from hitparade.config.model import Duplicates
from hitparade.core.clock import DAY, SECOND, Duration, Instant
from hitparade.ranking.columns import HASH, any_of, between, period_start
from hitparade.ranking.pinning import Pins, broadcast_if_few, pin
from hitparade.ranking.suspects import EARLIER_AT, find_suspects, id_hash
from hitparade.schemas.events import HELD

DELIVERY = ["log_position", "log_sequence"]
REVISED = ["ts", "item_id", "log_position"]
"""These columns find the deliveries of a revised event in the log."""

_MOST_RANGES = 32
_NARROWEST_SPAN = 600 * SECOND


def find_duplicates(
    arrived: DataFrame,
    rule: Duplicates,
    earlier: DataFrame | None = None,
    known_duplicates: DataFrame | None = None,
    suspects: DataFrame | None = None,
) -> DataFrame:
    """Returns the new losers, pinned, among `arrived` and those of `earlier` that share an id with them.

    Only hashes of the ids are shuffled. An equal hash makes a suspect; the ids decide. The caller may
    have found the `suspects` already.
    """
    with Pins() as pins:
        suspects = pins.add(find_suspects(arrived, earlier) if suspects is None else suspects)
        deliveries = arrived
        if earlier is not None:
            appends = suspects.select(EARLIER_AT).where(F.col(EARLIER_AT) > 0).distinct().collect()
            ranges = merge_ranges(sorted((at, at + 1) for (at,) in appends), _MOST_RANGES)
            has_suspects = any_of(F.col("log_position").between(start, end - 1) for start, end in ranges)
            deliveries = arrived.unionByName(earlier.where(has_suspects))
        return _losers(deliveries, rule, broadcast_if_few(suspects.select(HASH)), known_duplicates)


def _losers(
    deliveries: DataFrame, rule: Duplicates, suspects: DataFrame, known_duplicates: DataFrame | None
) -> DataFrame:
    """Returns the new losers, pinned, among the deliveries whose id has a suspect's hash."""
    held = [HELD] if HELD in deliveries.columns else []
    hashed = deliveries.select("event_id", "item_id", "ts", *DELIVERY, id_hash(), *held)
    ordered = hashed.join(suspects, HASH, "left_semi").withColumn("_is_beaten", is_beaten(hashed, rule, HASH))
    later = ordered.where("_is_beaten").select("ts", *DELIVERY, "item_id")
    return pin(later if known_duplicates is None else without(later, known_duplicates))


def is_beaten(deliveries: DataFrame, rule: Duplicates, *grouping: str) -> Column:
    """Holds for a delivery if another copy counts in its place. `grouping` only spares a shuffle."""
    is_held = F.coalesce(HELD, F.lit(False)) if HELD in deliveries.columns else F.lit(False)
    copies = Window.partitionBy(*grouping, "event_id").orderBy(
        *map(F.desc if rule == "latest" else F.asc, ["ts", *DELIVERY])
    )
    return F.coalesce(
        F.bool_or(~is_held).over(copies.rowsBetween(Window.unboundedPreceding, -1)), F.lit(False)
    )


def duplicates_after_review(
    log: DataFrame, rule: Duplicates, revised: DataFrame, known_duplicates: DataFrame
) -> DataFrame:
    """Returns the new losers, pinned, among the copies of the `revised` events that were moderated."""
    decided = broadcast_if_few(revised.where("is_moderated").select(REVISED))
    # A decision on an event names every copy of it, however far apart they are.
    return find_duplicates(log.join(decided, REVISED, "left_semi"), rule, None, known_duplicates)


def count_conflicts(log: DataFrame, duplicates: DataFrame) -> int:
    """Counts the duplicates that name another item than the copy that counts, if that is dated near them."""
    if duplicates.isEmpty():
        return 0
    near = log.where(dated_near(duplicates, DAY))
    later = near.join(broadcast_if_few(duplicates.select(DELIVERY)), DELIVERY, "left_semi")
    copies = near.join(later, "event_id", "left_semi")
    counting = copies.groupBy("event_id").agg(
        F.min_by("item_id", F.struct("ts", *DELIVERY)).alias("counting")
    )
    return later.select("event_id", "item_id").join(counting, "event_id").where("item_id <> counting").count()


def without(deliveries: DataFrame, duplicates: DataFrame) -> DataFrame:
    return deliveries.join(broadcast_if_few(duplicates.select(DELIVERY)), DELIVERY, "left_anti")


def dated_near(events: DataFrame, distance: Duration) -> Column:
    """Holds for every `ts` within `distance` of one of the events, in ranges by which Delta skips files."""
    return within((first - distance, last + distance + 1) for first, last in time_spans(events, distance))


def time_spans(events: DataFrame, width: Duration) -> list[tuple[Instant, Instant]]:
    """Returns the first and the last `ts` in each stretch of that width, or of ten minutes at least."""
    time = F.unix_micros("ts")
    period = period_start(max(width, _NARROWEST_SPAN))
    return [
        (first, last) for _, first, last in events.groupBy(period).agg(F.min(time), F.max(time)).collect()
    ]


def within(ranges: Iterable[tuple[Instant, Instant]]) -> Column:
    """Holds in these ranges, and in their narrowest gaps if they are many."""
    return any_of(between(start, end) for start, end in merge_ranges(sorted(ranges), _MOST_RANGES))


def merge_ranges(ranges: list[tuple[Instant, Instant]], most: int) -> list[tuple[Instant, Instant]]:
    """Covers sorted ranges with up to `most`, leaving the widest gaps open."""
    if not ranges:
        return []
    gaps = [(ranges[i][0] - ranges[i - 1][1], i) for i in range(1, len(ranges))]
    cuts = sorted(i for width, i in sorted(gaps, reverse=True)[: most - 1] if width > 0)
    return [(ranges[a][0], ranges[b - 1][1]) for a, b in zip([0, *cuts], [*cuts, len(ranges)], strict=True)]
