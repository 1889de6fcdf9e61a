"""`hitparade rank` turns files into boards, with no server and no stored state."""

import sys
from argparse import Namespace
from contextlib import nullcontext

from hitparade.batch.rank_files import rank_files
from hitparade.cli.options.words import read_time
from hitparade.cli.output import write_boards
from hitparade.config.model import Deployment
from hitparade.core.console import counted, progress
from hitparade.core.home import Home
from hitparade.events.files.staging import stage
from hitparade.ingest.from_catalog import stage_catalog
from hitparade.ingest.sifting import sift
from hitparade.runtime.spark.session import SMALL_JOB_BYTES, may_be_on_cluster, spark_for


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_time("--as-of", options.as_of, deployment)
    # Only the executors of a cluster need the lake, which brings them the files.
    tables = home.tables(deployment.name) if may_be_on_cluster(deployment) else None
    with (
        stage(options.files, deployment, tables) as staged,
        stage_catalog(options.catalog, deployment, tables) if options.catalog else nullcontext() as catalog,
        spark_for(deployment, lake=tables or False, small=staged.size < SMALL_JOB_BYTES) as spark,
    ):
        sift(staged, deployment, None, options.overlap)
        depth = None if options.format == "table" else options.k  # A table says how many more there are.
        with progress(f"Ranking {counted(staged.rows, 'row')}"):
            boards = rank_files(spark, staged, deployment, as_of, catalog, depth)
        write_boards(
            boards,
            deployment.dimensions,
            options.format,
            options.k,
            sys.stdout,
            every=options.all,
            verbatim=options.verbatim,
        )
        sys.stdout.flush()
