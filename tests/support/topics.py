"""Putting bytes on a deployment's topic, and reading a topic back."""

import json
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition

from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming.intake import Intake
from support.site import wait_for


def produce(site, *messages):
    site.broker.ensure_topics()
    with site.broker.producer() as send:
        send(("key", each if isinstance(each, bytes) else json.dumps(each).encode()) for each in messages)


def append(site, spark, tap=None):
    """What a tick does first, without its boards."""
    use_deployment(spark, site.deployment)
    intake = Intake(spark, site.lake, site.broker)
    intake.start(site.home.checkpoint(site.name), once=True, accept_gap=False, tap=tap)
    return intake.take(0)


def read_topic(servers, topic):
    with closing(KafkaConsumer(bootstrap_servers=servers, auto_offset_reset="earliest")) as consumer:
        partitions = [TopicPartition(topic, number) for number in consumer.partitions_for_topic(topic)]
        consumer.assign(partitions)
        count = sum(consumer.end_offsets(partitions).values())
        records = []

        def has_all():
            records.extend(record for part in consumer.poll(50).values() for record in part)
            return len(records) >= count

        wait_for(has_all, "the messages")
        return records
