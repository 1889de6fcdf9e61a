"""The settings for security and dead letters, and what each client is given. No server is needed."""

import pytest
from kafka import KafkaProducer

from hitparade.core.errors import InputError
from hitparade.runtime.kafka import Broker
from support.secure_kafka import write_certificates
from support.site import SHOP

SECURITY = "security: {protocol: sasl_ssl, ca: ca.pem, certificate: client.pem, key: client.key}"


@pytest.fixture
def broker(offline, monkeypatch):
    write_certificates(offline.folder)
    for name in ("USER", "PASSWORD"):
        monkeypatch.delenv(f"HITPARADE_KAFKA_{name}", raising=False)

    def broker(section):
        offline.define(f"{SHOP}kafka: {{{section}}}")
        return Broker("unused", offline.deployment.kafka)

    return broker


@pytest.mark.parametrize(
    ("section", "problem"),
    [
        ("security: {ca: ca.pem}", "'protocol' is missing"),
        ("security: {protocol: SASL_SSL, mechanism: SCRAM}", "SCRAM-SHA-256, SCRAM-SHA-512"),
        ("security: {protocol: SSL, mechanism: PLAIN}", "a mechanism needs"),
        ("security: {protocol: SASL_PLAINTEXT, ca: ca.pem}", "'ca' needs"),
        ("security: {protocol: SSL, key: client.key}", "both certificate and key"),
        ("security: {protocol: SSL, ca: '-----BEGIN sesame'}", "not its content"),
        ("security: {protocol: SASL_SSL, password: sesame}", "HITPARADE_KAFKA_PASSWORD, not in the file"),
        ("security: {protocol: SASL_SSL}", "HITPARADE_KAFKA_USER is not set"),
        ("security: {protocol: SSL, ca: absent.pem}", "kafka.security.ca: cannot read"),
        ("security: {protocol: SSL, ca: client.key}", "holds no certificate"),
        ("security: {protocol: SSL, certificate: ca.pem, key: client.key}", "is not the key of"),
        ("replication: 0", "kafka.replication: expected a whole number"),
        ("retention: long", "kafka.retention: 'long' is not a duration"),
        ("dead_letters: a b", "not a Kafka topic name"),
        ("topics: [orders], dead_letters: orders", "the stream reads 'orders'"),
    ],
)
def test_a_wrong_setting_is_refused(broker, section, problem):
    with pytest.raises(InputError, match=problem) as raised:
        broker(section).client_options(KafkaProducer)
    assert "sesame" not in str(raised.value)


def test_dead_letters_have_a_default_that_the_stream_never_reads(broker, offline):
    default = f"{offline.name}.dead-letters"
    sections = ["", "dead_letters: off", "dead_letters: bin", f"topics: [{default}]"]
    assert [broker(each).settings.dead_letters for each in sections] == [default, None, "bin", None]


def test_kafka_client_wins_in_both_python_libraries(broker, offline):
    client = "client: {sasl_mechanism: SCRAM-SHA-256, sasl_plain_username: me, sasl_plain_password: 1234}"
    both = broker(f"{SECURITY}, {client}")
    ours = both.client_options(KafkaProducer, sasl_mechanism="PLAIN")
    theirs = both.confluent_options()
    assert ours["sasl_mechanism"] == theirs["sasl.mechanism"] == "SCRAM-SHA-256"
    assert ours["sasl_plain_password"] == theirs["sasl.password"] == "1234"
    assert ours["ssl_cafile"] == theirs["ssl.ca.location"] == str(offline.folder / "ca.pem")


def test_kafka_source_wins_in_the_source(broker):
    own = "kafka.sasl.jaas.config: mine, kafka.ssl.truststore.location: a.jks, minPartitions: 9"
    options = broker(f"{SECURITY}, source: {{{own}}}").source_options
    assert (options["kafka.security.protocol"], options["kafka.sasl.jaas.config"]) == ("SASL_SSL", "mine")
    assert [name for name in options if "truststore" in name] == ["kafka.ssl.truststore.location"]
    assert "minPartitions" in options
