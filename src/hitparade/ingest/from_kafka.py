"""Turns Kafka records into rows of text, as `clean` takes them.

Executors parse them in Python, as files are parsed. Spark's parser is slower, and would take a number with a
fraction through a double.
"""

from collections.abc import Callable, Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from hitparade.config.model import Deployment
from hitparade.events.messages import message_texts
from hitparade.ingest.clean import LOCATION
from hitparade.ranking.pinning import broadcast_if_few


def log_source() -> Column:
    return F.concat_ws(":", F.lit("kafka"), "topic", F.col("partition").cast("string"))


def origin() -> list[Column]:
    return [
        log_source().alias("log_source"),
        F.col("offset").alias("log_offset"),
        F.monotonically_increasing_id().alias("log_sequence"),
        F.unix_millis("timestamp").alias("_sent"),
    ]


def with_records(rejects: DataFrame, records: DataFrame) -> DataFrame:
    """Adds to each reject the `key`, `value` and `timestamp` of its record."""
    records = records.select(*origin()[:2], "key", "value", "timestamp")
    found = records.join(broadcast_if_few(rejects.select(LOCATION)), LOCATION, "left_semi")
    return rejects.join(found, LOCATION, "left")


def message_rows(records: DataFrame, deployment: Deployment) -> DataFrame:
    """Returns the rows of text of messages in JSON."""
    return with_texts(records.select("value", *origin()), partial(_with_fields, deployment), deployment)


def with_texts(
    rows: DataFrame,
    parse: Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]],
    deployment: Deployment,
) -> DataFrame:
    """Runs `parse`, which gives `_raw`, `_problem`, the columns of `origin` and the fields, in that order."""
    kept = [rows.schema[name] for name in ("log_source", "log_offset", "log_sequence", "_sent")]
    texts = [StructField(name, StringType()) for name in ("_raw", "_problem", *deployment.fields)]
    schema = StructType([*texts[:2], *kept, *texts[2:]])
    # With the timestamp, a topic that was made again does not repeat the ids of the old one.
    position = [F.lpad(F.col("log_offset").cast("string"), 16, "0"), F.col("_sent").cast("string")]
    parsed = rows.mapInArrow(parse, schema)  # type: ignore[arg-type]
    return parsed.withColumn("_fallback_id", F.concat_ws(":", "log_source", *position))


def _with_fields(deployment: Deployment, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        texts = message_texts(batch["value"], deployment)
        leading = {name: texts[name] for name in ("_raw", "_problem")}
        places = {name: batch[name] for name in batch.column_names if name != "value"}
        yield pa.record_batch(leading | places | texts)
