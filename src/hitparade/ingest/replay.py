"""Reads rejects again, and moves those that are now readable into the event log."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.core.clock import now
from hitparade.events.passing import PASSED_OVER, take_passed_over
from hitparade.ingest.clean import clean
from hitparade.ingest.from_quarantine import message_bytes, reject_rows
from hitparade.ingest.messages import MessageReader
from hitparade.lake.frames import read_table
from hitparade.lake.log import REJECT, EventLog
from hitparade.lake.quarantine import has_replayed_rows, rejects_by_position, waiting
from hitparade.lake.revisions import in_effect
from hitparade.lake.tables import Lake
from hitparade.ranking.pinning import Pins

REJECTS_AT_ONCE = 200_000
"""One append takes this many, since a stream has to wait for it. Those of one position are never split."""


@dataclass
class Replayed:
    events: int = 0
    unreadable: Counter[str] = field(default_factory=Counter)
    passed_over: Counter[str] = field(default_factory=Counter)
    lacking_file: int = 0
    """This many rows cannot be read again without their file, which is gone, changed or refused."""


def replay(spark: SparkSession, lake: Lake, reason: str, read_messages: MessageReader) -> Replayed:
    """Replays the rejects whose reason contains the text `reason`."""
    log = EventLog(spark, lake)
    outcome = Replayed()
    with lake.lock("replay", "Another replay"):
        if has_replayed_rows(lake):
            log.drop_replayed_rejects()
        for first, last in _spans(rejects_by_position(lake, reason)):
            is_wanted = F.col("log_position").between(first, last) & F.col("reason").contains(reason)
            with Pins() as pins:
                rejects = pins.add(_numbered(spark, lake, is_wanted))
                with reject_rows(rejects, lake.deployment, read_messages, lake.folder) as rows:
                    arrival = now()
                    cleaned = pins.add(clean(rows, lake.deployment, arrival))
                reasons = Counter(dict(map(tuple, cleaned.groupBy("_reason").count().collect())))
                outcome.lacking_file += rejects.join(cleaned, "log_sequence", "left_anti").count()
                count = reasons.pop(None, 0)
                outcome.passed_over += take_passed_over(reasons)
                verdicts = _changes(cleaned, rejects)
                if count or not verdicts.isEmpty():
                    events = cleaned.where(F.col("_reason").isNull()).drop("_reason", "_raw")
                    if lake.deployment.each:  # A reject may have become several events.
                        events = _renumbered(events, "log_sequence", "event_id")
                    log.append_replayed(events, count, arrival, verdicts)
            outcome.events += count
            outcome.unreadable += reasons
    return outcome


def _spans(counts: Mapping[int, int]) -> Iterator[tuple[int, int]]:
    positions = list[int]()
    size = 0
    for position, count in counts.items():
        if positions and size + count > REJECTS_AT_ONCE:
            yield positions[0], positions[-1]
            positions = []
            size = 0
        positions.append(position)
        size += count
    if positions:
        yield positions[0], positions[-1]


def _numbered(spark: SparkSession, lake: Lake, is_wanted: Column) -> DataFrame:
    """Numbers the rejects in the order of their arrival, which decides between copies of an event."""
    rejects = in_effect(read_table(spark, lake, "quarantine"), lake).where(is_wanted).where(waiting(lake))
    return _renumbered(rejects, *REJECT)


def _renumbered(rows: DataFrame, *order: str) -> DataFrame:
    return rows.orderBy(*order).withColumn("log_sequence", F.monotonically_increasing_id())


def _changes(cleaned: DataFrame, rejects: DataFrame) -> DataFrame:
    """Returns the changed verdicts for `append_replayed`. A row keeps its text, and a message its bytes."""
    # A record stays whole while any of its elements is unreadable. The others keep their ids, so count once.
    reason = F.when(~F.col("_reason").startswith(PASSED_OVER), F.col("_reason"))
    text = F.when(F.count("*") == 1, F.first("_raw"))
    verdicts = cleaned.groupBy("log_sequence").agg(F.min(reason).alias("_reason"), text.alias("_raw"))
    judged = rejects.join(verdicts, "log_sequence")
    changed = judged.where(~F.col("_reason").eqNullSafe(F.col("reason")))
    return changed.select(
        *REJECT,
        F.col("raw").alias("old_raw"),
        F.col("_reason").alias("reason"),
        F.coalesce(F.when(message_bytes().isNotNull(), F.col("_raw")), "raw").alias("raw"),
        message_bytes().alias("message"),
    ).dropDuplicates([*REJECT, "old_raw"])  # The log may hold a file that was named twice in one load.
