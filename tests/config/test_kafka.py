"""The `kafka` section, and the refusals that need no server."""

import pytest

from hitparade.core.clock import SECOND
from hitparade.core.errors import InputError
from support.site import NOON, SHOP, sale


def settings(site, section):
    site.define(f"{SHOP}timezone: Europe/Berlin\nkafka: {{{section}}}")
    return site.deployment.kafka


def test_the_default_is_json_from_the_beginning(offline):
    assert (offline.deployment.kafka.format, offline.deployment.kafka.start) == ("json", "earliest")


def test_a_start_without_an_offset_is_in_the_time_zone(offline):
    assert settings(offline, "start: 2025-01-01 13:00").start == NOON * SECOND


def test_a_schema_file_is_beside_the_deployment_file(offline):
    found = settings(offline, "format: avro, schema: avro/sale.avsc")
    assert (found.schema, found.is_framed) == (offline.folder / "avro/sale.avsc", False)


def test_a_registry_implies_its_framing(offline):
    found = settings(offline, "format: avro, registry: 'https://registry.example:8081/apis/v7/'")
    assert (found.registry, found.is_framed) == ("https://registry.example:8081/apis/v7", True)


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ("start: yesterday", "kafka.start: expected earliest, latest or a time"),
        ("format: arvo", "did you mean 'avro'"),
        ("schema: a.avsc", "add `format: avro`"),
        ("registry: 'http://r.example'", "add `format: avro` or `format: protobuf`"),
        ("format: protobuf", "Protobuf needs a `registry`"),
        ("format: avro", "exactly one of schema, registry"),
        ("format: avro, schema: a, registry: 'http://r.example'", "not schema and registry"),
        ("format: avro, registry: 'http://r.example', framing: none", "a registry needs `confluent`"),
        ("format: avro, registry: 'file:///sesame'", "expected a URL"),
        ("format: avro, registry: 'http://r.example:99999'", "expected a URL"),
        ("format: avro, registry: 'http://r.example?token=sesame'", "expected a URL"),
        ("format: avro, registry: 'https://me:sesame@r.example'", "HITPARADE_REGISTRY_PASSWORD"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_place(offline, section, problem):
    with pytest.raises(InputError, match=rf"yaml:\d+:\d+: .*{problem}") as raised:
        settings(offline, section)
    assert "sesame" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "problem"),
    [(None, "cannot read"), ("{", "not an Avro schema"), ('{"type": "record"}', "not an Avro schema")],
)
def test_a_bad_schema_file_is_refused_before_any_server_is_needed(offline, content, problem):
    settings(offline, "format: avro, schema: sale.avsc")
    if content:
        offline.file(content, "sale.avsc")
    status, _, error = offline.attempt("stream", "--once")
    assert (status, problem in error, error.count("\n")) == (2, True, 1)


def test_send_refuses_to_put_json_on_an_avro_topic(offline):
    settings(offline, "format: avro, schema: sale.avsc")
    status, _, error = offline.attempt("send", offline.file([sale("e", "a", 1)]))
    assert (status, "hitparade load" in error) == (2, True)
