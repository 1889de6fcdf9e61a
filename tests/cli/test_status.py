import json
import time
from contextlib import closing

import pytest
from kafka import KafkaProducer

from hitparade.core.clock import HOUR, MINUTE, now
from hitparade.streaming.live import LiveBoards
from support.site import NOON, SHOP, iso, sale


def status(site):
    return json.loads(site.run("status", "--format", "json").out)


def produce(site, minutes_ago, *, abort=False, **options):
    site.broker.ensure_topics()
    producer = KafkaProducer(bootstrap_servers=site.home.kafka, **options)
    if is_transactional := "transactional_id" in options:
        producer.init_transactions()
        producer.begin_transaction()
    message = json.dumps(sale(time.time(), "a" * 200, 1)).encode()
    stamp = time.time() - minutes_ago * 60
    producer.send(f"{site.name}.events", message, partition=0, timestamp_ms=int(stamp * 1000)).get()
    if is_transactional:
        (producer.abort_transaction if abort else producer.commit_transaction)()
    producer.close()


@pytest.fixture
def later(monkeypatch):
    def move(duration):
        for module in ("serving.board", "health.survey", "health.lag"):
            monkeypatch.setattr(f"hitparade.{module}.now", lambda: now() + duration)

    return move


def test_a_new_deployment_has_no_problem_and_its_status_creates_nothing(site):
    assert "Problems    none" in site.run("status", "--check").out
    assert (status(site)["lag"], status(site)["seam"]) == ({"messages": 0, "seconds": 0}, None)
    assert not site.home.tables(site.name).exists()
    assert f"{site.name}.events" not in site.broker.topics()


@pytest.mark.parametrize("compression", [None, "gzip", "snappy", "lz4", "zstd"])
def test_lag_is_the_age_of_the_first_unread_message(site, compression):
    for minutes_ago in (60, 30, 0):
        produce(site, minutes_ago, compression_type=compression)
    lag = status(site)["lag"]
    assert (lag["messages"], lag["seconds"] // 600) == (3, 6)
    result = site.attempt("status", "--check")
    assert (result.status, result.err.count("\n")) == (1, 1)
    assert result.err.startswith(f"error: {site.name} needs attention: Kafka lag is 1h")
    site.define(SHOP + f"kafka: {{start: '{iso(time.time() - 45 * 60)}'}}")
    assert status(site)["lag"]["messages"] == 2


def test_what_the_stream_has_read_or_never_will_is_no_lag(site, later):
    produce(site, 60, transactional_id=site.name)
    site.stream(NOON)
    produce(site, 60, abort=True, transactional_id=site.name)
    assert (status(site)["lag"], status(site)["problems"]) == ({"messages": 0, "seconds": 0}, [])
    produce(site, 0)
    later(4 * MINUTE)
    assert [problem[:25] for problem in status(site)["problems"]] == ["the live boards are stale"]
    later(6 * MINUTE)
    assert status(site)["problems"][1].endswith(
        "with 1 message unread: run `hitparade stream`, or give it more cores if it is running"
    )


def test_the_boundary_the_last_runs_and_a_batch_that_falls_behind(site, later):
    site.define(SHOP + "gates: {min_events: 1}")
    site.load([sale(1, "a", 1), sale(1, "a", 1), sale(2, "b", 1)])
    assert status(site)["problems"] == []
    later(3 * HOUR)
    assert status(site)["problems"] == [
        "the batch is behind: it has never run, so run `hitparade batch hourly`"
    ]
    later(0)
    as_of = int(time.time())
    site.hourly(as_of)
    site.load([sale(3, "a", "?"), sale(4, "a", 1)])
    assert site.attempt("batch", "hourly").status == 1
    found = status(site)
    text = site.run("status").out
    (blocked,) = found["problems"]
    assert blocked.startswith("a quality gate blocked the last batch run (quarantined: 1 of 2")
    assert found["seam"] == {"run": 1, "as_of": as_of, "log_position": 1}
    assert [(run["outcome"], run["counted"]) for run in found["last_runs"]] == [("blocked", 1), ("warned", 2)]
    assert "at log position 1 of 2" in text
    assert "blocked  1 of 2 counted; quarantined: 1 of 2 received" in text

    later(3 * HOUR)
    stale, _, behind = status(site)["problems"]
    assert stale.startswith("the exact boards are stale: they were published 3h")
    assert behind.startswith("the batch is behind: its last run is as of")
    site.redis.delete(*site.redis.scan_iter(f"{site.name}:*"))
    assert status(site)["problems"][0].startswith("Redis has lost the boards. `hitparade rebuild`")


def test_only_the_check_fails_on_a_server_that_is_down(offline):
    assert status(offline)["problems"] == ["Redis is down: run `hitparade up`, or check HITPARADE_REDIS_URL"]
    assert offline.attempt("status", "--check").status == 1


@pytest.mark.slow
def test_a_batch_run_does_not_hide_a_stream_that_has_stopped(site, spark, later):
    site.load([sale(1, "a", 1)])
    with closing(LiveBoards(spark, site.lake)) as live:
        live.refresh(now() - MINUTE, site.home.redis_url)
    site.run("batch", "hourly")
    assert status(site)["problems"] == []
    later(3 * MINUTE)
    (problem,) = status(site)["problems"]
    assert problem.startswith("the stream has stopped: it last published")
    site.run("rebuild")
    site.run("batch", "hourly")
    assert status(site)["problems"] == []
