"""Runs the cleaner of `events` on Spark's executors, and adds what only Spark can tell."""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from hitparade.config.model import DELETED, Deployment
from hitparade.core.clock import Instant
from hitparade.events import clean as cleaner
from hitparade.ranking.arrow_rows import ArrowRows
from hitparade.ranking.expressions import needs_review
from hitparade.schemas.events import HELD

LOCATION = ["log_source", "log_offset"]
"""These columns name a row's file and line, or its partition and offset."""
_ORIGIN = ["log_sequence", *LOCATION]


def clean(rows: DataFrame, deployment: Deployment, arrival: Instant) -> DataFrame:
    """Types the text column of each field, and adds `arrived_at` and `_reason`.

    `rows` also has `_raw`, `_problem`, `_fallback_id` and the `log_` columns. `_raw` is kept only
    beside a reason.
    """
    texts = ["_raw", "_problem", "_fallback_id", *deployment.text_columns]
    step = partial(cleaner.clean, deployment=deployment, arrival=arrival)
    return with_held(_mapped(rows, texts, step, cleaner.clean_schema(deployment)), deployment)


def with_held(cleaned: DataFrame, deployment: Deployment) -> DataFrame:
    """Adds `HELD` under a `review`. A delete is never held, since its values count on no chart."""
    if not deployment.review:
        return cleaned
    is_held = needs_review(deployment.review, cleaned.sparkSession)
    return cleaned.withColumn(HELD, is_held & F.isnull(DELETED) if DELETED in cleaned.columns else is_held)


def typed(rows: DataFrame, deployment: Deployment) -> DataFrame:
    """Types rows that are not events, and adds a `_reason` where a field cannot be read."""

    def step(batch: pa.RecordBatch) -> pa.RecordBatch:
        return pa.record_batch(cleaner.typed(batch, deployment) | {name: batch[name] for name in _ORIGIN})

    return _mapped(rows, ["_problem", *deployment.fields], step, cleaner.typed_schema(deployment))


def _mapped(
    rows: DataFrame, texts: list[str], step: Callable[[pa.RecordBatch], pa.RecordBatch], made: pa.Schema
) -> DataFrame:
    def each(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
        return (pa.table(step(batch)) for table in tables for batch in table.to_batches() if len(batch))

    schema = StructType([*from_arrow_schema(made), *(rows.schema[name] for name in _ORIGIN)])
    return ArrowRows.of(rows, [*texts, *_ORIGIN]).then(each).as_frame(schema)
