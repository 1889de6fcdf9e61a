"""`kafka.start` decides where a topic is first read, and nothing after that."""

import json
from contextlib import closing

from kafka import KafkaAdminClient, KafkaProducer

from hitparade.core.clock import now
from hitparade.lake.log import EventLog
from hitparade.streaming.offsets import resume_offsets
from support.site import NOON, SHOP, iso, sale, wait_for


def produce(site, *messages, topic=0):
    """Each message is its item, its partition and Kafka's timestamp in seconds."""
    site.broker.ensure_topics()
    with closing(KafkaProducer(bootstrap_servers=site.home.kafka)) as producer:
        for item, partition, sent in messages:
            value = json.dumps(sale(None, item, 1)).encode()
            name = site.deployment.kafka.topics[topic]
            producer.send(name, value, partition=partition, timestamp_ms=sent and sent * 1000).get()


def resumed(site, spark):
    partitions = site.broker.partitions()
    starts = site.broker.start_offsets(partitions)
    return list(
        resume_offsets(EventLog(spark, site.lake), site.broker, partitions, starts, accept_gap=False)[
            0
        ].values()
    )


def test_latest_skips_only_what_came_before_the_first_start(site):
    site.define(SHOP + "kafka: {start: latest, partitions: 2}")
    produce(site, ("old", 0, None), ("old", 1, None))
    assert "passes over 2 earlier messages" in site.stream(NOON).err
    with closing(KafkaAdminClient(bootstrap_servers=site.home.kafka)) as admin:
        admin.create_partitions({site.deployment.kafka.topics[0]: 3})
    wait_for(lambda: len(site.broker.partitions()) == 3, "the new partition")
    produce(site, ("while stopped", 0, None), ("in a new partition", 2, None))
    site.stream(NOON)
    assert site.scores() == {"in a new partition": 1, "while stopped": 1}


def test_a_time_starts_each_partition_at_its_first_message_since_and_only_in_a_new_topic(site, spark):
    then = now() // 1_000_000 - 600
    first = f"{site.name}-a"
    second = f"{site.name}-b"
    site.define(SHOP + f"kafka: {{start: '{iso(then)}', partitions: 3, topics: [{first}]}}")
    produce(
        site, ("a", 0, then - 1), ("a", 0, then), ("a", 0, then + 1), ("a", 1, then - 2), ("a", 1, then - 1)
    )
    assert resumed(site, spark) == [1, 2, 0]
    site.define(SHOP + f"kafka: {{start: latest, partitions: 1, topics: [{first}, {second}]}}")
    produce(site, ("b", 0, then), topic=1)
    assert resumed(site, spark) == [1, 2, 0, 1]


def test_a_start_in_the_future_is_refused(site):
    site.define(SHOP + "kafka: {start: 2999-01-01, partitions: 1}")
    status, _, error = site.attempt("stream", "--once")
    assert (status, "kafka.start: 2999-01-01T00:00:00Z is in the future" in error) == (2, True)
