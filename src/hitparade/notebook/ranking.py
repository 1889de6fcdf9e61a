"""Ranks a frame. One of Spark's stays on the executors, and any other is read as a Parquet file is."""

import atexit
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark import SparkContext
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.batch.rank_files import rank_deliveries, rank_files
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant
from hitparade.core.console import counted, warn
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder
from hitparade.events.files.staging import Staged, stage
from hitparade.ingest.deliveries import receive
from hitparade.ingest.from_catalog import stage_catalog
from hitparade.ingest.from_frames import as_message, require_fields
from hitparade.ingest.from_kafka import with_texts
from hitparade.notebook.rows import board_rows
from hitparade.runtime.spark.session import SMALL_JOB_BYTES, borrowed, spark_for
from hitparade.serving.board import Board

_Events = TypeVar("_Events")

_own_spark = ExitStack()
"""A process can start Spark only once, so the one that the first call starts lasts until its end."""
atexit.register(_own_spark.close)


def rank_frame(
    events: _Events,
    deployment: Deployment,
    tables: Folder,
    as_of: Instant | None,
    k: int | None,
    catalog: Any,
) -> _Events:
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="hitparade-")))
        items = None
        if catalog is not None:
            file = _as_file(catalog, scratch / "catalog")
            items = stack.enter_context(stage_catalog(str(file), deployment, tables))
        if isinstance(events, DataFrame):
            spark = stack.enter_context(borrowed(events.sparkSession, deployment))
            boards = _rank_in_spark(events, deployment, as_of, items, k)
        else:
            staged = stack.enter_context(stage([_as_file(events, scratch / "events")], deployment, tables))
            spark = stack.enter_context(_any_spark(deployment, is_small=staged.size < SMALL_JOB_BYTES))
            boards = rank_files(spark, staged, deployment, as_of, items, k)
        return cast(_Events, _like(events, board_rows(boards, deployment.dimensions)))


def _rank_in_spark(
    events: DataFrame, deployment: Deployment, as_of: Instant | None, catalog: Staged | None, k: int | None
) -> Iterator[Board]:
    require_fields(events.schema, deployment, "The frame")
    messages = events.select(
        as_message(events.schema).alias("_message"),
        F.lit("frame").alias("log_source"),
        *(F.monotonically_increasing_id().alias(name) for name in ("log_offset", "log_sequence")),
        F.lit(0).alias("_sent"),
    )
    with receive(with_texts(messages, deployment, None), deployment) as deliveries:
        reasons = "; ".join(f"{counted(n, 'row')}: {why}" for why, n in deliveries.rejected.most_common(5))
        if not deliveries.count:
            raise InputError(f"no row could be read: {reasons or 'the frame is empty'}")
        if reasons:
            warn(f"some rows are rejected. {reasons}")
        return rank_deliveries(events.sparkSession, deliveries, deployment, as_of, catalog, k)


@contextmanager
def _any_spark(deployment: Deployment, *, is_small: bool) -> Iterator[SparkSession]:
    if not SparkContext._active_spark_context:
        _own_spark.enter_context(spark_for(deployment, lake=False, small=is_small, lasting=is_small))
    with borrowed(SparkSession.builder.getOrCreate(), deployment) as spark:
        yield spark


def _as_file(frame: Any, path: Path) -> Path:
    if isinstance(frame, DataFrame):
        table = frame.toArrow()
    elif hasattr(frame, "__arrow_c_stream__"):
        try:
            table = pa.table(frame)
        except pa.ArrowException as error:
            raise InputError(f"The frame has a column of mixed types: {error}") from None
    else:
        raise InputError(f"expected a Spark, pandas, Polars or Arrow frame, not {type(frame).__name__}")
    pq.write_table(table, path)
    return path


def _like(frame: Any, table: pa.Table) -> Any:
    if isinstance(frame, DataFrame):
        return frame.sparkSession.createDataFrame(table)
    library = type(frame).__module__.partition(".")[0]
    if library == "pandas":
        return table.to_pandas()
    return type(frame)(table) if library == "polars" else table
