"""Whatever happens to the stream or its checkpoint, each message reaches the log once."""

import json
import shutil
import signal
from collections import Counter
from contextlib import closing, suppress

import psutil
import pytest
from kafka import KafkaAdminClient, TopicPartition

from hitparade.lake.log import EventLog, Head
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming.appender import Append
from hitparade.streaming.intake import Intake
from support.site import NOON, SHOP, iso, sale, wait_for
from support.topics import append


def produce(site, events):
    """Leaves out the ids, so that only the offsets can keep a message from counting twice."""
    site.broker.ensure_topics()
    with site.broker.producer() as send:
        send((event["item_id"], json.dumps(event | {"event_id": None}).encode()) for event in events)


@pytest.mark.slow
def test_a_stream_killed_between_micro_batches_or_inside_one_loses_and_repeats_nothing(site):
    site.define(SHOP + "stream: {max_events_per_tick: 100}")
    produce(site, [sale(None, "abc"[n % 3], "lots" if n % 50 == 0 else 1) for n in range(400)])
    lake = site.lake
    with site.spawn("stream", "--once") as stream:
        # The commit is visible before Spark's checkpoint has it: this is the moment that gets replayed.
        wait_for(lambda: lake.open("events").version() > 0 or stream.poll() is not None, "the first append")
        for process in [psutil.Process(stream.pid), *psutil.Process(stream.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):  # a Python worker may end with its JVM
                process.kill()
    assert stream.returncode == -signal.SIGKILL
    assert 0 < len(site.rows("events")) < 392
    site.stream(NOON)
    assert (len(site.rows("events")), len(site.rows("quarantine"))) == (392, 8)
    assert sum(site.scores().values()) == 392


def test_a_micro_batch_that_the_log_already_has_appends_only_what_is_new(site, spark):
    site.define(SHOP + "stream: {tick: 1s}")
    use_deployment(spark, site.deployment)
    site.broker.ensure_topics()
    late = Intake(spark, site.lake, site.broker)
    late._hand_over(Append(Head(), "holds its first micro-batch back", None, 10**6, Counter()))
    late.start(site.folder / "checkpoint", once=False, accept_gap=False)
    try:
        produce(site, [sale(None, "a", 1), sale(None, "b", "lots")])
        append(site, spark)
        produce(site, [sale(None, "a", 2)])
        late.take(0)
        assert [each.events for each in late.take(60)] == [1]
    finally:
        late.stop()
    assert sorted((row["log_position"], row["amount"]) for row in site.rows("events")) == [(1, 1), (2, 2)]
    assert len(site.rows("quarantine")) == 1


def test_a_deleted_or_outdated_checkpoint_changes_nothing(site):
    checkpoint = site.home.checkpoint(site.name)
    old_copy = site.folder / "old"
    produce(site, [sale(None, "a", 1)])
    site.stream(NOON)
    shutil.move(checkpoint, old_copy)
    produce(site, [sale(None, "a", 2)])
    site.stream(NOON)
    assert site.scores() == {"a": 3}
    shutil.rmtree(checkpoint)
    shutil.move(old_copy, checkpoint)
    produce(site, [sale(None, "a", 4)])
    site.stream(NOON)
    assert (site.scores(), len(site.rows("events"))) == ({"a": 7}, 3)
    (checkpoint / "format").write_text("2")
    assert "has format version 2" in site.attempt("stream", "--once").err


def test_a_micro_batch_of_only_rejects_moves_the_offsets(site, spark):
    produce(site, [sale(None, "a", "lots")])
    assert "1 message quarantined: amount is not a number" in site.stream(NOON).err
    assert sum(EventLog(spark, site.lake).head().offsets.values()) == 1


@pytest.mark.parametrize(("loss", "message"), [("expired", "offsets 1 to 1 of"), ("recreated", "made again")])
def test_messages_that_kafka_lost_are_named_and_not_passed_over(site, loss, message):
    site.define(SHOP + "kafka: {partitions: 1}")
    (topic,) = site.deployment.kafka.topics
    produce(site, [sale(None, "a", 1)])
    site.stream(NOON)
    produce(site, [sale(None, "lost", 1)])
    with closing(KafkaAdminClient(bootstrap_servers=site.home.kafka)) as admin:
        if loss == "expired":
            admin.delete_records({TopicPartition(topic, 0): 2})
        else:
            admin.delete_topics([topic])
            wait_for(lambda: topic not in admin.list_topics(), "the topic to go")
    produce(site, [sale(None, "b", 1), sale(None, "b", 1)])
    status, _, error = site.attempt("stream", "--once")
    assert (status, message in error, "--accept-gap" in error) == (1, True, True)
    site.run("stream", "--once", "--accept-gap", "--as-of", iso(NOON))
    assert site.scores() == {"b": 2, "a": 1}


def test_several_topics_of_a_user_need_no_keys(site):
    topics = [f"{site.name}-web", f"{site.name}-till"]
    for topic in topics:
        site.define(SHOP + f"kafka: {{topics: [{topic}], partitions: 3}}")
        site.broker.ensure_topics()
        with site.broker.producer() as send:
            send((None, json.dumps(sale(name, "a", 1)).encode()) for name in ["in both", topic] * 3)
    site.define(SHOP + f"kafka: {{topics: {topics}}}")
    site.stream(NOON)
    assert site.scores() == {"a": 3}
