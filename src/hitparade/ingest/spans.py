"""Reads spans of offsets from Kafka, whatever the timestamps of their records.

Spark's source turns each timestamp into microseconds, and fails on one that is too large for that, such as
nanoseconds. It has no option against this, and takes no interceptor. So executors read such spans in Python.
"""

import json
from collections.abc import Iterator, Mapping
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from hitparade.runtime.kafka import Broker, Partition, offsets_json
from hitparade.runtime.kafka.reader import SpanReader

_LARGEST_TIMESTAMP = 2**63 // 1000
_RECORDS = pa.schema(
    {
        "key": pa.binary(),
        "value": pa.binary(),
        "topic": pa.string(),
        "partition": pa.int32(),
        "offset": pa.int64(),
        "timestamp": pa.int64(),
    }
)


def read_spans(
    spark: SparkSession, broker: Broker, spans: Mapping[Partition, range], *, may_expire: bool = False
) -> DataFrame:
    """Returns the records. It reads them once at the start, to learn whether Spark's source can."""
    assigned: dict[str, list[int]] = {}
    for partition in spans:
        assigned.setdefault(partition.topic, []).append(partition.number)
    options = broker.source_options | {
        "assign": json.dumps(assigned),
        "startingOffsets": offsets_json({p: span.start for p, span in spans.items()}),
        "endingOffsets": offsets_json({p: span.stop for p, span in spans.items()}),
        "failOnDataLoss": str(not may_expire).lower(),
    }
    records = spark.read.format("kafka").options(**options).load()
    try:
        records.agg(F.max("timestamp").isNull()).collect()
    except Exception as error:
        if not is_overflow(error):
            raise
        return read_in_python(spark, broker, spans, may_expire=may_expire)
    return records


def is_overflow(error: Exception) -> bool:
    """Recognises the failure on a large timestamp. A JVM that has thrown it often leaves out the message."""
    text = f"{type(error).__name__}: {error}"
    return "long overflow" in text or "ArithmeticException" in text


def read_in_python(
    spark: SparkSession, broker: Broker, spans: Mapping[Partition, range], *, may_expire: bool = False
) -> DataFrame:
    """Returns the columns of Spark's source. A timestamp too large for those counts as nanoseconds."""
    read = partial(_read, SpanReader.of(broker, may_expire=may_expire), list(spans.items()))
    tasks = spark.range(len(spans), numPartitions=max(len(spans), 1))
    records = tasks.mapInArrow(read, from_arrow_schema(_RECORDS))
    return records.withColumn("timestamp", F.timestamp_millis("timestamp"))


def _read(
    reader: SpanReader, spans: list[tuple[Partition, range]], tasks: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in tasks:
        for number in batch["id"].to_pylist():
            for records in reader.read(*spans[number]):
                columns = {name: [getattr(record, name) for record in records] for name in _RECORDS.names}
                columns["timestamp"] = [_milliseconds(each) for each in columns["timestamp"]]
                yield pa.record_batch(columns, schema=_RECORDS)


def _milliseconds(timestamp: int) -> int:
    return timestamp if abs(timestamp) <= _LARGEST_TIMESTAMP else timestamp // 10**6
