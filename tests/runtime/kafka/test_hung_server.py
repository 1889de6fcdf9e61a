"""One of the bootstrap servers accepts connections, and never answers."""

import json
import socket
from dataclasses import replace
from queue import SimpleQueue

import pytest

from hitparade.health.lag import measure_lag
from hitparade.service.producers import open_producer
from support.site import NOON, SHOP, sale
from support.topics import read_topic


@pytest.fixture
def hung():
    with socket.create_server(("127.0.0.1", 0), backlog=512) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"


@pytest.mark.slow
def test_every_client_rides_it_out(site, hung, monkeypatch):
    site.define(SHOP + "kafka: {partitions: 1}")
    answering = site.home.kafka
    site.home = replace(site.home, own_kafka=f"{hung},{answering}")
    monkeypatch.setenv("HITPARADE_KAFKA", site.home.kafka)
    site.send([sale(1, "sent", 1), sale(2, "sent", "lots")])
    for offset, library in enumerate(("kafka-python", "confluent"), start=2):
        producer = open_producer(library, site.broker)
        outcomes = SimpleQueue()
        producer.send(b"key", json.dumps(sale(library, library, 1)).encode(), outcomes.put)
        assert outcomes.get(timeout=300) == (0, offset)
        producer.close()
    # A client picks its server at random, so one success would show nothing.
    assert [measure_lag(site.broker, {}).messages for _ in range(5)] == [4] * 5
    assert json.loads(site.run("status", "--format", "json").out)["lag"]["messages"] == 4
    site.stream(NOON)
    assert site.scores() == {"confluent": 1, "kafka-python": 1, "sent": 1}
    assert len(read_topic(answering, f"{site.name}.dead-letters")) == 1


def test_with_no_server_that_answers_all_are_named(offline, hung, monkeypatch):
    offline.define(SHOP + "kafka: {client: {bootstrap_timeout_ms: 200}}")
    monkeypatch.setenv("HITPARADE_KAFKA", f"{hung},{hung}")
    status, _, error = offline.attempt("send", offline.file([sale(1, "a", 1)]))
    assert (status, f"Kafka at {hung},{hung} does not answer" in error) == (1, True)
