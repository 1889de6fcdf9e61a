"""`hitparade load`: files into the event log, all of them in one commit."""

import sys
from argparse import Namespace
from typing import Any

from pyspark.sql import SparkSession

from hitparade.charts.deliveries import Deliveries
from hitparade.config.model import Deployment
from hitparade.console import counted, note, progress, warn
from hitparade.files.staging import Staged, stage
from hitparade.folders import has_table
from hitparade.home import Home
from hitparade.ingest.from_files import receive_files
from hitparade.jobs.runner import submit
from hitparade.lake.catalog import listed_attributes
from hitparade.lake.log import EventLog
from hitparade.lake.seals import read_seal
from hitparade.lake.sql import sql_instant
from hitparade.lake.tables import Lake
from hitparade.spark.retries import with_retries
from hitparade.spark.session import SMALL_JOB_BYTES, spark_for

_MOST_WARNINGS = 5


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    tables = home.tables(deployment.name)
    sealed = _sealed_loads(Lake(tables, deployment)) if has_table(tables / "seals") else []
    with stage(options.files, deployment, home.staging(), {load["digest"] for load in sealed}) as staged:
        if skipped := staged.skipped:
            warn(
                f"passed over {counted(len(skipped), 'file')} that retention has sealed, "
                f"such as {skipped[0]}. Their events are in the totals already."
            )
        if staged.rows:
            with spark_for(deployment, lake=tables, small=staged.size < SMALL_JOB_BYTES) as spark:
                with_retries(lambda: load_files(spark, staged, Lake(tables, deployment)))


def load_files(spark: SparkSession, staged: Staged, lake: Lake) -> None:
    staged.from_catalog = listed_attributes(lake)
    with (
        progress(f"Loading {counted(staged.rows, 'row')}"),
        receive_files(spark, staged, lake.deployment) as deliveries,
    ):
        head = EventLog(spark, lake).append(deliveries)
    _record_loads(deliveries, staged, lake, head.position)
    rejected = f", and {counted(n, 'row')} into quarantine" if (n := deliveries.rejected.total()) else ""
    note(f"Loaded {counted(deliveries.count, 'event')} into the log of {lake.deployment.name}{rejected}.")
    if deliveries.held:
        warn(f"`review` holds {counted(deliveries.held, 'event')} off the boards: see `hitparade review`")


def _sealed_loads(lake: Lake) -> list[dict[str, Any]]:
    """Those with events that have left the log, so that a copy of one would count again."""
    if (seal := read_seal(lake)) is None:
        return []
    mark = seal.mark
    return [x for x in _read_loads(lake) if x["log_position"] <= mark.position and x["first_ts"] < mark.as_of]


def _read_loads(lake: Lake) -> list[dict[str, Any]]:
    """Times are instants: a stray one may lie outside what a datetime can hold."""
    times = ", ".join(f"{sql_instant(name)} AS {name}" for name in ("first_ts", "last_ts"))
    return lake.query("loads", f"SELECT log_position, log_source, digest, {times} FROM loads")


def _record_loads(deliveries: Deliveries, staged: Staged, lake: Lake, position: int) -> None:
    """Warns of a file without ids whose times overlap an earlier load's: a row in both counts twice."""
    earlier, sealed, loads, overlaps = _read_loads(lake), _sealed_loads(lake), [], []
    for name, source in sorted(deliveries.sources.items()):
        if source.first_ts is None or source.last_ts is None:
            continue
        first, last, digest = source.first_ts, source.last_ts, staged.digests[name]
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
        elif copied := [load for load in overlapping if load in sealed]:
            overlaps.append(
                f"the times in {name.removeprefix('file:')} overlap those of "
                f"{copied[0]['log_source'].removeprefix('file:')}. A copy of a sealed event counts twice."
            )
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
