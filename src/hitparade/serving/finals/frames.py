"""Gathers the stored finals of each board into one row, with Spark."""

from collections.abc import Sequence, Set
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from hitparade.core.clock import Instant
from hitparade.lake.frames import sql_time
from hitparade.lake.tables import Lake
from hitparade.ranking.columns import id_table, plain_digits, switch
from hitparade.ranking.listing import board_columns
from hitparade.serving.finals.layout import WindowFinals
from hitparade.serving.stored_rows import stored_rows


class ClosedZone(NamedTuple):
    window: str
    finals: WindowFinals
    number: int
    """This is its place among the window's zones."""
    ends: Sequence[Instant]
    """These are the ends of the periods that have finals, in order."""


def gathered_finals(
    spark: SparkSession, lake: Lake, zones: Sequence[ClosedZone], hidden: Set[str]
) -> DataFrame:
    """Each row has a board's `_zone`, which is an index of `zones`, and its `_items` as JSON.

    An item has its `rank` and `score` in the last final and its rank `before` that, as they are stored. Its
    `peak` and `periods` are over the finals before the last.
    """
    board = [*board_columns(lake.deployment), "_zone"]
    times = ", ".join(map(sql_time, sorted({end for zone in zones for end in zone.ends})))
    rows = stored_rows(spark, lake, F.col("is_final") & F.expr(f"as_of IN ({times})"))
    rows = rows.withColumns(
        {"_zone": switch((_is_in(zone), n) for n, zone in enumerate(zones)), "_end": F.unix_micros("as_of")}
    )
    ages = [
        {"_zone": n, "_end": end, "_age": age}
        for n, zone in enumerate(zones)
        for age, end in enumerate(reversed(zone.ends))
    ]
    rows = rows.join(F.broadcast(spark.createDataFrame(pa.Table.from_pylist(ages))), ["_zone", "_end"])
    shown = F.col("rank")
    if hidden:
        marks = id_table(spark, "item_id", sorted(hidden)).withColumn("_hidden", F.lit(1))
        above = Window.partitionBy(*board, "_end").orderBy("rank").rowsBetween(Window.unboundedPreceding, -1)
        rows = rows.join(marks, "item_id", "left").withColumn("_above", F.count("_hidden").over(above))
        shown -= F.col("_above")
    age = F.col("_age")
    earlier = F.when(age > 0, shown)
    item = {
        "rank": F.min(F.when(age == 0, F.col("rank"))),
        "score": plain_digits(F.min(F.when(age == 0, F.col("score")))),
        "before": F.min(F.when(age == 1, F.col("rank"))),
        "peak": F.min(earlier),
        "periods": F.count(earlier),
    }
    members = F.struct(*(column.alias(name) for name, column in item.items()), "item_id")
    items = rows.groupBy(*board, "item_id").agg(members.alias("_item"))
    return items.groupBy(*board).agg(F.to_json(F.collect_list("_item")).alias("_items"))


def _is_in(zone: ClosedZone) -> Column:
    in_window = F.col("window") == zone.window
    if (field := zone.finals.field) is None:
        return in_window
    if zone.number:
        return in_window & F.col(field).isin(list(zone.finals.zones[zone.number].values))
    return in_window & ~F.col(field).isin([value for each in zone.finals.zones for value in each.values])
