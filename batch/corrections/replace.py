"""Puts files in place of their earlier load, and of any other copy of their events."""

from pyspark.sql import functions as F

from hitparade.batch.corrections.unload import deliveries_of, require_unsealed
from hitparade.batch.corrections.withdrawal import stored_deliveries, withdraw
from hitparade.batch.job import Job
from hitparade.core.errors import InputError
from hitparade.events.files.staging import Staged
from hitparade.ingest.from_files import as_loads, receive_files, report_load
from hitparade.ingest.sifting import Choice, sift
from hitparade.lake.catalog import listed_attributes
from hitparade.lake.deliveries import Deliveries
from hitparade.lake.file_rows import forget_files, note_rows
from hitparade.lake.loads import Load, read_loads, record_loads, with_versions


def replace_load(job: Job, staged: Staged, choice: Choice) -> str:
    lake = job.lake
    loads = read_loads(job.lake)
    earlier = {source: _earlier(source, digest, loads) for source, digest in staged.digests.items()}
    chosen = list(dict.fromkeys(load for each in earlier.values() for load in each))
    require_unsealed(lake, chosen)
    digests = {load.digest for load in chosen}
    sifted = sift(staged, job.deployment, lake, choice, replaced=digests)
    if not staged.rows:
        raise InputError("every row is from another file. Take that back with `hitparade unload`.")
    staged.from_catalog = listed_attributes(lake)
    with receive_files(job.spark, staged, job.deployment) as deliveries:
        for source, replaced in earlier.items():
            if all(load.digest != staged.digests[source] for load in replaced):
                _require_covered(source, deliveries, replaced)
        is_theirs, rejects = deliveries_of(job, chosen)
        ids = deliveries.events.select("event_id", F.lit(True).alias("_is_replaced")).distinct()
        events = (
            stored_deliveries(job)[0].join(ids, "event_id", "left").where(is_theirs | F.col("_is_replaced"))
        )
        taken = withdraw(
            job,
            events,
            rejects,
            deliveries,
            why=f"load --replace {', '.join(source.removeprefix('file:') for source in earlier)}",
            loads=chosen,
            on_append=lambda position: record_loads(lake, as_loads(deliveries, staged, sifted, position)),
        )
    forget_files(lake, digests)
    note_rows(lake, sifted.take_rows())
    report_load(deliveries, job.deployment)
    return f"They replace {taken}."


def _earlier(source: str, digest: str, loads: list[Load]) -> list[Load]:
    """Returns the loads of the same content, or else the last one from that path."""
    last = [load.digest for load in loads if load.log_source == source][-1:]
    return with_versions([digest], loads) or with_versions(last, loads)


def _require_covered(source: str, deliveries: Deliveries, replaced: list[Load]) -> None:
    """Refuses a file that does not span the times of what it replaces.

    One path may hold each day's export in turn, and today's is no replacement for yesterday's.
    """
    new = deliveries.sources.get(source)
    first, last = (new.first_ts, new.last_ts) if new else (None, None)
    for load in replaced:
        if load.first_ts is None or load.last_ts is None:
            continue
        if first is None or last is None or load.first_ts < first or last < load.last_ts:
            raise InputError(
                f"{load.path}: what was loaded from there has events outside the times of this file, and "
                f"they would be lost. If they are wrong, run `hitparade unload --number "
                f"{load.log_position}`. Then load this file without --replace."
            )
