"""What fastavro writes is read as the equivalent JSON, and no message can do harm."""

import random
import uuid
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pytest

from hitparade.events.avro.decoder import AvroSchema, Decoder
from hitparade.events.decoding import UndecodableError
from support.avro import encode, logical, record

MOMENT = datetime(2025, 1, 1, 12, 0, 0, 123000, UTC)
MONEY = logical("bytes", "decimal", precision=25, scale=6)
TIER = {"type": "enum", "name": "Tier", "symbols": ["FREE", "PAID"]}
CHAIN = record("Link", next=["null", "Link"])
NULLS = {"type": "array", "items": "null"}
ID = uuid.UUID(int=7)

SPELLED = [
    ("long", -(2**63), -(2**63)),
    ("long", 2**63 - 1, 2**63 - 1),
    ("boolean", True, True),
    ("string", "é" * 100, "é" * 100),
    ("string", "", ""),
    ("float", 19.99, "19.99"),
    ("double", 0.1, "0.1"),
    ("double", float("-inf"), "-Infinity"),
    ("float", float("nan"), "NaN"),
    ("bytes", "é".encode(), "é".encode()),
    ({"type": "int", "connect.name": "io.debezium.time.Date"}, 20249, "2025-06-10"),
    ({"type": "long", "connect.name": "io.debezium.time.Timestamp"}, 1749556800000, "2025-06-10T12:00:00"),
    ({"type": "long", "connect.name": "io.debezium.time.MicroTime"}, 3_600_000_000, "01:00:00"),
    (
        record("Scaled", scale="int", value="bytes")
        | {"connect.name": "io.debezium.data.VariableScaleDecimal"},
        {"scale": 2, "value": b"\x07\xcf"},
        "19.99",
    ),
    ({"type": "fixed", "name": "F", "size": 2}, b"\xff\xfe", b"\xff\xfe"),
    (MONEY, Decimal("1234567890123456789.123456"), "1234567890123456789.123456"),
    (MONEY, Decimal("-0.05"), "-0.050000"),
    (logical("fixed", "decimal", size=4, precision=5) | {"name": "F"}, Decimal(-120), "-120"),
    (logical("long", "timestamp-millis"), MOMENT, "2025-01-01T12:00:00.123000Z"),
    (logical("long", "timestamp-millis"), 5000, "1970-01-01T00:00:05Z"),
    (logical("long", "timestamp-micros"), -1, "1969-12-31T23:59:59.999999Z"),
    (logical("long", "timestamp-nanos"), 1_735_732_800_000_001_999, "2025-01-01T12:00:00.000001Z"),
    (logical("long", "local-timestamp-micros"), MOMENT.replace(tzinfo=None), "2025-01-01T12:00:00.123000"),
    (logical("long", "timestamp-millis"), 2**63 - 1, f"out of range: {2**63 - 1}"),
    (logical("int", "date"), date(2025, 1, 1), "2025-01-01"),
    (logical("int", "date"), 2**31 - 1, f"out of range: {2**31 - 1}"),
    (logical("int", "time-millis"), time(9, 30), "09:30:00"),
    (logical("string", "uuid"), ID, str(ID)),
    (logical("fixed", "uuid", size=16) | {"name": "F"}, ID.bytes, str(ID)),
    (logical("long", "their-own"), 5, 5),
    (["null", "string", MONEY], None, None),
    (["null", "string", MONEY], Decimal(2), "2.000000"),
    (TIER, "PAID", "PAID"),
    ({"type": "array", "items": "int"}, list(range(300)), list(range(300))),
    ({"type": "map", "values": ["null", "double"]}, {"a": 1.5, "b": None}, {"a": "1.5", "b": None}),
    (NULLS, [None] * 3, [None] * 3),
    (CHAIN, {"next": {"next": None}}, {"next": {"next": None}}),
    (record("a.Pair", one=TIER, two="Tier"), {"one": "FREE", "two": "PAID"}, {"one": "FREE", "two": "PAID"}),
]


def long(number):
    return encode("long", number)


def decode(schema, message):
    return Decoder(AvroSchema.parse([schema])).decode(message)


@pytest.mark.parametrize(("schema", "value", "expected"), SPELLED, ids=range(len(SPELLED)))
def test_a_value_is_read_as_json_would_spell_it(schema, value, expected):
    assert decode(schema, encode(schema, value)) == expected


def test_an_array_may_come_in_blocks_that_state_their_size():
    message = long(-2) + long(2) + long(5) + long(6) + long(1) + long(7) + long(0)
    assert decode({"type": "array", "items": "int"}, message) == [5, 6, 7]


def test_a_decimal_of_a_megabyte_is_no_number():
    assert decode(MONEY, encode("bytes", b"\x7f" * 1_000_000)).startswith("out of range")


@pytest.mark.parametrize(
    ("schema", "message", "problem"),
    [
        ("string", long(2**60) + b"abc", "a length does not fit"),
        ("string", long(4) + b"abc", "a length does not fit"),
        ("bytes", long(-1), "a length does not fit"),
        (NULLS, long(2**60) + long(0), "claims more values"),
        ({"type": "array", "items": NULLS}, long(900) + (long(900) + long(0)) * 900, "claims more values"),
        ({"type": "map", "values": "int"}, long(-(2**60)) + long(1), "claims more values"),
        (CHAIN, long(1) * 500_000 + long(0), "nested too deeply"),
        ("long", b"\xff" * 1_000_000, "longer than 64 bits"),
        (["null", "int"], long(-1) + long(1), "no such choice"),
        (TIER, long(2), "no such choice"),
        ("boolean", b"\2", "neither 0 nor 1"),
        ("string", long(1) + b"\xff", "not UTF-8"),
        ("double", b"1234", "ends too soon"),
        ({"type": "fixed", "name": "F", "size": 2**40}, b"1234", "ends too soon"),
        ("int", long(1) + long(1), "left over"),
    ],
)
def test_a_broken_message_is_named(schema, message, problem):
    with pytest.raises(UndecodableError, match=problem):
        decode(schema, message)


def test_a_damaged_message_raises_nothing_else():
    chance = random.Random(1)
    refused = 0
    for schema, value, _ in SPELLED:
        decoder = Decoder(AvroSchema.parse([schema]))
        whole = encode(schema, value)
        for _ in range(200):
            at = chance.randrange(len(whole))
            try:
                decoder.decode(whole[:at] + chance.randbytes(chance.randrange(12)) + whole[at + 1 :])
            except UndecodableError:
                refused += 1
    assert 0 < refused < 200 * len(SPELLED)


@pytest.mark.parametrize(
    "schema",
    [
        {},
        5,
        "Nowhere",
        record("R", a={"type": "array"}),
        record("R", **{"\ud83d": "int"}),
        {"type": "fixed", "name": "F", "size": -1},
    ],
)
def test_an_invalid_schema_is_refused(schema):
    with pytest.raises(ValueError, match=r"^\w+: "):
        AvroSchema.parse([schema])
