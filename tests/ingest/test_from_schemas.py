"""Avro messages give the events of the equivalent JSON, or a reason and all that they held."""

import base64
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from pyspark.sql import functions as F

from hitparade.config.loader import parse_deployment
from hitparade.core.clock import SECOND
from hitparade.ingest import from_schemas
from hitparade.ingest.clean import clean
from hitparade.ingest.messages import message_reader
from hitparade.runtime.spark.session import use_deployment
from support.avro import encode, logical, record, serve_registry
from support.site import NOON, SHOP

DEFINITION = """
name: orders
timezone: America/New_York
fields: {tier: label, price: decimal, weight: decimal, n: integer, gift: boolean, day: string, via: label}
columns: {item_id: Sku, ts: at, price: order.total, n: order.n, via: tags.via}
windows: {all: {all_time: true}}
charts: {sales: {sum: price}}
"""
ORDER = record(
    "shop.Order",
    event_id=["null", "string"],
    sku=["string", "long"],
    at=[logical("long", "timestamp-millis"), "string"],
    tier={"type": "enum", "name": "Tier", "symbols": ["FREE", "PAID"]},
    order=["null", record("Sum", total=logical("bytes", "decimal", precision=25, scale=6), n="int")],
    weight="float",
    gift="boolean",
    day=logical("int", "date"),
    tags={"type": "map", "values": "string"},
    expires=logical("long", "timestamp-millis"),
)
FULL = {
    **{
        "event_id": "e1",
        "sku": " Cafe\u0301",
        "at": datetime(2025, 1, 1, 11, 0, 0, 5000, UTC),
        "tier": "PAID",
    },
    "order": {"total": Decimal("1234567890123456789.123456"), "n": -3},
    **{
        "weight": 1234.56,
        "gift": True,
        "day": date(2025, 1, 1),
        "tags": {"via": "Web"},
        "expires": 2**63 - 1,
    },
}
BARE = FULL | {"event_id": None, "sku": 42, "at": "2025-01-01 06:00", "order": None, "tags": {}}
SALE = record("Sale", event_id="string", item_id="string", amount="long", ts="long")


def read(spark, kafka, messages):
    deployment = parse_deployment(f"{DEFINITION}kafka: {{{kafka}}}")
    use_deployment(spark, deployment)
    records = [(m, "topic", 0, i, datetime.fromtimestamp(NOON, UTC)) for i, m in enumerate(messages)]
    columns = "value binary, topic string, partition int, offset long, timestamp timestamp"
    with message_reader(deployment)(spark.createDataFrame(records, columns).coalesce(1)) as rows:
        cleaned = clean(rows, deployment, NOON * SECOND).withColumn("ts", F.unix_micros("ts"))
        return sorted(cleaned.collect(), key=lambda row: row["log_offset"])


@pytest.fixture
def schema_file(tmp_path):
    (tmp_path / "order.avsc").write_text(json.dumps(ORDER))
    return f"format: avro, schema: '{tmp_path / 'order.avsc'}'"


def test_avro_gives_the_events_of_the_equivalent_json(spark, schema_file):
    expected = read(spark, "", [json.dumps(order, default=str).encode() for order in (FULL, BARE)])
    assert [(row["_reason"], row["price"]) for row in expected] == [
        (None, FULL["order"]["total"]),
        (None, None),
    ]
    assert read(spark, schema_file, [encode(ORDER, FULL), encode(ORDER, BARE)]) == expected
    framed = [encode(ORDER, FULL, 7), encode(ORDER, BARE, 8)]
    assert read(spark, f"{schema_file}, framing: confluent", framed) == expected


def test_a_rejected_message_keeps_all_that_it_held(spark, schema_file):
    broken = [encode(ORDER, FULL)[:-1], encode(ORDER, FULL, 7), b'{"sku": "a"}']
    *undecoded, tombstone, nameless = read(
        spark, schema_file, [*broken, None, encode(ORDER, FULL | {"sku": ""})]
    )
    assert [base64.b64decode(row["_raw"]) for row in undecoded] == broken
    assert [
        row["_reason"].removesuffix(" (raw is in base64)") for row in (*undecoded, tombstone, nameless)
    ] == [
        "not Avro of the schema: it ends too soon",
        "a schema id comes first, which needs `framing: confluent`",
        "not Avro of the schema: a union or enum has no such choice",
        "passed over: tombstone",
        "Sku is missing",
    ]
    assert json.loads(nameless["_raw"])["order"] == {"total": "1234567890123456789.123456", "n": -3}


def test_each_message_is_read_by_its_writers_schema_and_noise_costs_few_requests(spark, monkeypatch):
    monkeypatch.setattr(from_schemas, "MOST_NEW_IDS", 4)
    older = record("shop.Order", at=logical("long", "local-timestamp-micros"), sku="string")
    messages = [
        *[encode(ORDER, FULL, 2**31 - 1), encode(older, {"at": (NOON - 6 * 3600) * SECOND, "sku": "b"}, 1)]
        * 2,
        *(encode("string", "text", schema_id) for schema_id in (2, 3, 4, 2**31)),
        b"\0\0",
    ]
    with serve_registry() as server:
        for schema_id, schema in {2**31 - 1: ORDER, 1: older, 2: "string"}.items():
            server.register(schema_id, schema)
        rows = read(spark, f"format: avro, registry: '{server.url}'", messages)
    hour_before = (NOON - 3600) * SECOND
    assert [(row["item_id"], row["ts"]) for row in rows[:2]] == [
        ("Café", hour_before + 5000),
        ("b", hour_before),
    ]
    assert [row["_reason"].partition(" (")[0] for row in rows[4:]] == [
        "not a record in Avro",
        "the registry has no schema 3",
        "among too many new schema ids at once",
        *["no zero byte and schema id at the start"] * 2,
    ]
    assert len(server.requests) == 4


def test_a_registry_that_is_down_stops_the_stream_and_loses_nothing(site):
    sales = [{"event_id": name, "item_id": name, "amount": 2, "ts": NOON - 1} for name in "ab"]
    messages = [encode(SALE, sales[0], 1), encode(SALE, sales[0], 9), encode(SALE, sales[1], 1)]
    with serve_registry() as server:
        site.define(SHOP + f"kafka: {{format: avro, registry: '{server.url}', partitions: 1}}")
        site.broker.ensure_topics()
        with site.broker.producer() as send:
            send((None, message) for message in messages)
        server.register(1, SALE)
        server.status = 401
        status, _, error = site.attempt("stream", "--once")
        assert (status, error.splitlines()[-1].startswith("error: The schema registry")) == (1, True)
        assert site.rows("events") == site.rows("quarantine") == []
        server.status = None
        assert "1 message quarantined: the registry has no schema 9" in site.stream(NOON).err
    assert site.scores() == {"a": 2, "b": 2}
    assert [base64.b64decode(row["raw"]) for row in site.rows("quarantine")] == [messages[1]]
