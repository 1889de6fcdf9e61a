"""`hitparade load`: files into the event log, all of them in one commit."""

import sys
from argparse import Namespace

from pyspark.sql import SparkSession

from hitparade.charts.deliveries import Deliveries
from hitparade.clock import to_datetime
from hitparade.config.model import Deployment
from hitparade.console import counted, note, progress, warn
from hitparade.errors import InputError
from hitparade.files.staging import Staged, stage
from hitparade.home import Home
from hitparade.ingest.from_files import receive_files
from hitparade.jobs.runner import submit
from hitparade.lake.log import EventLog
from hitparade.lake.seals import read_seal
from hitparade.lake.tables import Lake
from hitparade.spark.session import SMALL_JOB_BYTES, spark_for

_MOST_WARNINGS = 5


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    home.lake.mkdir(parents=True, exist_ok=True)
    with (
        stage(options.files, deployment, within=home.lake) as staged,
        spark_for(deployment, lake=True, small=staged.size < SMALL_JOB_BYTES) as spark,
    ):
        load_files(spark, staged, Lake(home.tables(deployment.name), deployment))


def load_files(spark: SparkSession, staged: Staged, lake: Lake) -> None:
    _refuse_sealed_files(staged, lake)
    with (
        progress(f"Loading {counted(staged.rows, 'row')}"),
        receive_files(spark, staged, lake.deployment) as deliveries,
    ):
        head = EventLog(spark, lake).append(deliveries)
    _record_loads(deliveries, staged, lake, head.position)
    rejected = f", and {counted(n, 'row')} into quarantine" if (n := deliveries.rejected.total()) else ""
    note(f"Loaded {counted(deliveries.count, 'event')} into the log of {lake.deployment.name}{rejected}.")


def _refuse_sealed_files(staged: Staged, lake: Lake) -> None:
    if (seal := read_seal(lake)) is None:
        return
    horizon = to_datetime(seal.mark.as_of)
    loads = lake.rows("loads")
    sealed = {
        row["digest"]
        for row in loads
        if row["log_position"] <= seal.mark.position and row["first_ts"] < horizon
    }
    for name, digest in staged.digests.items():
        if digest in sealed:
            raise InputError(
                f"{name.removeprefix('file:')} was loaded before, and retention has since removed its "
                "older events. They still count in the totals, and would count twice. Nothing was loaded."
            )


def _record_loads(deliveries: Deliveries, staged: Staged, lake: Lake, position: int) -> None:
    """Warns of a file without ids whose times overlap an earlier load's: a row in both counts twice."""
    earlier, loads, overlaps = lake.rows("loads"), [], []
    for name, source in sorted(deliveries.sources.items()):
        if source.first_ts is None or source.last_ts is None:
            continue
        first, last, digest = to_datetime(source.first_ts), to_datetime(source.last_ts), staged.digests[name]
        loads.append(
            {
                "log_position": position,
                "log_source": name,
                "digest": digest,
                "first_ts": first,
                "last_ts": last,
            }
        )
        overlapping = [load for load in earlier if load["first_ts"] <= last and first <= load["last_ts"]]
        if any(load["digest"] == digest for load in overlapping):
            overlaps.append(f"{name.removeprefix('file:')} was loaded before; its events count once")
        elif overlapping and source.lacks_ids:
            overlaps.append(
                f"{name.removeprefix('file:')} has no event ids, and its times overlap those of "
                f"{overlapping[0]['log_source'].removeprefix('file:')}, loaded earlier. "
                "A row that is in both counts twice."
            )
    lake.add_rows("loads", loads)
    for overlap in overlaps[:_MOST_WARNINGS]:
        warn(overlap)
    if len(overlaps) > _MOST_WARNINGS:
        warn(f"{counted(len(overlaps) - _MOST_WARNINGS, 'more file')} overlap earlier loads")


if __name__ == "__main__":
    sys.exit(submit("load"))
