"""Every client against a broker with TLS, SASL and access rules."""

import json
import logging
from dataclasses import replace

import pytest
from confluent_kafka import Producer

from hitparade.ingest.spans import read_in_python
from hitparade.streaming.dead_letters import DeadLetters
from support.secure_kafka import GUEST, OWNER, PASSWORD, secure_kafka, write_certificates
from support.service import bearer, serving, tokens
from support.site import NOON, SHOP, sale, wait_for
from support.topics import append, produce, read_topic

pytestmark = pytest.mark.release


@pytest.fixture(scope="module")
def kafka(tmp_path_factory):
    with secure_kafka(tmp_path_factory.mktemp("secure")) as server:
        yield server


@pytest.fixture
def connect(kafka, monkeypatch):
    def connect(site, user=OWNER, password=PASSWORD, **security):
        for name, value in {"": kafka.address, "_USER": user, "_PASSWORD": password}.items():
            monkeypatch.setenv(f"HITPARADE_KAFKA{name}", value)
        site.home = replace(site.home, own_kafka=kafka.address)
        site.define(SHOP + f"kafka: {json.dumps({'partitions': 1, 'security': kafka.section(**security)})}")

    return connect


def test_every_client_signs_in(site, kafka, connect):
    connect(site)
    site.send([sale(1, "sent", 1), sale(2, "sent", "lots")])
    producer = Producer(site.broker.confluent_options())
    producer.produce(f"{site.name}.events", json.dumps(sale(3, "confluent", 2)))
    assert producer.flush(60) == 0
    site.stream(NOON)
    assert site.scores() == {"confluent": 2, "sent": 1}
    (letter,) = read_topic(kafka.open_address, f"{site.name}.dead-letters")
    assert json.loads(letter.value) == sale(2, "sent", "lots")


def test_executors_sign_in_to_read_what_the_source_cannot(site, spark, connect):
    connect(site)
    site.send([sale(1, "sent", 1)])
    (partition,) = site.broker.partitions()
    (found,) = read_in_python(spark, site.broker, {partition: range(1)}).collect()
    assert json.loads(found["value"])["item_id"] == "sent"


def test_no_log_or_plan_shows_a_secret(site, spark, connect, caplog):
    connect(site, mechanism="PLAIN")
    with caplog.at_level(logging.DEBUG, "kafka"):
        produce(site, sale(1, "a", 1))
    assert "KafkaAdminClient" in caplog.text
    options = site.broker.source_options
    topic = f"{site.name}.events"
    plan = (
        spark.read.format("kafka").options(**options, subscribe=topic).load()._jdf.queryExecution().toString()
    )
    redacted = (
        spark._jsparkSession.sessionState().conf().redactOptions(spark._jvm.PythonUtils.toScalaMap(options))
    )
    printed = [options, DeadLetters(site.broker).postbox(), site.broker.confluent_options(), site.broker]
    shown = caplog.text + plan + redacted.toString() + repr(printed)
    assert [secret for secret in ("sesame", OWNER, "PRIVATE KEY") if secret in shown] == []


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"password": "open barley"}, "refuses the user or the password. Check HITPARADE_KAFKA_USER"),
        ({"password": "open barley", "mechanism": "PLAIN"}, "refuses the user or the password"),
        ({"mechanism": "SCRAM-SHA-256"}, "does not offer SCRAM-SHA-256, but "),
        ({"ca": "ca.pem"}, "has a certificate that cannot be trusted"),
        ({"certificate": None, "key": None}, "kafka.security"),
    ],
)
def test_a_refusal_says_what_to_check(offline, connect, monkeypatch, change, problem):
    monkeypatch.setattr("hitparade.runtime.kafka.client._CONNECT_TIMEOUT_MS", 1000)
    write_certificates(offline.folder)  # of another authority
    connect(offline, **change)
    status, _, error = offline.attempt("send", offline.file([sale(1, "a", 1)]))
    assert (status, problem in error, "barley" in error or "sesame" in error) == (1, True, False), error


def test_a_user_who_may_not_create_or_write_dead_letters_is_only_warned(site, spark, kafka, connect, capsys):
    topic = f"{site.name}.events"
    letters = f"{site.name}.dead-letters"
    connect(site)
    produce(site, sale(1, "a", 1), sale(2, "a", "lots"))
    kafka.allow(topic, "ALL")
    connect(site, GUEST, mechanism="PLAIN")
    error = site.stream(NOON).err
    assert f"no dead letters can go to {letters}: Kafka at {kafka.address} does not allow" in error
    assert (site.scores(), len(site.rows("quarantine"))) == ({"a": 1}, 1)

    with kafka.admin() as admin:
        admin.create_topics({letters: {}}, wait_for_metadata=True)
    kafka.allow(letters, "DESCRIBE")
    connect(site)
    produce(site, sale(3, "a", "lots"))
    connect(site, GUEST, mechanism="PLAIN")
    append(site, spark)
    assert f"1 dead letter did not reach {letters}: " in (error := capsys.readouterr().err)
    assert "TopicAuthorizationFailed" in error


def test_each_part_needs_only_the_rights_that_the_docs_list(site, kafka, connect, monkeypatch):
    topic = f"{site.name}.events"
    connect(site)
    site.broker.ensure_topics()
    site.broker.ensure_dead_letters()
    connect(site, GUEST, mechanism="PLAIN")
    monkeypatch.setenv("HITPARADE_KAFKA", f"SASL_SSL://{kafka.address}")

    kafka.allow(topic, "WRITE")
    site.send([sale(1, "a", 1), sale(2, "a", "lots")])
    with serving(site, "--open", env=tokens("admin")) as http:
        wait_for(lambda: http.get("/readyz").status_code == 200, "readiness", 60)
        assert http.post("/v1/events", json=sale(3, "b", 2)).status_code == 202
        assert 'hitparade_up{server="kafka"} 1' in http.get("/metrics").text
        status = http.get("/v1/admin/status", headers=bearer("admin")).json()
        assert (status["kafka_up"], status["lag"], status["problems"]) == (True, None, [])
    assert "does not allow" not in http.log.read_text()

    kafka.allow(topic, "READ")
    kafka.allow(f"{site.name}.dead-letters", "WRITE")
    assert json.loads(site.run("status", "--format", "json").out)["lag"]["messages"] == 3
    assert "does not show the stream's position" in site.stream(NOON).err
    assert site.scores() == {"b": 2, "a": 1}
    assert len(read_topic(kafka.open_address, f"{site.name}.dead-letters")) == 1
    kafka.allow(f"hitparade.{site.name}", "READ", "GROUP")
    assert "warning" not in site.stream(NOON).err
