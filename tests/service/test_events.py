import json
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from kafka import KafkaAdminClient, KafkaConsumer, TopicPartition
from kafka.partitioner.default import murmur2

from hitparade.devstack import servers
from support.service import serving
from support.site import NOON, SHOP, sale, wait_for

pytestmark = pytest.mark.release

PRODUCERS = ["kafka-python", "confluent"]


def in_kafka(site):
    """The messages that Kafka has at this moment."""
    ends = {TopicPartition(p.topic, p.number): p.end_offset for p in site.broker.partitions()}
    found = []
    with closing(KafkaConsumer(bootstrap_servers=site.home.kafka, auto_offset_reset="earliest")) as consumer:
        consumer.assign(list(ends))
        while any(consumer.position(partition) < end for partition, end in ends.items()):
            found += [m for messages in consumer.poll(100).values() for m in messages]
    return found


def ids_in_kafka(site):
    return {json.loads(message.value)["event_id"] for message in in_kafka(site)}


@contextmanager
def kafka_frozen(site):
    kafka = servers.find_process(site.home, "kafka")
    kafka.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        kafka.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("producer", PRODUCERS)
def test_an_acknowledged_event_is_in_kafka_under_its_item_s_key(site, producer):
    site.define(SHOP + f"service: {{producer: {producer}}}")
    batch = [sale(f"e{n}", f"item-{n}", 1) for n in range(1000)]
    batch[3] = sale("x", "a", "much")
    batch[7] = 5
    with serving(site, "--open") as http:
        one = http.post("/v1/events", json={"item_id": "a", "amount": 2})
        many = http.post("/v1/events:batch", json=batch)
        http.process.kill()
    assert (one.status_code, many.status_code, many.json()["accepted"]) == (202, 202, 998)
    assert [(each["index"], each["field"]) for each in many.json()["refused"]] == [(3, "amount"), (7, None)]
    assert many.json()["event_ids"][2:5] == ["e2", None, "e4"]
    assert ids_in_kafka(site) == {one.json()["event_id"], *many.json()["event_ids"]} - {None}
    assert all(m.partition == (murmur2(m.key) & 0x7FFFFFFF) % 4 for m in in_kafka(site))


@pytest.mark.parametrize("producer", PRODUCERS)
def test_an_event_too_large_for_the_topic_is_refused_alone(site, producer):
    site.define(SHOP + f"kafka: {{topics: [{site.name}]}}\nservice: {{producer: {producer}}}")
    with closing(KafkaAdminClient(bootstrap_servers=site.home.kafka)) as admin:
        shape = {"num_partitions": 1, "configs": {"max.message.bytes": "300000"}}
        admin.create_topics({site.name: shape}, wait_for_metadata=True)
    batch = [sale("small", "a", 1), sale("large", "a", 1, padding="x" * 400_000), sale("last", "a", 1)]
    with serving(site, "--open") as http:
        assert http.post("/v1/events:batch", json=batch).json()["event_ids"] == ["small", None, "last"]
        assert http.post("/v1/events", json=sale("later", "a", 1)).status_code == 202
    assert ids_in_kafka(site) == {"small", "last", "later"}


def test_posted_events_reach_the_boards_and_the_metrics(site):
    with serving(site, "--open", "--workers", "2") as http:
        http.headers["connection"] = "close"
        for n in range(10):
            assert http.post("/v1/events", json=sale(n % 5, "a", "1.5")).status_code == 202
        http.post("/v1/events", json={})
        wait_for(lambda: "hitparade_lag_messages 10.0" in http.get("/metrics").text, "the lag")
        site.stream(NOON)
        assert http.get("/v1/charts?chart=sales&window=all").json()["top"][0]["score"] == 7.5
        wait_for(lambda: "hitparade_lag_messages 0.0" in http.get("/metrics").text, "no lag")
        metrics = http.get("/metrics").text
        assert 'hitparade_events_total{outcome="accepted"} 10.0' in metrics
        assert 'hitparade_events_total{outcome="refused"} 1.0' in metrics
        assert 'hitparade_request_seconds_count{route="/v1/events",status="202"} 10.0' in metrics
        assert 'hitparade_board_age_seconds{layer="live"}' in metrics
        wait_for(lambda: http.get("/readyz").status_code == 200, "readiness")


def test_bad_bodies_are_refused_and_nothing_is_sent(site):
    good = json.dumps(sale(1, "a", 1))
    refusals = [
        ("", '{"amount": 1}', 422, "item_id"),
        ("", json.dumps(sale(1, "a" * 1025, 1)), 422, "item_id"),
        ("", json.dumps(sale(1, "a", 1, ts="soon")), 422, "ts"),
        ("", good[:-1] + ', "x": ' + "[" * 40 + "]" * 40 + "}", 422, None),
        ("", good[:-1], 400, None),
        ("", f"[{good}]", 422, None),
        ("", " " * 5_000_001, 413, None),
        (":batch", (b" " * 100_000 for _ in range(51)), 413, None),
        (":batch", f"[{','.join([good] * 10_001)}]", 413, None),
        (":batch", '[{"amount": 1}]', 422, "item_id"),
    ]
    with serving(site, "--open") as http:
        for route, body, status, field in refusals:
            response = http.post(f"/v1/events{route}", content=body)
            assert (response.status_code, response.json()["field"]) == (status, field)
        assert http.post("/v1/events:batch", json=[]).json()["accepted"] == 0
        wait_for(lambda: http.get("/readyz").status_code == 200, "the topic")
    assert in_kafka(site) == []


@pytest.mark.parametrize("producer", PRODUCERS)
def test_with_kafka_down_only_no_wait_types_are_acknowledged_and_they_arrive_later(site, producer):
    site.define(SHOP + f"service: {{producer: {producer}, no_wait: [View], buffer_mb: 1}}")

    def post(event_id, kind, **fields):
        return http.post("/v1/events", json=sale(event_id, "a", 1, type=kind, **fields))

    with serving(site, "--open") as http, ThreadPoolExecutor() as pool:
        assert post("before", "buy").status_code == 202
        with kafka_frozen(site):
            waiting = pool.submit(post, "unconfirmed", "buy")
            assert post("view", "view", padding="x" * 600_000).status_code == 202
            assert "buffer" in post("overflow", "view", padding="x" * 600_000).json()["error"]
            assert (waiting.result().status_code, waiting.result().headers["retry-after"]) == (503, "2")
            assert http.get("/readyz").json()["kafka"] is False
        wait_for(lambda: post("after", "buy").status_code == 202, "Kafka")
    assert ids_in_kafka(site) - {"unconfirmed"} == {"before", "view", "after"}
