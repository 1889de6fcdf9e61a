"""`hitparade rank`: files to boards, with no server and no stored state."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import nullcontext

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.boards.board import Board, parse_entries
from hitparade.boards.manifest import Manifest
from hitparade.charts.aggregate import failures
from hitparade.charts.catalog import with_catalog
from hitparade.charts.duplicates import find_duplicates, without
from hitparade.charts.pinning import Pins
from hitparade.charts.rank import rank
from hitparade.charts.standings import all_excluded, recount
from hitparade.clock import Instant, format_instant
from hitparade.config.catalog import used_attributes
from hitparade.config.model import Deployment
from hitparade.console import counted, note, progress, warn
from hitparade.files.staging import Staged, stage
from hitparade.home import Home
from hitparade.ingest.from_catalog import receive_catalog, stage_catalog
from hitparade.ingest.from_files import receive_files
from hitparade.ingest.sifting import sift
from hitparade.jobs.arguments import read_as_of
from hitparade.jobs.runner import submit
from hitparade.output import write_boards
from hitparade.schemas.marks import Mark
from hitparade.spark.session import SMALL_JOB_BYTES, spark_for


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    as_of = read_as_of(options, deployment, publishes=False)
    with (
        stage(options.files, deployment) as staged,
        stage_catalog(options.catalog, deployment) if options.catalog else nullcontext() as catalog,
        spark_for(deployment, lake=False, small=staged.size < SMALL_JOB_BYTES) as spark,
    ):
        sift(staged, deployment, None, options.overlap)
        with progress(f"Ranking {counted(staged.rows, 'row')}"):
            boards = rank_files(spark, staged, deployment, as_of, catalog)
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


def rank_files(
    spark: SparkSession,
    staged: Staged,
    deployment: Deployment,
    as_of: Instant | None,
    catalog: Staged | None = None,
) -> Iterator[Board]:
    staged.from_catalog = catalog.fields.intersection(used_attributes(deployment)) if catalog else ()
    with receive_files(spark, staged, deployment) as deliveries, Pins() as pins:
        # Not a constant, which Spark would fold into the guards around the charts' expressions.
        log = deliveries.events.withColumn("log_position", F.least(F.col("log_sequence") + 1, F.lit(1)))
        found = pins.adopt(find_duplicates(log))
        if catalog:
            log = with_catalog(
                log, pins.enter_context(receive_catalog(spark, catalog, deployment)), deployment
            )
        events = without(log, found)
        ((count, newest),) = events.select(F.count("*"), F.unix_micros(F.max("ts"))).collect()
        mark = Mark(newest + 1 if as_of is None else as_of, 1, deliveries.arrival)
        rows = rank(
            recount(log, all_excluded(log, found, deployment, pins), mark, deployment), deployment
        ).collect()
        _warn_of_failures(events, deployment)
    if deliveries.held:
        warn(f"`review` holds {counted(deliveries.held, 'event')} off the boards")
    summary = f"{counted(count, 'event')}, {counted(deliveries.count - count, 'duplicate')}"
    note(f"{summary}, {counted(len(rows), 'board')} as of {format_instant(mark.as_of)}")

    manifest = Manifest.of(deployment)
    places = [
        (row["chart"], row["window"], {d: row[d] for d in deployment.charts[row["chart"]].by}, row["_top"])
        for row in rows
    ]
    places.sort(key=lambda place: manifest.reading_order(place[0], place[1], list(place[2].values())))
    return (Board(chart, window, dimensions, parse_entries(top)) for chart, window, dimensions, top in places)


def _warn_of_failures(log: DataFrame, deployment: Deployment) -> None:
    for chart, reason, count in sorted(
        failures(log, deployment).groupBy("chart", "reason").count().collect()
    ):
        warn(f"{chart} leaves out {counted(count, 'event')}: {reason}")


if __name__ == "__main__":
    sys.exit(submit("rank"))
