"""What the batch commands share: their Spark, and the lines that say what a run did."""

from collections.abc import Iterator
from contextlib import contextmanager

from hitparade.batch.hourly import HourlyResult
from hitparade.batch.job import Job
from hitparade.clock import format_instant
from hitparade.console import counted, note, progress
from hitparade.lake.runs import Run
from hitparade.lake.tables import Lake
from hitparade.spark.session import SMALL_JOB_BYTES, spark_for


@contextmanager
def batch_job(lake: Lake, task: str, *, force: bool) -> Iterator[Job]:
    with (
        spark_for(lake.deployment, lake=lake.folder, small=lake.size("events") < SMALL_JOB_BYTES) as spark,
        progress(task) as report,
    ):
        yield Job(spark, lake, report, force)


def report_backfill(run: Run) -> None:
    time = format_instant(run.mark.as_of)
    note(f"Stored a snapshot as of {time}. It is a backfill, so Redis keeps its later boards.")


def report_run(result: HourlyResult) -> None:
    published, record = result.published, result.reconciliation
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
    if drift := record.drift:
        repaired = f"repaired {counted(drift.repaired_items, 'item')} ({drift.drift_cause})"
        outcome = repaired if drift.drift_cause else "no drift"
        note(f"Recounted {counted(drift.audited_days, 'day')}: {outcome}.")
    if live := record.live:
        errors = f"{live.live_overlap:.1%} overlap, scores up to {live.live_score_error:.2%} off"
        outcome = f"{errors} ({live.live_cause})" if live.live_cause else "exact"
        note(f"Compared {counted(live.live_boards, 'live board')}: {outcome}.")
