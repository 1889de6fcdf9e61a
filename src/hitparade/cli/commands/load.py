"""`hitparade load` appends files to the event log, all of them in one commit."""

from argparse import Namespace

from hitparade.config.model import Deployment
from hitparade.core.console import note
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.events.files.staging import stage
from hitparade.ingest.loading import load_files
from hitparade.ingest.sifting import loaded_digests, sift
from hitparade.lake.read_only import existing_lake
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.retries import with_retries
from hitparade.runtime.spark.session import SMALL_JOB_BYTES, spark_for


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    if options.replace:
        _replace(options, deployment, home)
        return
    if options.as_of or options.force:
        raise InputError("--as-of and --force are for the batch run that follows --replace")
    tables = home.tables(deployment.name)
    with stage(options.files, deployment, tables, loaded_digests(tables, deployment)) as staged:
        lake = Lake(tables, deployment)
        with lake.lock("load", "Another load"):
            sifted = sift(staged, deployment, lake, options.overlap)
            if not staged.rows:
                note("Nothing is new. To read a file again under today's deployment, add --replace.")
                return
            with spark_for(deployment, lake=tables, small=staged.size < SMALL_JOB_BYTES) as spark:
                with_retries(lambda: load_files(spark, staged, lake, sifted))


def _replace(options: Namespace, deployment: Deployment, home: Home) -> None:
    # A plain load has no need of the batch layer, which is slow to import.
    from hitparade.batch.corrections.replace import replace_load
    from hitparade.cli.commands.correction import correct

    lake = existing_lake(home.tables(deployment.name), deployment)
    with stage(options.files, deployment, lake.folder) as staged:
        correct(options, lake, home, "Replacing", lambda job: replace_load(job, staged, options.overlap))
