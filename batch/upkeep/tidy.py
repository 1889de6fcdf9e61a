"""Takes the steps of the night's upkeep, in order."""

from dataclasses import dataclass

from hitparade.batch.job import Job
from hitparade.batch.upkeep.compaction import compact
from hitparade.batch.upkeep.retention import expire_rows, seal_events
from hitparade.batch.upkeep.vacuum import vacuum


@dataclass(frozen=True)
class Tidied:
    sealed_events: int
    merged_files: int
    vacuumed_bytes: int


def tidy(job: Job) -> Tidied:
    """The caller holds the batch lock."""
    job.report("applying retention")
    sealed = seal_events(job)
    expire_rows(job)
    job.report("compacting")
    merged = compact(job)
    job.report("vacuuming")
    return Tidied(sealed, merged, vacuum(job.lake))
