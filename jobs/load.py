"""`hitparade load`: files into the event log, all of them in one commit."""

import sys
from argparse import Namespace

from pyspark.sql import SparkSession

from hitparade.config.model import Deployment
from hitparade.console import counted, note, progress
from hitparade.errors import InputError
from hitparade.files.staging import Staged, stage
from hitparade.home import Home
from hitparade.ingest.from_files import as_loads, receive_files, report_load
from hitparade.ingest.sifting import Sifted, loaded_digests, sift
from hitparade.jobs.runner import submit
from hitparade.lake.catalog import listed_attributes
from hitparade.lake.file_rows import note_rows
from hitparade.lake.loads import record_loads
from hitparade.lake.log import EventLog
from hitparade.lake.tables import Lake
from hitparade.spark.retries import with_retries
from hitparade.spark.session import SMALL_JOB_BYTES, spark_for


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if options.replace:
        from hitparade.jobs.replace import replace

        replace(options, deployment, home)
        return
    if options.as_of or options.force:
        raise InputError("--as-of and --force are for the batch run that follows --replace")
    tables = home.tables(deployment.name)
    with stage(options.files, deployment, home.staging(), loaded_digests(tables, deployment)) as staged:
        lake = Lake(tables, deployment)
        with lake.lock("load", "Another load"):
            sifted = sift(staged, deployment, lake, options.overlap)
            if not staged.rows:
                note("Nothing is new. To read a file again under today's deployment, add --replace.")
                return
            with spark_for(deployment, lake=tables, small=staged.size < SMALL_JOB_BYTES) as spark:
                with_retries(lambda: load_files(spark, staged, lake, sifted))


def load_files(spark: SparkSession, staged: Staged, lake: Lake, sifted: Sifted | None = None) -> None:
    staged.from_catalog, sifted = listed_attributes(lake), sifted or Sifted()
    with (
        progress(f"Loading {counted(staged.rows, 'row')}"),
        receive_files(spark, staged, lake.deployment) as deliveries,
    ):
        # First, so that a longer version is recognised even if this command dies after the append.
        note_rows(lake, sifted.take_rows())
        head = EventLog(spark, lake).append(deliveries)
    record_loads(lake, as_loads(deliveries, staged, sifted, head.position))
    report_load(deliveries, lake.deployment)


if __name__ == "__main__":
    sys.exit(submit("load"))
