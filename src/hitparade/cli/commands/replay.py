"""`hitparade quarantine replay` moves rejects into the event log, once their cause is fixed."""

from argparse import Namespace

from hitparade.cli.sessions import spark_over
from hitparade.config.model import Deployment
from hitparade.core.console import counted, note, progress, warn
from hitparade.core.home import Home
from hitparade.ingest.messages import message_reader
from hitparade.ingest.replay import Replayed, replay
from hitparade.lake.quarantine import has_replayed_rows, rejects_by_position
from hitparade.lake.read_only import existing_lake

_MOST_REASONS = 20


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    read_messages = message_reader(deployment)
    lake = existing_lake(home.tables(deployment.name), deployment)
    count = sum(rejects_by_position(lake, options.reason).values())
    if not (count or has_replayed_rows(lake)):
        note(f"No reject has '{options.reason}' in its reason." if options.reason else "Nothing to replay.")
        return
    with (
        spark_over(lake, "quarantine") as spark,
        progress(f"Reading {counted(count, 'reject')} again"),
    ):
        outcome = replay(spark, lake, options.reason, read_messages)
    _report(outcome, deployment)


def _report(outcome: Replayed, deployment: Deployment) -> None:
    if reasons := outcome.unreadable.most_common(_MOST_REASONS):
        lines = "".join(f"\n  {count:>9,}  {reason}" for reason, count in reasons)
        warn(f"{counted(outcome.unreadable.total(), 'reject')} still cannot be read:{lines}")
    if outcome.lacking_file:
        warn(
            f"{counted(outcome.lacking_file, 'row')} cannot be read again without the file as it was loaded. "
            "Put it back at the path that `hitparade quarantine` shows."
        )
    for kind, count in outcome.passed_over.items():
        note(f"Passed over {counted(count, kind)}.")
    note(f"Replayed {counted(outcome.events, 'event')} into the log of {deployment.name}.")
