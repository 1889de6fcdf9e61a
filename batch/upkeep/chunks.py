"""Rewrites a table a few files at a time, so that the stream never waits long for its turn to append."""

import json
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame

from hitparade.batch.job import Job
from hitparade.lake.frames import read_stored, save


def table_files(job: Job, table: str) -> list[dict[str, Any]]:
    """Returns each file's statistics. Times are instants, since a stray one may not fit in a datetime."""
    files = job.lake.files(table)
    plain = [
        field.with_type(pa.int64()) if pa.types.is_timestamp(field.type) else field for field in files.schema
    ]
    return list(files.cast(pa.schema(plain)).to_pylist())


def rewrite(
    job: Job,
    table: str,
    condition: str,
    *,
    into_files: int,
    change: Callable[[DataFrame], DataFrame] = lambda rows: rows,
) -> None:
    """Stores the rows that meet the condition again, after a `change`, or with no files, removes them."""
    with job.lake.lock("log") if table in ("events", "quarantine") else nullcontext():
        # As stored: with the fields that the deployment has lost, and without those it has gained.
        stored = read_stored(job.spark, job.lake, table)
        rows = change(stored.where(condition)).coalesce(into_files) if into_files else stored.limit(0)
        writer = rows.write.format("delta").mode("overwrite").option("replaceWhere", condition)
        # Readers look for the note in the latest commits, and old ones are deleted.
        note = json.dumps(asdict(job.log.head())) if table == "events" else job.lake.last_note(table)
        save(writer.option("userMetadata", note) if note else writer, job.lake, table)
