"""Turns Kafka records into rows of text, as `clean` takes them.

Executors parse them in Python, as files are parsed. Spark's parser is slower, and would take a number with a
fraction through a double.
"""

from collections.abc import Iterable, Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from hitparade.config.model import ELEMENT, Deployment
from hitparade.events.schema_messages import Writers, message_reading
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
    return with_texts(records.select(F.col("value").alias("_message"), *origin()), deployment, None)


def with_texts(messages: DataFrame, deployment: Deployment, writers: Writers | None) -> DataFrame:
    """Takes `_message` and the columns of `origin`. With no `writers`, the messages are JSON."""
    kept = [field for field in messages.schema if field.name != "_message"]
    texts = [StructField(name, StringType()) for name in ("_raw", "_problem", *deployment.text_columns)]
    parse = partial(_with_fields, deployment, writers)
    rows = messages.mapInArrow(parse, StructType([*kept, *texts]))
    # With the timestamp, a topic that was made again does not repeat the ids of the old one.
    position = [F.lpad(F.col("log_offset").cast("string"), 16, "0"), F.col("_sent").cast("string")]
    if deployment.each:
        rows = rows.withColumn("log_sequence", F.monotonically_increasing_id())
        position.append(F.col(ELEMENT))
    return rows.withColumn("_fallback_id", F.concat_ws(":", "log_source", *position))


def _with_fields(
    deployment: Deployment, writers: Writers | None, batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    read = message_reading(deployment, writers)
    for batch in batches:
        origins = batch.drop_columns("_message")
        for messages, texts in read(batch["_message"]):
            own = origins if messages is None else origins.take(messages)
            yield pa.record_batch(dict(zip(own.column_names, own.columns, strict=True)) | texts)
