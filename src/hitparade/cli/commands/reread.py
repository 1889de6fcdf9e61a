"""`hitparade reread`: the messages that the stream received in a span, under today's deployment."""

from argparse import Namespace

from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.batch.withdrawal import stored_deliveries, withdraw
from hitparade.cli.commands.correction import correct
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, format_instant, now, parse_instant
from hitparade.core.console import counted, warn
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.ingest.messages import message_reader
from hitparade.ingest.reread import KAFKA_ORIGIN, receive_again
from hitparade.lake.read_only import existing_lake
from hitparade.lake.seals import read_seal, warn_of_sealed
from hitparade.lake.withdrawals import ORIGIN
from hitparade.ranking.columns import at
from hitparade.ranking.pinning import Pins
from hitparade.runtime.kafka import Broker


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    first = _read_time("--from", options.first, deployment)
    last = _read_time("--to", options.last, deployment) if options.last else now()
    if first >= last:
        raise InputError("--from must be before --to, and in the past")
    message_reader(deployment)  # refuses a bad schema file before Spark starts
    lake = existing_lake(home.tables(deployment.name), deployment)
    if (seal := read_seal(lake)) and first < seal.mark.as_of:
        raise InputError(
            f"--from: retention has sealed the events before {format_instant(seal.mark.as_of)}, "
            "so they cannot be read again. Start at that time, or later."
        )
    broker = Broker(home.kafka, deployment.kafka)
    correct(options, lake, home, "Reading Kafka again", lambda job: _reread(job, broker, first, last))
    if seal and first <= seal.mark.last_arrival:  # late events of the span may be among them
        warn_of_sealed(lake)


def _read_time(option: str, text: str, deployment: Deployment) -> Instant:
    try:
        return parse_instant(text, deployment.zone)
    except ValueError as error:
        raise InputError(f"{option}: {error}") from None


def _reread(job: Job, broker: Broker, first: Instant, last: Instant) -> str:
    span = f"from {format_instant(first)} to {format_instant(last)}"
    is_since = F.col("log_source").startswith("kafka:") & (F.col("arrived_at") >= at(first))
    is_within = F.col("arrived_at") < at(last)
    events, rejects = (each.where(is_since) for each in stored_deliveries(job))
    with Pins() as pins:
        since = events.select(*ORIGIN, "arrived_at").union(rejects.select(*ORIGIN, "arrived_at"))
        # The stream may append while this runs, so the messages are chosen once.
        if (wanted := pins.add(since.where(is_within))).isEmpty():
            raise InputError(f"The stream received nothing {span}. The span goes by arrival, not by `ts`.")
        if (
            since.join(wanted, KAFKA_ORIGIN, "left_semi").count()
            > wanted.select(KAFKA_ORIGIN).distinct().count()
        ):
            raise InputError(f"Kafka has given the offsets of the messages {span} to others since.")
        with receive_again(wanted, job.log.head(), broker, job.deployment) as deliveries:
            events, rejects = (each.join(wanted, ORIGIN, "left_semi") for each in (events, rejects))
            withdraw(job, events, rejects, deliveries, why=f"reread {span}")
    for reason, count in deliveries.rejected.most_common(20):
        warn(f"{counted(count, 'message')} quarantined: {reason}")
    return f"Read {counted(deliveries.count, 'event')} again, {span}."
