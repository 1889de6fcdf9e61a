"""Snapshots: the boards of one run, as rows."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.charts.columns import at, switch
from hitparade.charts.listing import board_columns
from hitparade.clock import Instant, to_datetime
from hitparade.config.model import ALL
from hitparade.lake.frames import read_table, table_writer
from hitparade.lake.tables import Lake
from hitparade.schemas.marks import Mark
from hitparade.schemas.tables import columns


def write_snapshot(entries: DataFrame, lake: Lake, mark: Mark, preceding: Instant | None) -> None:
    """Replaces the rows of this `as_of`, if it has any. `preceding` is the `as_of` of the snapshot before."""
    windows = lake.deployment.windows.values()
    if depth := lake.deployment.batch.snapshot_top:
        entries = entries.where(F.col("rank") <= depth)
    starts = {window.name: window.start(mark.as_of) for window in windows}
    period_start = switch(
        (F.col("window") == name, at(start)) for name, start in starts.items() if start is not None
    )
    rows = _with_previous_rank(entries, lake, preceding).withColumns(
        {
            "as_of": at(mark.as_of),
            "period_start": period_start.cast("timestamp"),
            "is_final": F.col("window").isin(
                [window.name for window in windows if window.closes_at(mark.as_of)]
            ),
            "definition": F.lit(lake.deployment.definition),
            "revision": F.lit(1),
            "log_position": F.lit(mark.position).cast("long"),
        }
    )
    writer = table_writer(rows, lake, "snapshots").mode("overwrite")
    writer.option("replaceWhere", f"as_of = TIMESTAMP '{to_datetime(mark.as_of).isoformat()}'")
    writer.save(lake.path("snapshots"))


def _with_previous_rank(entries: DataFrame, lake: Lake, preceding: Instant | None) -> DataFrame:
    if preceding is None:
        return entries.withColumn("previous_rank", F.lit(None).cast("integer"))
    key = [*board_columns(lake.deployment), "item_id"]
    snapshots = read_table(entries.sparkSession, lake, "snapshots")
    is_preceding = F.col("as_of") == at(preceding)
    # A dimension that the deployment has since lost would match one entry many times.
    standard = {column.name.lower() for column in columns("snapshots", lake.deployment)}
    for lost in (name for name in snapshots.columns if name.lower() not in standard):
        is_preceding &= F.coalesce(F.col(lost), F.lit(ALL)) == ALL
    before = snapshots.where(is_preceding).select(
        *(F.col(name).alias(f"_was_{name}") for name in key), F.col("rank").alias("previous_rank")
    )
    return entries.join(before, [F.col(name).eqNullSafe(F.col(f"_was_{name}")) for name in key], "left")
