"""The commands tell the news, from real events."""

import json
import signal
import time

import pytest

from support.news import MIDNIGHT, MUSIC, in_short, recorded
from support.site import NOON, iso, sale, wait_for
from support.topics import read_topic
from support.traces import traces

PERSON = "zoë.q"


def define(site, endpoint, window, settings=""):
    watch = f"{{chart: tracks, window: {window}, each: country, top: 1}}"
    site.define(
        f"{MUSIC}gates: off\nnews: {{watch: {watch}, webhook: {{url: '{endpoint.url}'}}, {settings}}}"
    )


@pytest.mark.slow
def test_runs_tell_once_and_rebuilds_backfills_and_restatements_tell_nothing(site, endpoint):
    def told():
        news = list(map(in_short, endpoint.news()))
        endpoint.posts.clear()
        return news

    define(site, endpoint, "day")
    site.load([sale(0, "old", 1, NOON - 86400, country="us"), sale(1, "a", 1, country="us")])
    site.hourly(NOON)
    assert told() == []
    site.send([sale(2, PERSON, 5, country="us")])
    site.stream(NOON + 600)
    assert told() == ["item.left us a", f"item.entered us {PERSON}", f"leader.changed us {PERSON}"]
    site.hourly(MIDNIGHT + 60)
    assert told() == [f"period.closed us {PERSON}"]

    site.redis.delete(*site.redis.keys(f"{site.name}:*"))
    site.run("rebuild", "--as-of", iso(MIDNIGHT + 600))
    site.hourly(MIDNIGHT - 86400)
    site.load([sale(3, "late", 9, country="us")])
    site.nightly(MIDNIGHT + 3600)
    assert site.snapshot(MIDNIGHT, "item_id", window="day")[0] == ("late",)
    assert told() == []

    assert {"news"} <= traces(site, PERSON)
    site.run("erase", "--item", PERSON, "--as-of", iso(MIDNIGHT + 3700))
    assert (traces(site, PERSON), told()) == (set(), [])


@pytest.mark.slow
def test_a_stream_ticks_and_tells_kafka_while_its_endpoint_hangs(music, endpoint):
    define(music, endpoint, "all", "settle_for: 1s")
    endpoint.is_open.clear()
    music.send([sale(1, "a", 1, time.time() - 60, country="us")])
    with music.spawn("stream") as stream:
        try:
            wait_for(lambda: any(row["kind"] == "watch" for row in music.rows("news_state")), "a first sight")
            for number, item in enumerate("bc", start=2):
                music.send([sale(number, item, number, time.time() - 60, country="us")])
                leads = f"leader.changed us {item}"
                wait_for(lambda leads=leads: leads in map(in_short, recorded(music)), "a new leader")
                wait_for(lambda: endpoint.posts, "a post")
            count = len(recorded(music))
            wait_for(lambda: len(read_topic(music.home.kafka, f"{music.name}.news")) == count, "the topic")
        finally:
            stream.send_signal(signal.SIGINT)
            stream.communicate()
    assert stream.returncode == 0
    last = read_topic(music.home.kafka, f"{music.name}.news")[-1]
    assert (last.key, in_short(json.loads(last.value))) == (b"tracks:all:us", "leader.changed us c")
