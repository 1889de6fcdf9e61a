"""News reaches a real Kafka and a real endpoint, whatever fails on the way."""

import json
import signal
import subprocess
import sys
from threading import Event

import pytest

from hitparade.core.clock import HOUR, now
from hitparade.health import news as health
from hitparade.lake.tables import Lake
from hitparade.news import telling
from hitparade.news.message import News
from hitparade.news.recording import Recorder
from hitparade.news.store import NewsStore
from hitparade.news.telling import tell_once
from support.news import MUSIC, SECRET, Looker, in_short, put, recorded
from support.site import NOON, iso, wait_for
from support.topics import read_topic

JOB = """
import os, signal, sys
from hitparade.config.loader import load_deployment
from hitparade.core.home import Home
from hitparade.lake.tables import Lake
from hitparade.news.telling import tell_once

class MortalLake(Lake):
    def add_rows(self, table, *rest, **more):
        if table == sys.argv[2]:
            os.kill(os.getpid(), signal.SIGKILL)
        super().add_rows(table, *rest, **more)

deployment, home = load_deployment(sys.argv[1]), Home.from_environment()
tell_once(MortalLake(home.tables(deployment.name), deployment), home)
"""
BOTH = ["leader.changed jp d", "leader.changed us b"]


def with_two_changes(site, endpoint, settings=""):
    watch = "{chart: tracks, each: country, tell: leader}"
    site.define(f"{MUSIC}news: {{watch: {watch}, webhook: {{url: '{endpoint.url}'}}, {settings}}}")
    Looker(site).at(0, us="ab", jp="cd")
    put(site, 100, us="ba", jp="dc")


def on_topic(site):
    topic = f"{site.name}.news"
    records = read_topic(site.home.kafka, topic) if topic in site.broker.topics() else []
    return [json.loads(record.value) for record in records]


def test_both_destinations_get_the_same_news_once(music, endpoint, monkeypatch):
    other = "whsec_" + "A" * 32
    monkeypatch.setenv("HITPARADE_WEBHOOK_SECRET", f"{SECRET} {other}\n")
    with_two_changes(music, endpoint)
    for _ in range(2):
        tell_once(music.lake, music.home)
    assert list(map(in_short, endpoint.news())) == BOTH
    assert endpoint.news() == endpoint.news(other) == on_topic(music)
    assert endpoint.news()[0]["timestamp"] == iso(NOON + 100).replace("+00:00", "Z")
    ids = [row["id"] for row in recorded(music)]
    assert (
        [headers["webhook-id"] for headers, _ in endpoint.posts] == ids == [x["id"] for x in on_topic(music)]
    )


@pytest.mark.parametrize("status", [500, 307])
def test_a_refusal_is_tried_again_from_where_it_stopped(music, endpoint, capsys, monkeypatch, status):
    with_two_changes(music, endpoint, "topic: off")
    endpoint.replies = [(200, {}), (status, {"location": endpoint.url})]
    tell_once(music.lake, music.home)
    assert len(endpoint.posts) == 2
    log = capsys.readouterr().err
    assert (f"answered {status}" in log, "private" in log) == (True, False)

    assert "news has waited" not in music.run("status").out
    monkeypatch.setattr(health, "now", lambda: now() + HOUR)
    assert "for the webhook (1 in all)" in music.run("status").out
    tell_once(music.lake, music.home)
    first, second, again = endpoint.news()
    assert (first != second, second) == (True, again)
    assert "news has waited" not in music.run("status").out


@pytest.mark.parametrize("secret", ["", "whsec_aHVzaA==", "whsec_" + "hush!" * 10, "hush" * 10])
def test_a_bad_secret_stops_a_stream_at_once_and_loses_no_news(music, endpoint, monkeypatch, capsys, secret):
    with_two_changes(music, endpoint, "topic: off")
    monkeypatch.setenv("HITPARADE_WEBHOOK_SECRET", secret)
    tell_once(music.lake, music.home)
    music.redis.delete(*music.redis.keys(f"{music.name}:*"))  # The command would know that no job made them.
    status, _, message = music.attempt("stream", "--once")
    assert (status, "HITPARADE_WEBHOOK_SECRET" in message) == (2, True)
    assert "hush" not in message + capsys.readouterr().err
    assert (endpoint.posts, len(recorded(music))) == ([], 2)


def test_a_job_leaves_an_endpoint_that_hangs(music, endpoint, monkeypatch, capsys):
    monkeypatch.setattr(telling, "_JOB_WAITS_S", 0.1)
    with_two_changes(music, endpoint, "topic: off")
    endpoint.is_open.clear()
    tell_once(music.lake, music.home)
    assert "not yet delivered" in capsys.readouterr().err


def test_beside_a_stream_a_hanging_endpoint_holds_up_nothing_and_catches_up(music, endpoint, monkeypatch):
    for name in ("_LOOK_EVERY_S", "_DELIVER_EVERY_S", "_FIRST_RETRY_S"):
        monkeypatch.setattr(telling, name, 0.05)
    with_two_changes(music, endpoint)
    endpoint.is_open.clear()
    endpoint.replies = [(503, {})]
    with telling.telling(music.lake, music.home):
        wait_for(lambda: endpoint.posts, "the first post")
        put(music, 200, us="ab", jp="dc")
        wait_for(lambda: len(on_topic(music)) == 3, "news on the topic")
        endpoint.is_open.set()
        wait_for(lambda: len(endpoint.posts) >= 4, "the endpoint to catch up")
    assert endpoint.news()[-3:] == on_topic(music)


def test_a_job_leaves_the_news_to_a_running_stream(music, endpoint):
    with_two_changes(music, endpoint)
    with music.lake.lock("news.stream"):
        tell_once(music.lake, music.home)
    assert recorded(music) == []


def test_retries_back_off_and_heed_the_endpoint(music, endpoint):
    with_two_changes(music, endpoint, "topic: off")
    Looker(music)()
    endpoint.replies = [(500, {}), (500, {}), (429, {"retry-after": "90"}), (410, {})]
    pauses = []

    class Stopping(Event):
        def wait(self, seconds):
            pauses.append(seconds)
            if len(pauses) == 5:
                self.set()

    (courier,) = telling.couriers(telling.NewsStore(music.lake), music.deployment.news, music.home)
    telling._keep_delivering(courier, Stopping())
    assert 4 <= pauses[0] <= 5 < 8 <= pauses[1] <= 10
    assert (pauses[2:4], len(endpoint.posts)) == ([90, 3600], 6)


def test_news_that_could_not_be_copied_to_its_table_outlasts_a_closing(music, endpoint, monkeypatch):
    def failing_once(lake, table, *arguments, add_rows=Lake.add_rows, **options):
        if table == "news" and not failures:
            failures.append(table)
            raise OSError("the disk is full")
        add_rows(lake, table, *arguments, **options)

    failures = []
    closings = iter(
        [({}, [News("period.closed", 0, {"chart": "c", "window": "w", "dimensions": {}, "period": "p"})])]
    )
    with_two_changes(music, endpoint)
    monkeypatch.setattr(Lake, "add_rows", failing_once)
    monkeypatch.setattr("hitparade.news.recording.find_closings", lambda *_: next(closings, ({}, [])))
    recorder = Recorder(NewsStore(music.lake), music.deployment.news, music.home.redis_url)
    with pytest.raises(OSError, match="full"):
        recorder.record()
    recorder.record()
    assert len(recorded(music)) == len(BOTH) + 1


def test_a_kill_between_the_two_commits_loses_nothing(music, endpoint):
    with_two_changes(music, endpoint)
    assert subprocess.run([sys.executable, "-c", JOB, music.config, "news"]).returncode == -signal.SIGKILL
    assert recorded(music) == []
    music.redis.delete(*music.redis.keys(f"{music.name}:*"))
    tell_once(music.lake, music.home)
    assert list(map(in_short, endpoint.news())) == list(map(in_short, on_topic(music))) == BOTH


def test_after_a_kill_during_delivery_the_news_comes_again_with_its_id(music, endpoint):
    with_two_changes(music, endpoint)
    endpoint.is_open.clear()
    with subprocess.Popen([sys.executable, "-c", JOB, music.config, ""]) as job:
        try:
            wait_for(lambda: endpoint.posts, "the first post")
        finally:
            job.kill()
    endpoint.is_open.set()
    tell_once(music.lake, music.home)
    unanswered, *delivered = endpoint.news()
    assert (unanswered, list(map(in_short, delivered))) == (delivered[0], BOTH)
    assert {news["id"] for news in on_topic(music)} == {news["id"] for news in delivered}


def test_a_new_destination_gets_no_old_news(music, endpoint):
    with_two_changes(music, endpoint, "topic: off")
    tell_once(music.lake, music.home)
    music.config.write_text(music.config.read_text().replace("topic: off", "topic: on"))
    put(music, 200, us="ab", jp="dc")
    tell_once(music.lake, music.home)
    assert list(map(in_short, on_topic(music))) == ["leader.changed us a"]
