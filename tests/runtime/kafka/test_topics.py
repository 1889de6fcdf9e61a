"""The shape of the topics that hitparade creates."""

from contextlib import closing

import pytest
from kafka import KafkaAdminClient
from kafka.admin import ConfigResource

from support.site import SHOP, sale


@pytest.fixture
def served(offline, stack, monkeypatch):
    monkeypatch.setenv("HITPARADE_HOME", str(stack.folder))
    offline.home = stack
    return offline


@pytest.mark.parametrize(("retention", "milliseconds"), [("3h", "10800000"), ("forever", "-1")])
def test_topics_take_their_shape_from_the_deployment(served, retention, milliseconds):
    served.define(SHOP + f"kafka: {{partitions: 2, replication: 1, retention: {retention}}}")
    served.broker.ensure_topics()
    served.broker.ensure_dead_letters()
    with closing(KafkaAdminClient(bootstrap_servers=served.home.kafka)) as admin:
        for topic in (f"{served.name}.events", f"{served.name}.dead-letters"):
            (found,) = admin.describe_topics([topic])
            assert [len(partition["replica_nodes"]) for partition in found["partitions"]] == [1, 1]
            configs = admin.describe_configs([ConfigResource("TOPIC", topic)])["topic"][topic]
            assert configs["retention.ms"]["value"] == milliseconds


def test_more_replicas_than_brokers_are_refused_unless_the_topic_exists(served):
    served.define(SHOP + "kafka: {replication: 3}")
    status, _, error = served.attempt("send", served.file([sale(1, "a", 1)]))
    assert (status, "kafka.replication is 3" in error, "has 1 broker running" in error) == (2, True, True)
    served.define(SHOP)
    served.broker.ensure_topics()
    served.define(SHOP + "kafka: {replication: 3}")
    served.send([sale(1, "a", 1)])
