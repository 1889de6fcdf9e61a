"""Keeps each window's last two snapshots in Redis. The lake can give them back at any time."""

from collections import defaultdict

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.model import ALL
from hitparade.core.clock import Instant, epoch_seconds
from hitparade.lake.frames import read_table
from hitparade.lake.runs import Run, latest_full_run, read_runs, snapshot_times
from hitparade.lake.tables import Lake
from hitparade.ranking.columns import any_of, at
from hitparade.ranking.listing import board_columns
from hitparade.ranking.pinning import Pins
from hitparade.schemas.tables import columns
from hitparade.serving.baseline_writer import adopt_baselines, read_baselines, write_baseline
from hitparade.serving.baselines import Baselines


def publish_snapshots(spark: SparkSession, lake: Lake, url: str, latest: DataFrame | None = None) -> None:
    """`latest` has the rendered boards of the last run, which saves gathering them from its rows."""
    deployment = lake.deployment
    runs = read_runs(lake)
    last = latest_full_run(runs)
    assert last
    stored = read_baselines(url, deployment)
    wanted = {}
    missing = defaultdict(list)
    for name, window in deployment.windows.items():
        times = snapshot_times(runs, window)[-2:]
        texts = list(map(epoch_seconds, times))
        wanted[name] = Baselines(texts, deployment.batch.snapshot_top, deployment.definition, last.number)
        for time, text in zip(times, texts, strict=True):
            if time == last.mark.as_of or text not in stored[name].times:
                missing[time].append(name)
    for time, windows in missing.items():
        with Pins() as pins:
            boards = latest if time == last.mark.as_of else None
            if boards is None:
                boards = pins.add(_stored_boards(spark, lake, time, windows))
            write_baseline(boards, windows, epoch_seconds(time), deployment, url)
    adopt_baselines(wanted, deployment, url)


def restore_snapshots(spark: SparkSession, lake: Lake, url: str, boundary: Run) -> None:
    """Publishes the snapshots if Redis was emptied, or if the batch run died before it published them."""
    is_behind = any(each.run < boundary.number for each in read_baselines(url, lake.deployment).values())
    if is_behind and not lake.is_locked("seam"):
        publish_snapshots(spark, lake, url)


def _stored_boards(spark: SparkSession, lake: Lake, as_of: Instant, windows: list[str]) -> DataFrame:
    """A snapshot of another definition may lack a dimension, or have one more: both mean the rollup."""
    deployment = lake.deployment
    rows = read_table(spark, lake, "snapshots")
    fixed = {column.name for column in columns("snapshots", deployment)}.difference(deployment.dimensions)
    dimensions = [name for name in rows.columns if name not in fixed]
    rows = rows.where((F.col("as_of") == at(as_of)) & F.col("window").isin(windows)).fillna(ALL, dimensions)
    boards = []
    for chart in deployment.charts.values():
        own = [window.name for window in chart.windows]
        others = (name for name in dimensions if name.lower() not in map(str.lower, chart.by))
        is_narrower = any_of(F.col(name) != ALL for name in others)
        boards.append((F.col("chart") == chart.name) & F.col("window").isin(own) & ~is_narrower)
    in_order = F.sort_array(F.collect_list(F.struct("rank", "item_id")))
    top = F.to_json(
        F.transform(in_order, lambda entry: F.array(entry["rank"].cast("string"), entry["item_id"]))
    )
    return rows.where(any_of(boards)).groupBy(*board_columns(deployment)).agg(top.alias("_top"))
