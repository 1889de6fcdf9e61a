"""Merges small files with their neighbours.

Delta's own compaction would mix old rows with new ones, and the jobs could skip no file by position or time.
"""

from itertools import groupby

from hitparade.batch.job import Job
from hitparade.batch.upkeep.chunks import rewrite, table_files
from hitparade.lake.pieces import CHUNK_BYTES, CHUNKED_TABLES, FEWEST_FILES, packed, pieces

_DRIVER_TABLES = ("runs", "reconciliations", "loads", "file_rows", "seals", "definitions", "moderation")


def compact(job: Job) -> int:
    """Returns the number of files that were merged."""
    merged = 0
    for table in CHUNKED_TABLES:
        stretches = groupby(pieces(table, table_files(job, table)), lambda piece: piece.has_small_files)
        for chunk in [chunk for is_small, stretch in stretches if is_small for chunk in packed(stretch)]:
            if chunk.files >= FEWEST_FILES:
                rewrite(job, table, chunk.condition, into_files=-(-chunk.size // CHUNK_BYTES))
                merged += chunk.files
    for table in _DRIVER_TABLES:
        if len(table_files(job, table)) >= FEWEST_FILES:
            merged += job.lake.writable(table).optimize.compact()["numFilesRemoved"]
    if len(table_files(job, "landed")) >= FEWEST_FILES:
        with job.lake.lock("load"):  # Its writers replace rows, which would fail beside a merge.
            merged += job.lake.writable("landed").optimize.compact()["numFilesRemoved"]
    return merged
