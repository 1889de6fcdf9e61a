"""Tests timestamps in the wrong unit, transactions, and partitions that were cut back."""

import json
import time
from contextlib import closing

import pytest
from kafka import KafkaAdminClient, KafkaProducer, TopicPartition

from hitparade.core.clock import MINUTE
from hitparade.health.lag import measure_lag
from hitparade.lake.log import EventLog
from support.avro import encode, record
from support.site import NOON, SHOP, iso, sale, wait_for
from support.topics import read_topic

SALE = record("Sale", item_id="string", amount="string", ts="long")


def admin(site):
    return closing(KafkaAdminClient(bootstrap_servers=site.home.kafka))


def producer(site, **options):
    return closing(KafkaProducer(bootstrap_servers=site.home.kafka, **options))


def put(site, sender, item, timestamp=None):
    """Leaves out the id, so that only the offsets can keep it from counting twice."""
    message = json.dumps(sale(None, item, 1)).encode()
    sender.send(f"{site.name}.events", message, timestamp_ms=timestamp).get()


def status(site):
    return json.loads(site.run("status", "--format", "json").out)


@pytest.mark.parametrize("form", ["json", "avro"])
@pytest.mark.slow
def test_an_event_counts_whatever_the_timestamp_of_its_record(site, form):
    topic = f"{site.name}.events"
    sent = int(time.time() - 3600) * 1000
    if form == "avro":
        site.define(SHOP + f"kafka: {{format: avro, schema: {site.file(json.dumps(SALE)).name}}}")
    any_time = {"message.timestamp.after.max.ms": str(2**63 - 1)}  # the default before Kafka 4
    with admin(site) as client:
        shape = {"num_partitions": 2, "replication_factor": 1, "configs": any_time}
        client.create_topics({topic: shape}, wait_for_metadata=True)
    messages = [
        (0, "nanoseconds", "1", sent * 10**6),
        (0, "rejected", "lots", sent * 10**6),
        (0, "microseconds", "2", sent * 1000),
        (0, "negative", "3", -(10**18)),
        (1, "unset", "4", -1),
        (1, "usual", "5", sent + 1_800_000),
    ]
    with producer(site) as sender:
        for partition, item, amount, timestamp in messages:
            event = {"item_id": item, "amount": amount, "ts": NOON - 60}
            value = encode(SALE, event) if form == "avro" else json.dumps(event).encode()
            sender.send(topic, value, b"key", partition=partition, timestamp_ms=timestamp).get()
    lag = status(site)["lag"]
    assert (lag["messages"], lag["seconds"] // 1200) == (6, 3)
    if form == "json":
        assert "6 read: 5 events, 0 duplicates, 1 rejected" in site.run("check").out
    site.stream(NOON)
    amounts = {row["item_id"]: row["amount"] for row in site.rows("events")}
    assert amounts == {"nanoseconds": 1, "microseconds": 2, "negative": 3, "unset": 4, "usual": 5}
    assert (site.scores()["usual"], status(site)["lag"]["messages"]) == (5, 0)
    (letter,) = read_topic(site.home.kafka, f"{site.name}.dead-letters")
    assert (letter.key, dict(letter.headers)["hitparade.timestamp"]) == (b"key", str(sent).encode())
    if form == "json":
        assert "Read 5 events again" in site.run("reread", "--from", iso(NOON), "--as-of", iso(NOON)).err


def test_an_open_transaction_is_lag_and_its_marker_is_no_gap(site):
    site.define(SHOP + "kafka: {partitions: 1}")
    site.broker.ensure_topics()
    topic = f"{site.name}.events"

    def stream_then_expire(end):
        wait_for(
            lambda: [*site.broker.offsets_at(site.broker.partitions(), None).values()] == [end], "a marker"
        )
        site.stream(NOON)
        with admin(site) as client:
            client.delete_records({TopicPartition(topic, 0): end})

    options = {"transactional_id": site.name, "transaction_timeout_ms": 900_000}
    with producer(site, **options) as transactional, producer(site) as plain:
        transactional.init_transactions()
        transactional.begin_transaction()
        put(site, transactional, "committed", int(time.time() - 600) * 1000)
        put(site, plain, "behind")
        lag = measure_lag(site.broker, {})
        assert (lag.messages, lag.age // (10 * MINUTE)) == (2, 1)
        result = site.attempt("status", "--check")
        assert result.status == 1
        assert f"an open transaction has held back {topic} partition 0 for 1" in result.err
        assert f"abort --topic {topic} --partition 0 --start-offset 0" in result.err
        transactional.commit_transaction()
        stream_then_expire(3)
        transactional.begin_transaction()
        put(site, transactional, "aborted")
        transactional.abort_transaction()
        stream_then_expire(5)
        put(site, plain, "later")
    site.stream(NOON)
    assert site.scores() == {"behind": 1, "committed": 1, "later": 1}


def test_a_partition_that_was_cut_back_goes_on_with_what_came_since(site, spark):
    site.define(SHOP + "kafka: {partitions: 1}")
    site.broker.ensure_topics()
    with producer(site) as sender:
        put(site, sender, "read")
        put(site, sender, "read")
        site.stream(NOON)
        # One broker cannot lose the end of a partition, so the log is made to have read three more.
        log = EventLog(spark, site.lake)
        log.set_offsets({f"kafka:{site.name}.events:0": 5}, log.head().topic_ids)
        put(site, sender, "since")
    site.load([sale(1, "lost", 1)])  # as the refusal advises
    assert "ends at offset 3, and the log has read up to 5" in site.attempt("stream", "--once").err
    site.run("stream", "--once", "--accept-gap", "--as-of", iso(NOON))
    assert sorted(row["item_id"] for row in site.rows("events")) == ["lost", "read", "read", "since"]
