"""`hitparade stream` runs the speed layer."""

from argparse import Namespace
from contextlib import closing, nullcontext, suppress
from functools import partial

from hitparade.cli.options.words import read_as_of
from hitparade.cli.output import report_rejects
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, format_instant
from hitparade.core.console import counted, note, progress, timed_messages, warn
from hitparade.core.home import Home
from hitparade.ingest.messages import message_reader
from hitparade.lake.tables import Lake
from hitparade.news.telling import tell_once, telling
from hitparade.news.webhook import read_signers
from hitparade.runtime.kafka import Broker
from hitparade.runtime.spark.retries import with_retries
from hitparade.runtime.spark.session import SMALL_JOB_BYTES, spark_for
from hitparade.serving.connection import require_redis
from hitparade.streaming.loop import TickReport, run_ticks
from hitparade.streaming.metrics import StreamMetrics

_SMALL_TOPIC = 1_000_000


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment)
    message_reader(deployment)  # This refuses a bad schema file before Spark starts.
    if deployment.news and deployment.news.webhook:
        read_signers(deployment.news.webhook)  # This refuses a missing secret, likewise.
    require_redis(home.redis_url)
    starts, is_small = _look_at_kafka(home, deployment) if not deployment.source else (None, False)
    lake = Lake(home.tables(deployment.name), deployment)
    is_small = is_small and options.once and lake.size("events") < SMALL_JOB_BYTES
    metrics = StreamMetrics(deployment)
    with (
        nullcontext() if options.once else metrics.served(),
        spark_for(deployment, lake=lake.folder, small=is_small, lasting=not options.once) as spark,
    ):
        run = partial(run_ticks, spark, lake, home, as_of=as_of, accept_gap=options.accept_gap, starts=starts)
        origin = deployment.source.place if deployment.source else ", ".join(deployment.kafka.topics)
        if options.once:
            with progress(f"Reading {origin if deployment.source else 'Kafka'} and refreshing the boards"):
                (only,) = with_retries(lambda: list(run(once=True)))
            _report(only, as_of)
            tell_once(lake, home)
            return

        def on_start() -> None:
            metrics.note_start()
            note(f"Streaming from {origin}. Ctrl-C stops it.")

        def keep_ticking() -> None:
            on_lag = metrics.note_lag if deployment.metrics.port else None
            with closing(run(on_start=on_start, on_lag=on_lag)) as ticks:
                for report in ticks:
                    metrics.note_tick(report)
                    _report(report, as_of)

        with suppress(KeyboardInterrupt), timed_messages(), telling(lake, home):
            with_retries(keep_ticking, forget_after_s=3600)


def _look_at_kafka(home: Home, deployment: Deployment) -> tuple[dict[str, int], bool]:
    """Returns where `kafka.start` lies, and whether the topics are small, before Spark takes its time."""
    broker = Broker(home.kafka, deployment.kafka)
    broker.ensure_topics()
    partitions = broker.partitions()
    messages = sum(partition.end_offset - partition.first_offset for partition in partitions)
    return broker.start_offsets(partitions), messages < _SMALL_TOPIC


def _report(report: TickReport, as_of: Instant | None) -> None:
    report_rejects(report.rejected)
    for kind, count in report.passed_over.items():
        note(f"Passed over {counted(count, kind)}.")
    if report.conflicts:
        warn(
            f"{counted(report.conflicts, 'conflict')}: one event_id stands on several items, and only the "
            "first counts. If the id is an order's number, build one with `unique`."
        )
    if tick := report.tick:
        boards = counted(tick.published.boards - tick.published.superseded, "board")
        events = counted(report.events, "event")
        if tick.entries:
            boards += f", {counted(tick.entries, 'score')} written"
        note(
            f"As of {format_instant(tick.mark.as_of)}: {events}, {boards}, {report.seconds:.1f} s",
            events=report.events,
            seconds=round(report.seconds, 3),
        )
        if as_of is not None and as_of < tick.mark.as_of:
            warn("--as-of is before the last batch run, so that run's time was used: boards never go back")
        elif as_of is not None and tick.published.superseded:
            note(f"Redis keeps {counted(tick.published.superseded, 'board')} of a later version.")
