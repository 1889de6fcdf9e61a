"""Orders with lines, change capture and conflicts, on a real broker."""

import json
from contextlib import closing

import pytest
from kafka import KafkaProducer

from hitparade.core.clock import SECOND
from hitparade.streaming.live import LiveBoards
from support.avro import encode, record, serve_registry
from support.protobuf import order_encoder, register
from support.site import NOON, iso, sale
from support.topics import append, produce, read_topic

CHART = "fields: {n: integer}\nwindows: {all: {all_time: true}}\ncharts: {sales: {sum: n}}\n"
LINES = CHART + "columns: {item_id: lines.sku, n: lines.n}\neach: lines\n"


def send_raw(site, *messages):
    site.broker.ensure_topics()
    with closing(KafkaProducer(bootstrap_servers=site.home.kafka)) as producer:
        for message in messages:
            producer.send(site.deployment.kafka.topics[0], message, b"key").get()


@pytest.mark.slow
def test_the_bad_lines_of_an_order_wait_alone_and_every_line_counts_once(site):
    site.define(LINES)
    lines = [
        {"sku": "mug", "n": 2},
        {"code": "rug", "n": 3},
        {"name": "vase", "n": 1},
        {"sku": "mug", "n": 1},
    ]
    order = b"\0\0\0\0\x07" + json.dumps({"ts": NOON - 1, "lines": lines}).encode()
    send_raw(site, order, None, json.dumps({"ts": NOON - 1, "lines": []}).encode())
    said = site.stream(NOON).err
    assert "Passed over 1 tombstone" in said
    assert "Passed over 1 empty list" in said
    assert (site.scores(), len(site.rows("quarantine"))) == ({"mug": 3}, 2)
    assert [letter.value for letter in read_topic(site.home.kafka, f"{site.name}.dead-letters")] == [order]
    assert json.loads(site.run("check", "--format", "json").out)["passed_over"] == {
        "tombstone": 1,
        "empty list": 1,
    }

    site.define(LINES.replace("lines.sku", "[lines.sku, lines.code]"))
    assert "Replayed 1 event" in site.run("quarantine", "replay").err
    assert ["vase" in row["raw"] for row in site.rows("quarantine")] == [True]
    site.run("reread", "--from", iso(NOON), "--as-of", iso(NOON + 1))
    assert (site.scores(), len(site.rows("events"))) == ({"mug": 3, "rug": 3}, 3)


def test_a_rejected_list_is_replayed_as_its_elements(site, spark):
    tags = CHART.replace("sum: n", "sum: 1") + "columns: {item_id: tags}\n"
    site.define(tags)
    produce(site, {"tags": ["pop", "rock"], "ts": NOON - 1}, {"tags": [], "ts": NOON - 1})
    append(site, spark)
    site.define(tags + "each: tags")
    said = site.run("quarantine", "replay").err
    assert ("Replayed 2 events" in said, "Passed over 1 empty list" in said) == (True, True)
    events = site.rows("events")
    assert [len({event[name] for event in events}) for name in ("item_id", "event_id", "log_sequence")] == [
        2
    ] * 3
    assert site.rows("quarantine") == []


def test_protobuf_is_read_through_the_registry(site, spark):
    orders = [
        {"id": name, "ts": iso(NOON - 1), "lines": [{"sku": "mug", "n": 2}, {"sku": name}]} for name in "ab"
    ]
    with serve_registry() as server:
        register(server, 3)
        site.define(LINES + f"kafka: {{format: protobuf, registry: '{server.url}'}}")
        send_raw(site, *map(order_encoder(3), orders), None)
        (appended,) = [each for each in append(site, spark) if each.events]
    assert (appended.passed_over, appended.rejected) == ({"tombstone": 1}, {})
    assert sorted((row["item_id"], row["n"]) for row in site.rows("events")) == [
        ("a", 0),
        ("b", 0),
        *[("mug", 2)] * 2,
    ]


def test_debezium_s_avro_has_wall_clock_times_and_its_deletes_are_no_rejects(site, spark):
    at = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    day = {"type": "int", "connect.name": "io.debezium.time.Date"}
    envelope = record(
        "Envelope",
        before=["null", record("Row", sku="bytes", at=at, day=day)],
        after=["null", "Row"],
        op="string",
    )
    row = {"sku": b"mug", "at": NOON * SECOND, "day": 20089}
    changes = [(None, row, "c"), (row, None, "d"), (None, row | {"sku": b"caf\xe9"}, "c")]
    with serve_registry() as server:
        server.register(1, envelope)
        site.define(
            CHART.replace("n: integer", "n: integer, day: string")
            + "timezone: Europe/Berlin\ncolumns: {item_id: after.sku, ts: after.at, day: after.day}\n"
            + f"kafka: {{format: avro, registry: '{server.url}'}}"
        )
        send_raw(
            site,
            *(encode(envelope, dict(zip(("before", "after", "op"), c, strict=True)), 1) for c in changes),
            None,
        )
        (appended,) = [each for each in append(site, spark) if each.events]
    assert appended.passed_over == {"Debezium delete": 1, "tombstone": 1}
    assert [row["reason"] for row in site.rows("quarantine")] == ["after.sku holds bytes that are not UTF-8"]
    assert [(row["ts"].timestamp(), row["day"]) for row in site.rows("events")] == [
        (NOON - 3600, "2025-01-01")
    ]


def test_conflicts_are_told_from_plain_copies_in_a_first_count_and_in_ticks(site, spark):
    produce(site, sale("o1", "kettle", 1), sale("o1", "mug", 1), sale("o1", "kettle", 1))
    assert "1 conflict: one event_id stands on several items" in site.stream(NOON).err
    assert site.scores() == {"kettle": 1}
    with closing(LiveBoards(spark, site.lake)) as live:
        live.advance(NOON * SECOND)
        assert live.take_conflicts() == 0
        for items, conflicts in ((["rug", "vase", "rug"], 1), (["rug"], 0), (["vase", "lamp"], 2)):
            produce(site, *(sale("o2", item, 1) for item in items))
            live.advance(NOON * SECOND, append(site, spark, live.tap))
            assert live.take_conflicts() == conflicts
