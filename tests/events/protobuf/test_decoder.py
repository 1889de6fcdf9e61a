from decimal import Decimal
from random import Random

import pytest

from hitparade.events.protobuf.compiler import compile_schema
from hitparade.events.registry import Registry
from support.avro import serve_registry
from support.protobuf import order_encoder, register
from support.reading import deployment_with, from_messages

DEPLOYMENT = deployment_with("""
fields: {n: integer, price: decimal, tax: decimal, status: label, weight: decimal, via: label}
columns: {event_id: id, item_id: lines.sku, n: lines.n, price: lines.price, tax: lines.tax.amount,
  via: tags.via}
each: lines
kafka: {format: protobuf, registry: "http://localhost:8081"}
""")
LINE = {
    "sku": "mug",
    "n": 2**62,
    "price": {"value": "B88=", "scale": 2},
    "tax": {"units": -1, "nanos": -5 * 10**8},
}
ORDER = {"id": "o", "ts": "2025-06-10T12:00:00.5Z", "lines": [LINE, {"sku": "rug"}], "weight": 19.99}


@pytest.fixture(scope="module")
def writers():
    with serve_registry() as server:
        register(server, 7)
        server.register(8, "string")
        server.answers["/schemas/ids/9"] = {"schema": "message {", "schemaType": "PROTOBUF"}
        registry = Registry(server.url, "protobuf")
        return {number: registry.find(number) for number in (7, 8, 9)}


def test_a_message_gives_exact_values_and_its_defaults(writers):
    message = order_encoder(7)(ORDER | {"tags": {"via": "Web"}})
    columns = ("event_id", "n", "price", "tax", "status", "weight", "via", "ts")
    shared = ("open", Decimal("19.99"), "web", "2025-06-10T12:00:00.500000")
    assert from_messages([message], DEPLOYMENT, *columns, writers=writers) == [
        ("o:0", 2**62, Decimal("19.99"), Decimal("-1.5"), *shared),
        ("o:1", 0, None, None, *shared),
    ]


def test_the_indexes_choose_the_type(writers):
    assert writers[7].decoder().decode(b"\x04\x02\x00\x0a\x01x") == {"id": "x"}


def test_what_does_not_decode_gets_a_reason(writers):
    whole = order_encoder(7)(ORDER)
    messages = [whole[:-1], whole[:5] + b"\x02\x10", b"\0\0\0\0\x08\0", b"\0\0\0\0\x09\0"]
    reasons = from_messages(messages, DEPLOYMENT, writers=writers)
    expected = ["fields do not fit", "names no type", "is 'AVRO', not Protobuf", "schema 9 cannot be used"]
    assert [words in reason for words, reason in zip(expected, reasons, strict=True)] == [True] * 4


def test_no_damage_stops_the_reader(writers):
    random = Random(1)
    whole = order_encoder(7)(ORDER)
    places = [random.randrange(5, len(whole)) for _ in range(2000)]
    damaged = [whole[:at] + random.randbytes(1) + whole[at + 1 :] for at in places]
    assert len(from_messages(damaged, DEPLOYMENT, writers=writers)) >= len(damaged)


@pytest.mark.parametrize("name", ["../outside.proto", "/outside.proto"])
def test_a_reference_cannot_name_a_file_elsewhere(name):
    with pytest.raises(ValueError, match="no relative path"):
        compile_schema("", {name: ""})
