"""`hitparade reread` reads a span of Kafka again, under today's deployment."""

from argparse import Namespace

from hitparade.batch.corrections.reread import reread
from hitparade.cli.commands.correction import correct
from hitparade.cli.options.words import read_instant
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant, now
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.ingest.messages import message_reader
from hitparade.lake.read_only import existing_lake
from hitparade.lake.seals import read_seal, warn_of_sealed
from hitparade.runtime.kafka import Broker


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    deployment.require_kafka("read Kafka again")
    first = read_instant("--from", options.first, deployment)
    last = read_instant("--to", options.last, deployment) if options.last else now()
    if first >= last:
        raise InputError("--from must be before --to, and in the past")
    message_reader(deployment)  # This refuses a bad schema file before Spark starts.
    lake = existing_lake(home.tables(deployment.name), deployment)
    if (seal := read_seal(lake)) and first < seal.mark.as_of:
        raise InputError(
            f"--from: retention has sealed the events before {format_instant(seal.mark.as_of)}, "
            "so they cannot be read again. Start at that time, or later."
        )
    broker = Broker(home.kafka, deployment.kafka)
    correct(options, lake, home, "Reading Kafka again", lambda job: reread(job, broker, first, last))
    if seal and first <= seal.mark.last_arrival:  # Late events of the span may be among the sealed ones.
        warn_of_sealed(lake)
