"""Kafka records through the cleaner in Spark. `tests/events` has the rules themselves."""

from datetime import UTC, datetime
from decimal import Decimal

from pyspark.sql import functions as F

from hitparade.config.loader import parse_deployment
from hitparade.core.clock import SECOND
from hitparade.ingest.clean import clean
from hitparade.ingest.from_kafka import message_rows
from hitparade.runtime.spark.session import use_deployment
from support.odd_messages import COMMON

T = 1_730_694_600  # 2024-11-04T04:30:00Z


def test_records_become_typed_events_and_rejects_with_ids_from_their_positions(spark):
    deployment = parse_deployment(COMMON + "timezone: America/New_York\nreview: price > 10")
    use_deployment(spark, deployment)
    whole = b'{"item_id": "a", "ts": "2024-11-03 23:30", "price": 1234567890123.456789, "n": 6, "ok": "yes"}'
    ancient = b'{"item_id": "a", "ts": "0000-01-01T00:00:00Z"}'
    sent_at = datetime.fromtimestamp(T, UTC)
    records = spark.createDataFrame(
        [(value, "topic", 3, i, sent_at) for i, value in enumerate([whole, None, b"\xff\xfe{", ancient])],
        "value binary, topic string, partition int, offset long, timestamp timestamp",
    )
    rows = clean(message_rows(records.coalesce(1), deployment), deployment, T * SECOND)
    event, *rejects = rows.withColumn("ts", F.unix_micros("ts")).collect()
    assert event["event_id"] == f"kafka:topic:3:0000000000000000:{T * 1000}"
    values = [event[name] for name in ("_reason", "ts", "price", "n", "ok", "_held")]
    assert values == [None, T * SECOND, Decimal("1234567890123.456789"), 6, True, True]
    assert [(row["log_offset"], row["_reason"], row["_raw"]) for row in rejects] == [
        (1, "passed over: tombstone", ""),
        (2, "not UTF-8 (raw is in base64)", "//57"),
        (3, "dated before the year 1", ancient.decode()),
    ]
