"""Holds what the batch commands share: their Spark, and the lines that say what a run did."""

from collections.abc import Iterator
from contextlib import contextmanager

from hitparade.batch.hourly import HourlyResult
from hitparade.batch.job import Job
from hitparade.cli.sessions import spark_over
from hitparade.core.clock import format_instant
from hitparade.core.console import counted, note, progress
from hitparade.core.errors import BlockedError
from hitparade.core.home import Home
from hitparade.lake.runs import Run, latest_full_run, read_runs
from hitparade.lake.tables import Lake
from hitparade.news.telling import tell_once
from hitparade.schemas.marks import Revision
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys
from hitparade.serving.owner import published_stamps
from hitparade.streaming.rebuild import rebuild_boards


@contextmanager
def batch_job(lake: Lake, task: str, *, force: bool, redefines_finals: bool = False) -> Iterator[Job]:
    with (
        spark_over(lake, may_grow=bool(lake.deployment.source)) as spark,
        progress(task) as report,
    ):
        job = Job(spark, lake, report, force, redefines_finals)
        before = latest_full_run(read_runs(lake))
        try:
            yield job
        except BlockedError:
            _correct_live_boards(job, before)
            _tell_news(lake, before)
            raise
        _correct_live_boards(job, before)
    if latest_full_run(read_runs(lake)) != before:  # A backfill publishes nothing, and may have no Redis.
        _tell_news(lake, before)


def _tell_news(lake: Lake, before: Run | None) -> None:
    tell_once(lake, Home.from_environment(), before.mark.as_of if before else None)


def _correct_live_boards(job: Job, before: Run | None) -> None:
    """Live boards of a later time outrank a run's. With no stream running, they would stay wrong."""
    lake = job.lake
    after = latest_full_run(read_runs(job.lake))
    if not after or after.revision == (before.revision if before else Revision()) or lake.is_locked("stream"):
        return
    with connect(url := Home.from_environment().redis_url) as client:
        latest = max(
            published_stamps(client, Keys(lake.deployment.name)), key=lambda s: s.version, default=None
        )
    if latest and latest.layer == "live":
        job.report("correcting the live boards")
        rebuild_boards(job.spark, lake, url, latest.as_of)


def report_backfill(run: Run) -> None:
    time = format_instant(run.mark.as_of)
    note(f"Stored a snapshot as of {time}. It is a backfill, so Redis keeps its later boards.")


def report_run(result: HourlyResult) -> None:
    published = result.published
    record = result.reconciliation
    if published is None:
        report_backfill(result.run)
        return
    time = format_instant(result.run.mark.as_of)
    note(f"Stored a snapshot of {counted(published.boards, 'board')} as of {time}, now in Redis.")
    if published.superseded:
        note(f"Redis keeps {counted(published.superseded, 'later board')} from the stream.")
    if account := record.account:
        note(
            f"Received {account.received:,}: {account.counted:,} counted, "
            f"{account.duplicates:,} duplicate, {account.quarantined:,} quarantined."
        )
        if account.displaced:
            note(
                f"Took back {counted(account.displaced, 'event')} that had counted, and proved to be a copy."
            )
    if drift := record.drift:
        repaired = f"repaired {counted(drift.repaired_items, 'item')} ({drift.drift_cause})"
        outcome = repaired if drift.drift_cause else "no drift"
        note(f"Recounted {counted(drift.audited_days, 'day')}: {outcome}.")
    if live := record.live:
        errors = f"{live.live_overlap:.1%} overlap, scores up to {live.live_score_error:.2%} off"
        outcome = f"{errors} ({live.live_cause})" if live.live_cause else "exact"
        note(f"Compared {counted(live.live_boards, 'live board')}: {outcome}.")
