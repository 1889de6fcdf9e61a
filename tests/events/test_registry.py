"""Only a registry's own word that it lacks a schema is held against a message."""

import base64
import json
import ssl

import pytest
import trustme

from hitparade.core.errors import InputError, UnavailableError
from hitparade.events import registry
from hitparade.events.avro.decoder import Decoder
from hitparade.events.registry import Registry
from support.avro import encode, record, serve_registry

SALE = record("Sale", item_id="string")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(registry, "_PAUSES_S", (0, 0, 0))
    for name in ("USER", "PASSWORD", "TOKEN"):
        monkeypatch.delenv(f"HITPARADE_REGISTRY_{name}", raising=False)
    with serve_registry() as server:
        yield server


def test_a_schema_is_fetched_once_and_a_missing_one_until_it_is_there(server):
    client = Registry(server.url)
    assert client.find(1) == "the registry has no schema 1"
    server.register(1, SALE)
    assert client.find(1) is client.find(1) is client.known[1]
    assert server.requests == [("/schemas/ids/1", None)] * 2


def test_a_schema_may_refer_to_others(server):
    price = record("shop.Price", cents="long")
    server.answers["/subjects/a%2Fprice/versions/2?deleted=true"] = {"schema": json.dumps(price)}
    references = [{"name": "shop.Price", "subject": "a/price", "version": 2}] * 2
    server.register(1, record("Sale", price="shop.Price"), references=references)
    message = encode(record("Sale", price=price), {"price": {"cents": 5}})
    assert Decoder(Registry(server.url).find(1)).decode(message) == {"price": {"cents": 5}}


@pytest.mark.parametrize(
    ("schema", "more", "reason"),
    [
        (SALE, {"schemaType": "PROTOBUF"}, "schema 1 is 'PROTOBUF', not Avro"),
        ({"type": "wrong"}, {}, "schema 1 cannot be used"),
        (SALE, {"references": [{"subject": "gone", "version": 1}]}, "has no version 1 of gone"),
    ],
)
def test_a_schema_that_cannot_be_used_gives_a_reason(server, schema, more, reason):
    server.register(1, schema, **more)
    assert reason in Registry(server.url).find(1)


@pytest.mark.parametrize(
    ("status", "problem", "tries"),
    [
        (503, "answers with HTTP 503", 3),
        (429, "answers with HTTP 429", 3),
        (401, "check HITPARADE_REGISTRY_USER", 1),
        (404, "check kafka.registry", 1),
        (200, "check kafka.registry", 1),
        (302, "check kafka.registry", 1),
    ],
)
def test_any_other_answer_stops_the_reading_and_shows_no_secret(server, monkeypatch, status, problem, tries):
    monkeypatch.setenv("HITPARADE_REGISTRY_TOKEN", "sesame")
    server.status = status
    with pytest.raises(UnavailableError, match=problem) as raised:
        Registry(server.url).find(1)
    assert "sesame" not in str(raised.value)
    assert server.requests == [("/schemas/ids/1", "Bearer sesame")] * tries


def test_a_registry_that_hangs_up_is_unavailable(server):
    server.verify_request = lambda *_: False
    with pytest.raises(UnavailableError, match="does not answer: "):
        Registry(server.url).find(1)


def test_an_answer_over_the_limit_is_not_used(server, monkeypatch):
    server.register(1, SALE)
    monkeypatch.setattr(registry, "_LARGEST_ANSWER", 20)
    with pytest.raises(UnavailableError, match="does not answer as a registry does"):
        Registry(server.url).find(1)


def test_a_proxy_in_the_environment_is_not_used(server, monkeypatch):
    with serve_registry() as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        Registry(server.url).find(1)
    assert proxy.requests == []
    assert len(server.requests) == 1


def test_a_certificate_must_come_from_an_authority_of_the_system(server, monkeypatch, tmp_path):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)

    def accept():
        connection, address = server.socket.accept()
        return context.wrap_socket(connection, server_side=True), address

    server.get_request = accept
    url = server.url.replace("http:", "https:")
    with pytest.raises(UnavailableError, match="certificate verify failed"):
        Registry(url).find(1)
    assert server.requests == []
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert Registry(url).find(1) == "the registry has no schema 1"


def test_a_user_and_password_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("HITPARADE_REGISTRY_USER", "key")
    monkeypatch.setenv("HITPARADE_REGISTRY_PASSWORD", "sésame/+")
    Registry(server.url).find(1)
    assert server.requests[0][1] == "Basic " + base64.b64encode("key:sésame/+".encode()).decode()


def test_a_token_that_is_no_header_is_refused_unseen(server, monkeypatch):
    monkeypatch.setenv("HITPARADE_REGISTRY_TOKEN", "open\nsesame")
    with pytest.raises(InputError) as raised:
        Registry(server.url)
    assert "sesame" not in str(raised.value)
