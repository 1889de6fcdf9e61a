"""The hourly run: exact boards as of one instant, from the last standings and the events since.

It writes the standings, the exclusions and the snapshot, then records the run, then publishes.
Stopped before the record, it has changed nothing that another job reads. Stopped after, it has
left a seam, and the next tick or run publishes from it.
"""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.batch.snapshots import write_snapshot
from hitparade.boards.board import Stamp
from hitparade.boards.writer import Published, publish
from hitparade.charts.aggregate import failures
from hitparade.charts.duplicates import without
from hitparade.charts.pinning import pin, release
from hitparade.charts.rank import entries, rank
from hitparade.charts.standings import advance
from hitparade.clock import Instant, this_second
from hitparade.home import Home
from hitparade.lake.log import EventLog
from hitparade.lake.runs import Run, claim_generation, find_seam, is_backfill, read_runs, record_run
from hitparade.lake.sealed import read_sealed
from hitparade.lake.standings import read_standings, read_standings_rows, write_exclusions, write_standings
from hitparade.lake.tables import Lake


@dataclass(frozen=True)
class HourlyResult:
    run: Run
    published: Published | None
    """None for a backfill."""


def run_hourly(
    spark: SparkSession, lake: Lake, home: Home, as_of: Instant | None, report: Callable[[str], None]
) -> HourlyResult:
    """With no `as_of`, it runs for the moment when its turn comes."""
    deployment, log = lake.deployment, EventLog(spark, lake)
    with lake.lock("batch", "Another batch run"), ExitStack() as cleanup:

        def pinned(frame: DataFrame) -> DataFrame:
            cleanup.callback(release, frame := pin(frame))
            return frame

        runs, mark = read_runs(lake), log.head().at(this_second() if as_of is None else as_of)
        backfills = is_backfill(runs, mark.as_of)
        seam = None if backfills else find_seam(runs, deployment.definition)
        generation = None if backfills else claim_generation(lake)

        report("counting")
        events = log.read()
        old = read_standings(spark, lake, seam) if seam else None
        step = advance(
            old,
            events,
            mark,
            deployment,
            thorough=True,
            sealed=read_sealed(spark, lake, deployment, mark.as_of),
        )
        if step.found is not None:
            cleanup.callback(release, step.found)
        rows, version = step.standings.rows, None
        if not backfills:
            version = write_standings(rows, lake)
            rows = read_standings_rows(spark, lake, version)
            if step.found is not None:
                after = seam.mark.position if seam else 0
                arrived = events.where(F.col("log_position").between(after + 1, mark.position))
                failed = failures(without(arrived, step.found), deployment)
                write_exclusions(step.found, failed, lake, after, mark.position)

        report("ranking")
        boards = pinned(rank(rows, deployment))
        preceding = max((run.mark.as_of for run in runs if run.mark.as_of < mark.as_of), default=None)
        write_snapshot(entries(boards, deployment), lake, mark, preceding)
        run = Run(runs[-1].number + 1 if runs else 1, mark, deployment.definition, version)
        record_run(lake, run)
        if generation is None:
            return HourlyResult(run, None)

        report("publishing")
        stamp = Stamp.new("exact", generation, mark, run.number, deployment.batch.fresh_for)
        return HourlyResult(run, publish(boards, deployment, stamp, home.redis_url))
