"""`hitparade send` produces files to Kafka. It needs no Spark, since the stream validates what it sends."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import suppress

from hitparade.config.model import Deployment
from hitparade.core.console import counted, note, progress, warn
from hitparade.core.delta_access import has_table
from hitparade.core.errors import InputError, UnavailableError
from hitparade.core.home import Home
from hitparade.events.files.messages import staged_messages
from hitparade.events.files.staging import Staged, check_columns, stage
from hitparade.health.slips import require_own_redis
from hitparade.ingest.sifting import Choice, has_rows_without_ids, loaded_digests, sift
from hitparade.lake.catalog import listed_attributes
from hitparade.lake.file_rows import note_rows
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.tables import Lake
from hitparade.runtime.kafka import LARGEST_MESSAGE, Broker
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys

_REPORT_EVERY = 10_000


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    deployment.require_kafka("send files. Use `hitparade load`")
    if deployment.kafka.has_schemas:
        raise InputError(
            f"`send` writes JSON, and {deployment.kafka.topics[0]} holds {deployment.kafka.format.title()}. "
            "Use `hitparade load` to put files straight into the event log."
        )
    tables = home.tables(deployment.name)
    with stage(options.files, deployment, unwanted=loaded_digests(tables, deployment)) as staged:
        if has_table(tables / "events"):
            staged.from_catalog = listed_attributes(ReadOnlyLake(tables, deployment))
        broker = Broker(home.kafka, deployment.kafka)
        if staged.rows:
            _check(staged, deployment, broker)
            _sift(staged, deployment, home, options.overlap)
        if staged.rows:
            _send(staged, deployment, broker)
        else:
            note("Nothing is new, so nothing was sent.")


def _check(staged: Staged, deployment: Deployment, broker: Broker) -> None:
    if not staged.complete_rows:
        required = " and ".join(deployment.fields[name].source for name in ("item_id", "ts"))
        raise InputError(f"no row could be read: none has both {required}")
    broker.ensure_topics()
    check_columns(staged, deployment, lambda: _may_count(staged, deployment))


def _sift(staged: Staged, deployment: Deployment, home: Home, choice: Choice) -> None:
    """Rows are noted before they are sent, so one that is sent again keeps its id, whenever this dies."""
    tables = home.tables(deployment.name)
    if has_rows_without_ids(staged, deployment):
        # Only the deployment's own lake knows which of them are old.
        found = ReadOnlyLake(tables, deployment) if has_table(tables / "events") else None
        with suppress(UnavailableError), connect(home.redis_url) as client:
            require_own_redis(client, Keys(deployment.name), tables, found)
        lake = Lake(tables, deployment)
        with lake.lock("load", "A load"):
            note_rows(lake, sift(staged, deployment, lake, choice).rows)
    elif has_table(tables / "seals"):  # Events with ids need no write access to the lake.
        sift(staged, deployment, ReadOnlyLake(tables, deployment), choice)


def _send(staged: Staged, deployment: Deployment, broker: Broker) -> None:
    try:
        with progress(f"Sending {counted(staged.rows, 'row')}") as report, broker.producer() as send:
            send(_encoded(staged, deployment, report))
    except UnavailableError as error:
        raise UnavailableError(f"{error} Then send the files again: what was sent counts once.") from None
    note(f"Sent {counted(staged.rows, 'message')} to {deployment.kafka.topics[0]}.")


def _may_count(staged: Staged, deployment: Deployment) -> bool:
    absent = deployment.fields.keys() - staged.fields - {"event_id"}
    lacking = {name.lower() for name in absent}
    fields = {name.lower() for name in deployment.fields}
    return any(
        absent.isdisjoint(set(chart.by) - set(chart.rollup))
        and not any(expression.fails_without(lacking, fields) for expression in (chart.where, chart.value))
        for chart in deployment.charts.values()
    )


def _encoded(
    staged: Staged, deployment: Deployment, report: Callable[[str], None]
) -> Iterator[tuple[str | None, bytes]]:
    for number, (key, text) in enumerate(staged_messages(staged, deployment), start=1):
        value = text.encode()
        if len(value) > LARGEST_MESSAGE:
            warn(f"row {number:,} is over {LARGEST_MESSAGE:,} bytes: its start is sent, for the quarantine")
            value = value[: LARGEST_MESSAGE // 2].decode(errors="ignore").encode()
        if number % _REPORT_EVERY == 0:
            report(f"{number * 100 // staged.rows}%")
        yield key, value
