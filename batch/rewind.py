"""Removes what jobs with a fast clock have left in the lake. No event is touched."""

from hitparade.batch.job import Job
from hitparade.batch.upkeep.chunks import rewrite
from hitparade.core.clock import Instant, to_datetime, to_instant
from hitparade.lake.frames import sql_time


def rewind(job: Job, as_of: Instant) -> int:
    """Returns how many runs it took back. It can be repeated, and its caller holds the batch lock."""
    job.sealed(as_of)  # Refuses a time whose boards would need events that retention has removed.
    for table in ("snapshots", "restatements", "totals"):
        rewrite(job, table, f"as_of > {sql_time(as_of)}", into_files=0)
    job.log.new_position(latest_arrival=as_of)
    _cut(job, "reconciliations", as_of)
    return _cut(job, "runs", as_of)


def _cut(job: Job, table: str, as_of: Instant) -> int:
    rows = job.lake.rows(table)
    kept = [row for row in rows if to_instant(row["as_of"]) <= as_of]
    for row in kept:
        row["finished_at"] = min(row["finished_at"], to_datetime(as_of + 999_999))
        if table == "runs" and len(kept) < len(rows):
            # A later run may have replaced the exclusions that go with its standings, or vacuumed those.
            row["is_spent"] = True
    job.lake.add_rows(table, kept, replacing="as_of IS NOT NULL")
    return len(rows) - len(kept)
