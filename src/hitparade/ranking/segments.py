"""Rolls the rows of standings up into segments, and gives each segment a key.

A segment is a chart with a value for each dimension. If the chart rolls a dimension up, a row counts both
under its own value and under `all`.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Chart, Segment
from hitparade.config.model import ALL, Deployment
from hitparade.ranking.columns import on_charts
from hitparade.ranking.contributions import ranked_item

SEGMENT = "_segment"

SEPARATOR = b"\xff"  # No UTF-8 text holds this byte.


def rolled_up(standings: DataFrame, charts: list[Chart], deployment: Deployment) -> DataFrame:
    """Returns the rows of these charts, once for each segment that they count in, with that segment's key.

    Their `item_id` is now what the chart ranks.
    """
    rows = standings.where(on_charts(chart.name for chart in charts))
    rows = rows.withColumn("item_id", ranked_item(rows))
    key = [F.col("chart").cast("binary")]
    for name in deployment.dimensions:
        if with_rollup := [chart.name for chart in charts if name in chart.summed_rollup]:
            is_twice = on_charts(with_rollup) & (F.col(name) != ALL)
            values = F.when(is_twice, F.array(name, F.lit(ALL))).otherwise(F.array(name))
            rows = rows.withColumn(name, F.explode(values))
        key += [F.lit(SEPARATOR), F.coalesce(name, F.lit("")).cast("binary")]
    return rows.withColumn(SEGMENT, F.concat(*key))


def segment_key(segment: Segment, deployment: Deployment) -> bytes:
    values = (value or "" for value in dimension_values(segment, deployment).values())
    return SEPARATOR.join(part.encode() for part in (segment.chart, *values))


def segment_of(key: bytes, deployment: Deployment) -> Segment:
    chart, *values = (part.decode() for part in key.split(SEPARATOR))
    by_name = dict(zip(deployment.dimensions, values, strict=True))
    return Segment(chart, tuple(by_name[name] for name in deployment.charts[chart].by))


def dimension_values(segment: Segment, deployment: Deployment) -> dict[str, str | None]:
    """Returns the segment's value of every dimension of the deployment, or None where its chart lacks it."""
    own = zip(deployment.charts[segment.chart].by, segment.values, strict=True)
    return dict.fromkeys(deployment.dimensions) | dict(own)


def among(rows: DataFrame, segments: Collection[Segment], deployment: Deployment) -> DataFrame:
    keys = pa.table(
        {SEGMENT: pa.array([segment_key(segment, deployment) for segment in segments], pa.binary())}
    )
    table = F.broadcast(rows.sparkSession.createDataFrame(keys))
    return rows.join(table, SEGMENT, "left_semi")


@dataclass(frozen=True)
class SegmentedRows:
    """Says which segment each of some rows is in."""

    segments: list[Segment]
    numbers: NDArray[np.int32]
    """Holds an index into `segments` for each row."""

    @classmethod
    def from_keys(cls, keys: pa.ChunkedArray, deployment: Deployment) -> "SegmentedRows":
        encoded = pc.dictionary_encode(keys.combine_chunks())
        segments = [segment_of(key, deployment) for key in encoded.dictionary.to_pylist()]
        return cls(segments, encoded.indices.to_numpy())

    def rows(self) -> list[NDArray[np.intp]]:
        """Returns the rows of each segment, in the order of `segments`."""
        return rows_by_segment(self.numbers, len(self.segments))


def rows_by_segment(numbers: NDArray[np.int32], segments: int) -> list[NDArray[np.intp]]:
    # NumPy sorts numbers of up to 16 bits by radix.
    order = np.argsort(numbers.astype(np.min_scalar_type(segments)), kind="stable")
    ends = np.cumsum(np.bincount(numbers, minlength=segments)).tolist()
    return [order[start:end] for start, end in pairwise([0, *ends])]
