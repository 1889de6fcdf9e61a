"""How a message becomes an event. Files go through the same cleaning."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pyspark.sql import functions as F

from hitparade.charts.clean import clean
from hitparade.clock import SECOND
from hitparade.config.loader import parse_deployment
from hitparade.ingest.from_kafka import message_rows
from hitparade.spark.session import use_deployment

DEPLOYMENT = parse_deployment("""
name: messages
timezone: America/New_York
fields: {country: label, n: integer, price: decimal, ok: boolean}
columns: {item_id: Sku, price: order.total.price}
windows: {all: {all_time: true}}
charts: {sales: {sum: price, by: [country]}}
""")
T = 1_730_694_600  # 2024-11-04T04:30:00Z
ARRIVAL = T + 1000


def message(**fields):
    return json.dumps({"sku": "a", "ts": T} | fields)


def with_price(digits):
    return message(order={"total": {"price": 0}}).replace('"price": 0', f'"price": {digits}')


SPELLINGS_OF_T = [
    *(T, T * 1000, T * SECOND, str(T), float(T), "1.7306946E9"),
    *("2024-11-04T04:30:00Z", "2024-11-04T04:30Z", "2024-11-04t04:30:00z", "20241104T043000Z"),
    *("2024-11-04T10:00:00+05:30", "2024-11-04T10:00:00.000000000+0530", "2024-11-04 04:30:00 UTC"),
    *("2024-11-03 23:30:00", "2024/11/03 23:30", "2024-11-03 11:30 PM", "2024-11-03T23:30:00,000"),
]
READ = [
    *((message(ts=spelling), "ts", T * SECOND) for spelling in SPELLINGS_OF_T),
    (message(ts=T + 0.123456), "ts", T * SECOND + 123_456),
    (message(ts="2024-11-03 01:30"), "ts", 1_730_611_800 * SECOND),  # occurs twice: the first
    (message(ts="13/1/24 0:00"), "ts", 1_705_122_000 * SECOND),
    (message(ts="1/13/2024"), "ts", 1_705_122_000 * SECOND),
    (message(ts=ARRIVAL + 300), "ts", (ARRIVAL + 300) * SECOND),
    (message(sku=" Cafe\u0301\t"), "item_id", "Caf\u00e9"),
    (message(sku="null"), "item_id", "null"),
    (message(sku=12345678901234567890123), "item_id", "12345678901234567890123"),
    (message().replace('"a"', "1.50"), "item_id", "1.50"),
    ('{"other": -Infinity, "sku": 1.50, "ts": 1}', "item_id", "1.50"),
    (message().replace('"a"', "1e5"), "item_id", "1e5"),
    (message(sku=':1.5, "2.5\\', other=0.5), "item_id", ':1.5, "2.5\\'),
    ('{"item_id": "own name", "ts": 1}', "item_id", "own name"),
    ('{" SKU ": "shouted", "Ts": 1}', "item_id", "shouted"),
    ('{"sku": "first", "ts": 1, "sku": "last"}', "item_id", "last"),
    ("\ufeff" + message(sku="marked"), "item_id", "marked"),
    (message(sku="\U0001f600"), "item_id", "\U0001f600"),
    (message(country=" NA "), "country", "na"),
    (message(country="İS"), "country", "İS".lower()),
    (message(country=""), "country", None),
    (message(n="NA"), "n", None),
    (message(n="6.0"), "n", 6),
    (message(n=2**63 - 1), "n", 2**63 - 1),
    (message(ok="YES"), "ok", True),
    (message(ok=0), "ok", False),
    (with_price("1234567890123.456789"), "price", Decimal("1234567890123.456789")),
    (with_price("0.1"), "price", Decimal("0.1")),
    (message(**{"order.total.price": "2.5"}), "price", Decimal("2.5")),
    (message(order='{"total": {"price": 3.5}}'), "price", Decimal("3.5")),
    (message(order={"total.price": 1}, **{"order.total": {"price": 2}}), "price", Decimal(1)),
    (message(event_id=" e1 "), "event_id", "e1"),
]
REJECTED = [
    (None, "an empty message"),
    (b"\xff\xfe{", "not UTF-8"),
    ('{"sku": "a"', "not a JSON object"),
    ("[1, 2]", "not a JSON object"),
    (message() + message(), "not a JSON object"),
    (message() + "," + message(), "not a JSON object"),
    (message() + "],[" + message(), "not a JSON object"),
    (message() + "," + message() + "]", "not a JSON object"),
    (message() + " and more", "not a JSON object"),
    (message().replace('"', "'"), "not a JSON object"),
    (with_price("01.5"), "not a JSON object"),
    (with_price("1.2.3"), "not a JSON object"),
    ('{"a":' * 5000, "not a JSON object"),
    (message(sku="\ud83d"), "half of a Unicode surrogate pair"),
    (message(sku=" "), "Sku is missing"),
    (message(sku="x" * 1025), "Sku is longer than 1,024 characters"),
    (message(ts=None), "ts is missing"),
    (message(ts="yesterday"), "ts is not a time"),
    (message(ts="12:30"), "ts is not a time"),
    (message(ts="2024-02-30"), "ts is not a time"),
    (message(ts="1/2/2024"), "ts needs a date_order"),
    (message(ts=10**30), "ts is not a time"),
    (message(ts=ARRIVAL + 301), "dated more than 5 minutes after its arrival"),
    (message(ts=10**17 - 1), "dated more than 5 minutes after its arrival"),
    (message(n=6.5), "n is not a whole number"),
    (message(n=2**63), "n is not a whole number"),
    (message(ok="maybe"), "ok is not true or false"),
    (with_price("NaN"), "price is not a number"),
    (with_price("1e999"), "price is not a number"),
    (with_price('"1e-999999999"'), "price is not a number"),
]


def read(spark, texts):
    use_deployment(spark, DEPLOYMENT)
    sent_at = datetime.fromtimestamp(T, UTC)
    records = [(t.encode() if isinstance(t, str) else t, "topic", 3, i, sent_at) for i, t in enumerate(texts)]
    frame = spark.createDataFrame(
        records, "value binary, topic string, partition int, offset long, timestamp timestamp"
    )
    rows = clean(message_rows(frame.repartition(1), DEPLOYMENT), DEPLOYMENT, ARRIVAL * SECOND)
    return {texts[row["log_offset"]]: row for row in rows.withColumn("ts", F.unix_micros("ts")).collect()}


@pytest.fixture(scope="module")
def cleaned(spark):
    return read(spark, [text for text, *_ in READ + REJECTED])


@pytest.mark.parametrize(("text", "field", "value"), READ)
def test_a_value_is_read_exactly(cleaned, text, field, value):
    assert (cleaned[text]["_reason"], cleaned[text][field]) == (None, value)


@pytest.mark.parametrize(("text", "reason"), REJECTED, ids=range(len(REJECTED)))
def test_an_unreadable_message_keeps_its_text_and_gets_a_reason(cleaned, text, reason):
    assert reason in cleaned[text]["_reason"]
    assert cleaned[text]["_raw"] == {None: "", b"\xff\xfe{": "//57"}.get(text, text)


def test_a_message_without_an_id_gets_one_from_its_position(cleaned):
    assert cleaned[message(ts=T)]["event_id"] == f"kafka:topic:3:0000000000000000:{T * 1000}"


def test_messages_with_no_broken_one_among_them_are_read_alike(spark):
    cases = [case for case in READ if not case[0].startswith("\ufeff")]
    rows = read(spark, [text for text, *_ in cases])
    assert [rows[text][field] for text, field, _ in cases] == [value for *_, value in cases]


def test_broken_messages_do_not_mend_each_other(spark):
    texts = ['{"sku": "a", "ts": 1, "more": [1', "2]}", f'{message()},"",{message()}', message(sku="whole")]
    rows = read(spark, texts)
    assert [rows[text]["_reason"] for text in texts] == [*["not a JSON object"] * 3, None]
