"""Rollups: a row of the standings counts in several segments, and each segment has a key."""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.config.model import ALL, Chart, Deployment, Segment
from hitparade.ranking.columns import on_charts

SEGMENT = "_segment"

SEPARATOR = b"\xff"  # no UTF-8 text holds this byte


def rolled_up(standings: DataFrame, charts: list[Chart], deployment: Deployment) -> DataFrame:
    """The rows of these charts, once for each segment that they count in, with its key."""
    rows = standings.where(on_charts(chart.name for chart in charts))
    key = [F.col("chart").cast("binary")]
    for name in deployment.dimensions:
        if with_rollup := [chart.name for chart in charts if name in chart.rollup]:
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
    """For every dimension of the deployment; None where the chart lacks it."""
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
    """Which segment each of some rows is in."""

    segments: list[Segment]
    numbers: NDArray[np.int32]
    """For each row, an index into `segments`."""

    @classmethod
    def from_keys(cls, keys: pa.ChunkedArray, deployment: Deployment) -> "SegmentedRows":
        encoded = pc.dictionary_encode(keys.combine_chunks())
        segments = [segment_of(key, deployment) for key in encoded.dictionary.to_pylist()]
        return cls(segments, encoded.indices.to_numpy())

    def rows(self) -> list[NDArray[np.intp]]:
        """Of each segment, in their order."""
        return rows_by_segment(self.numbers, len(self.segments))


def rows_by_segment(numbers: NDArray[np.int32], segments: int) -> list[NDArray[np.intp]]:
    order = np.argsort(numbers.astype(np.min_scalar_type(segments)), kind="stable")  # by radix, up to 16 bits
    ends = np.cumsum(np.bincount(numbers, minlength=segments)).tolist()
    return [order[start:end] for start, end in pairwise([0, *ends])]
