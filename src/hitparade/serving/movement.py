"""Keeps each window's last two snapshots and its finals in Redis. The lake can always give them back."""

from collections import defaultdict

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, epoch_seconds
from hitparade.lake.runs import Run, latest_full_run, read_runs, snapshot_times
from hitparade.lake.tables import Lake
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.board_texts import BoardTexts
from hitparade.ranking.columns import at
from hitparade.ranking.listing import board_columns
from hitparade.ranking.pinning import Pins
from hitparade.serving.baseline_writer import adopt_baselines, read_baselines, write_baseline
from hitparade.serving.baselines import Baselines
from hitparade.serving.finals.publishing import are_finals_behind, publish_finals
from hitparade.serving.stored_rows import stored_rows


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
            if latest is not None and time == last.mark.as_of:
                orders = _rendered_orders(latest, deployment)
            else:
                orders = pins.add(_stored_orders(spark, lake, time, windows))
            write_baseline(orders, windows, epoch_seconds(time), deployment, url)
    adopt_baselines(wanted, deployment, url)
    publish_finals(spark, lake, url)


def restore_snapshots(spark: SparkSession, lake: Lake, url: str, boundary: Run) -> None:
    """Publishes the snapshots if Redis was emptied, or if the batch run died before it published them."""
    is_behind = any(each.run < boundary.number for each in read_baselines(url, lake.deployment).values())
    if is_behind and not lake.is_locked("seam"):
        publish_snapshots(spark, lake, url)
    elif are_finals_behind(lake, url) and not lake.is_locked("batch"):  # A backfill is many runs in a row.
        publish_finals(spark, lake, url)


def _rendered_orders(boards: DataFrame, deployment: Deployment) -> DataFrame:
    """Returns a row for each board, whose `_order` has its items as JSON."""
    key = board_columns(deployment)
    depth = deployment.batch.snapshot_top

    def with_order(rows: pa.Table) -> pa.Table:
        return rows.append_column("_order", BoardTexts.of(rows["_top"], depth).orders())

    orders = ArrowRows.of(boards.select(*key, "_top")).each(with_order)
    return orders.as_frame(", ".join(f"`{name}` string" for name in (*key, "_order")))


def _stored_orders(spark: SparkSession, lake: Lake, as_of: Instant, windows: list[str]) -> DataFrame:
    rows = stored_rows(spark, lake, (F.col("as_of") == at(as_of)) & F.col("window").isin(windows))
    in_order = F.sort_array(F.collect_list(F.struct("rank", "item_id")))["item_id"]
    listed = F.slice(in_order, 1, depth) if (depth := lake.deployment.batch.snapshot_top) else in_order
    return rows.groupBy(*board_columns(lake.deployment)).agg(F.to_json(listed).alias("_order"))
