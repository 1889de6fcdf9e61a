"""`hitparade catalog load` puts a file of items into the catalog, in one commit."""

from argparse import Namespace

from hitparade.config.model import Deployment
from hitparade.core.console import note
from hitparade.core.home import Home
from hitparade.ingest.catalog_loading import load_catalog
from hitparade.ingest.from_catalog import stage_catalog
from hitparade.lake.catalog import listed_attributes
from hitparade.lake.seals import warn_of_sealed
from hitparade.lake.tables import Lake
from hitparade.runtime.spark.session import SMALL_JOB_BYTES, spark_for
from hitparade.serving.amendments import try_publishing


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    with stage_catalog(options.file, deployment, home.tables(deployment.name)) as staged:
        lake = Lake(home.tables(deployment.name), deployment)
        with spark_for(
            deployment, lake=lake.folder, small=staged.size + lake.size("catalog") < SMALL_JOB_BYTES
        ) as spark:
            load_catalog(spark, staged, lake, replaces=options.replace)
    try_publishing(lake, home)
    if used := listed_attributes(lake):
        note(f"The charts follow its {', '.join(used)} from the next batch run.")
        warn_of_sealed(lake)
