"""Reads again the messages that the stream received in a span, and puts them in place of the old reading."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.corrections.withdrawal import stored_deliveries, withdraw
from hitparade.batch.job import Job
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, format_instant
from hitparade.core.console import counted, warn
from hitparade.core.errors import InputError
from hitparade.ingest.reread import KAFKA_ORIGIN, receive_again
from hitparade.lake.withdrawals import ORIGIN
from hitparade.ranking.columns import at
from hitparade.ranking.pinning import Pins
from hitparade.runtime.kafka import Broker


def reread(job: Job, broker: Broker, first: Instant, last: Instant) -> str:
    span = f"from {format_instant(first)} to {format_instant(last)}"
    is_since = F.col("log_source").startswith("kafka:") & (F.col("arrived_at") >= at(first))
    is_within = F.col("arrived_at") < at(last)
    events, rejects = (each.where(is_since) for each in stored_deliveries(job))
    with Pins() as pins:
        rows = events.select(*ORIGIN, "arrived_at").union(rejects.select(*ORIGIN, "arrived_at"))
        # The stream may append while this runs, so the messages are chosen once.
        stored = pins.add(rows.join(rows.where(is_within), KAFKA_ORIGIN, "left_semi").distinct())
        if stored.isEmpty():
            raise InputError(f"The stream received nothing {span}. The span goes by arrival, not by `ts`.")
        events, rejects = (each.join(stored, ORIGIN, "left_semi") for each in (events, rejects))
        if _has_reused_offsets(stored, events, job.deployment):
            raise InputError(f"Kafka has given the offsets of the messages {span} to others since.")
        firsts = (F.min(name).alias(name) for name in ("log_position", "arrived_at"))
        wanted = pins.add(stored.groupBy(KAFKA_ORIGIN).agg(*firsts))
        with receive_again(wanted, job.log.head(), broker, job.deployment) as deliveries:
            withdraw(job, events, rejects, deliveries, why=f"reread {span}")
    for reason, count in deliveries.rejected.most_common(20):
        warn(f"{counted(count, 'message')} quarantined: {reason}")
    return f"Read {counted(deliveries.count, 'event')} again, {span}."


def _has_reused_offsets(stored: DataFrame, events: DataFrame, deployment: Deployment) -> bool:
    """Tells whether two messages have one offset, as after a topic was made again.

    Under `each`, a replay brings a part of a message to a later position. Its time shows that it is the same.
    """
    if deployment.each:
        stored = events.groupBy(ORIGIN).agg(F.min("ts")).drop("log_position").distinct()
    return not stored.groupBy(KAFKA_ORIGIN).count().where(F.col("count") > 1).isEmpty()
