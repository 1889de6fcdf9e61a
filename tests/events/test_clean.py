"""How a message becomes an event. Files go through the same cleaning."""

import hashlib
import json
from decimal import Decimal

import pyarrow as pa
import pytest

from hitparade.config.loader import parse_deployment
from hitparade.core.clock import SECOND
from hitparade.events.clean import clean, clean_schema
from hitparade.events.cutting import FEWEST_OF_A_SHAPE
from support.odd_messages import COMMON, cleaned

DEPLOYMENT = parse_deployment("""
name: messages
timezone: America/New_York
time_numbers: epoch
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
    (message(ts="2024-03-10 02:30"), "ts", 1_710_055_800 * SECOND),  # is skipped: as before the change
    (message(ts="2024-02-29T00:00:00.1234569Z"), "ts", 1_709_164_800 * SECOND + 123_456),
    (message(ts="2024-07-01T10:00:00 Europe/Paris"), "ts", 1_719_820_800 * SECOND),
    (message(ts="2024-07-01T10:00:00 EST"), "ts", 1_719_846_000 * SECOND),
    (message(ts="0001-01-01T00:00:00Z"), "ts", -62_135_596_800 * SECOND),
    (message(ts=-1), "ts", -SECOND),
    (message(ts=10**11), "ts", 10**14),
    (message(ts=10**14), "ts", 10**14),
    (message(n=-(2**63)), "n", -(2**63)),
    (message(n="+1e3"), "n", 1000),
    (message(ok="Null"), "ok", None),
    (message(country="\u3000ΦΩΣ\u00a0"), "country", "φως"),
    (message(sku="\U0001f600" * 1024), "item_id", "\U0001f600" * 1024),
    (message(type=[1, "é", True]), "type", '[1,"é",true]'),
    (with_price("0.0000005"), "price", Decimal("0.000001")),
    (with_price("-0.0000005"), "price", Decimal("-0.000001")),
    (with_price("0.30000000000000004"), "price", Decimal("0.3")),
    (with_price("9999999999999999999.9999994"), "price", Decimal("9999999999999999999.999999")),
    (message(), "event_id", "fallback"),
    (message(event_id=" e1 "), "event_id", "e1"),
]
REJECTED = [
    (None, "tombstone"),
    (b"", "an empty message"),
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
    (message(ts="NA"), "ts is not a time"),
    (message(ts="2023-02-29T00:00:00Z"), "ts is not a time"),
    (message(ts="2016-12-31T23:59:60Z"), "ts is not a time"),
    (message(ts="2024-07-01T10:00:00+18:01"), "ts is not a time"),
    (message(ts="0001-01-01T00:00:00+00:01"), "dated before the year 1"),
    (message(sku=None, ts="soon", n="x"), "Sku is missing"),
    (message(country="x" * 1025), "country is longer than 1,024 characters"),
    (message(other=[]).replace("[]", "[" * 500 + "]" * 500), "not a JSON object"),
    (with_price("9999999999999999999.9999995"), "price is not a number"),
    (message(n=6.5), "n is not a whole number"),
    (message(n=2**63), "n is not a whole number"),
    (message(ok="maybe"), "ok is not true or false"),
    (with_price("NaN"), "price is not a number"),
    (with_price("1e999"), "price is not a number"),
    (with_price('"1e-999999999"'), "price is not a number"),
]


def read(texts):
    messages = [text.encode() if isinstance(text, str) else text for text in texts]
    return cleaned(messages, DEPLOYMENT, ARRIVAL * SECOND)


@pytest.fixture(scope="module")
def together():
    texts = [text for text, *_ in READ + REJECTED]
    return dict(zip(texts, read(texts), strict=True))


@pytest.mark.parametrize(("text", "field", "value"), READ, ids=range(len(READ)))
def test_a_value_is_read_exactly(together, text, field, value):
    for row in (together[text], *read([text]), read([text] * FEWEST_OF_A_SHAPE)[-1]):
        assert (row["_reason"], row["_raw"], row[field]) == (None, None, value)


@pytest.mark.parametrize(("text", "reason"), REJECTED, ids=range(len(REJECTED)))
def test_an_unreadable_message_keeps_its_text_and_gets_a_reason(together, text, reason):
    for row in (together[text], *read([text]), read([text] * FEWEST_OF_A_SHAPE)[-1]):
        assert reason in row["_reason"]
        assert row["_raw"] == {None: "", b"": "", b"\xff\xfe{": "//57"}.get(text, text)


def test_broken_messages_do_not_mend_each_other():
    texts = ['{"sku": "a", "ts": 1, "more": [1', "2]}", f'{message()},"",{message()}', message(sku="whole")]
    assert [row["_reason"] for row in read(texts)] == [*["not a JSON object"] * 3, None]


def test_an_id_is_made_of_the_unique_fields_if_the_event_has_them_all():
    deployment = parse_deployment(COMMON + "time_numbers: epoch\nunique: [note, country]")
    events = [{"note": "a:b%", "country": "US"}, {"note": "x" * 1022, "country": "us"}, {"note": "a"}]
    messages = [json.dumps({"event_id": "own", "item_id": "a", "ts": 1} | each).encode() for each in events]
    hashed = hashlib.sha256(b"x" * 1022 + b":us").hexdigest()
    assert [row["event_id"] for row in cleaned(messages, deployment, T)] == ["a%3Ab%25:us", hashed, "own"]


@pytest.mark.parametrize("length", [0, 2])
def test_other_columns_pass_and_a_reject_with_no_text_gets_its_fields(length):
    given = {"item_id": ["a", " é "], "ts": ["1", "soon"], "_fallback_id": ["f1", "f2"]}
    names = ["_raw", "_problem", "_fallback_id", *DEPLOYMENT.fields]
    texts = {name: pa.array(given.get(name, [None, None]), pa.string()) for name in names}
    events = clean(pa.record_batch({"line": [7, 8]} | texts).slice(0, length), DEPLOYMENT, T)
    assert events.schema == clean_schema(DEPLOYMENT).append(pa.field("line", pa.int64()))
    assert events["line"].to_pylist() == [7, 8][:length]
    assert events["arrived_at"].view("int64").to_pylist() == [T] * length
    assert events["_raw"].to_pylist() == [None, '{"Sku":"é","ts":"soon"}'][:length]
