"""Ranks staged files as a batch run would from no standings, and stores nothing."""

from collections.abc import Iterator
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.catalog import used_attributes
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, format_instant
from hitparade.core.console import counted, note, warn
from hitparade.events.files.staging import Staged
from hitparade.ingest.from_catalog import receive_catalog
from hitparade.ingest.from_files import receive_files
from hitparade.lake.deliveries import Deliveries
from hitparade.ranking.aggregate import failures
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.board_texts import cut_to
from hitparade.ranking.catalog import with_catalog
from hitparade.ranking.columns import id_table
from hitparade.ranking.duplicates import find_duplicates, without
from hitparade.ranking.item_rules import judge_items
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import rank
from hitparade.ranking.standings import all_excluded, recount
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Board, parse_entries
from hitparade.serving.manifest import Manifest


def rank_files(
    spark: SparkSession,
    staged: Staged,
    deployment: Deployment,
    as_of: Instant | None,
    catalog: Staged | None = None,
    depth: int | None = None,
) -> Iterator[Board]:
    """With a `depth`, no board has more entries than that."""
    staged.from_catalog = catalog.fields.intersection(used_attributes(deployment)) if catalog else ()
    with receive_files(spark, staged, deployment) as deliveries:
        return rank_deliveries(spark, deliveries, deployment, as_of, catalog, depth)


def rank_deliveries(
    spark: SparkSession,
    deliveries: Deliveries,
    deployment: Deployment,
    as_of: Instant | None,
    catalog: Staged | None,
    depth: int | None,
) -> Iterator[Board]:
    with Pins() as pins:
        # Not a constant, which Spark would fold into the guards around the charts' expressions.
        log = deliveries.events.withColumn("log_position", F.least(F.col("log_sequence") + 1, F.lit(1)))
        found = pins.adopt(find_duplicates(log, deployment.duplicates))
        items = id_table(spark, "item_id", [])
        if catalog:
            items = pins.enter_context(receive_catalog(spark, catalog, deployment))
            log = with_catalog(log, items, deployment)
        events = without(log, found)
        ((count, newest),) = events.select(F.count("*"), F.unix_micros(F.max("ts"))).collect()
        mark = Mark(newest + 1 if as_of is None else as_of, 1, deliveries.arrival)
        standings = recount(log, all_excluded(log, found, deployment, pins), mark, deployment)
        boards = rank(standings, deployment, rules=judge_items(items, mark.as_of, deployment))
        if depth:
            boards = ArrowRows.of(boards).each(partial(cut_to, depth)).as_frame(boards.schema)
        rows = boards.collect()
        _warn_of_failures(events, deployment)
    if deployment.has_rules and not catalog:
        warn("`eligible` and `at_most` go by the catalog, and there is none: give it with --catalog")
    if deliveries.held:
        warn(f"`review` holds {counted(deliveries.held, 'event')} off the boards")
    summary = f"{counted(count, 'event')}, {counted(deliveries.count - count, 'duplicate')}"
    note(f"{summary}, {counted(len(rows), 'board')} as of {format_instant(mark.as_of)}")

    manifest = Manifest.of(deployment)
    segments = [
        (row["chart"], row["window"], {d: row[d] for d in deployment.charts[row["chart"]].by}, row["_top"])
        for row in rows
    ]
    segments.sort(
        key=lambda segment: manifest.reading_order(segment[0], segment[1], list(segment[2].values()))
    )
    return (
        Board(chart, window, dimensions, parse_entries(top)) for chart, window, dimensions, top in segments
    )


def _warn_of_failures(log: DataFrame, deployment: Deployment) -> None:
    for chart, reason, count in sorted(
        failures(log, deployment).groupBy("chart", "reason").count().collect()
    ):
        warn(f"{chart} leaves out {counted(count, 'event')}: {reason}")
