"""Tests one engine under every kind of chart: a tick's cost, what it remembers, and its corrections."""

import time
from contextlib import closing
from threading import Event
from types import SimpleNamespace

import pytest

from hitparade.client import Client
from hitparade.core.clock import HOUR, SECOND
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming import engine, expiry, live, loop
from hitparade.streaming.feeds import Feeds
from support.site import NOON, SHOP, sale
from support.ticks import appended, ticking
from support.topics import produce

EVERY_KIND = """
fields: {shop: label, amount: integer}
gates: off
windows:
  all: {all_time: true}
  hour: {rolling: 1h, step: 20m}
charts:
  sales: {sum: amount, by: [shop]}
  usual: {mean: amount}
  best: {max: amount}
  rough: {sum: amount, sketch: true}
  ranked: {sum: amount, windows: [all], every_item: true}
"""


def totals(site, window="all"):
    charts = ("sales", "rough", *(["ranked"] if window == "all" else []))
    found = [site.scores(window, chart) for chart in charts]
    assert found == found[:1] * len(charts)
    return found[0]


def test_a_tick_is_one_spark_job_and_a_silent_one_none(site, spark, monkeypatch):
    limited = "  capped: {sum: 1, limits: [{per: [item_id], every: 24h, events: 2}]}\n"
    site.define(EVERY_KIND + limited + "stream: {shards: 3, max_keys: 1}\nkafka: {partitions: 1}")
    use_deployment(spark, site.deployment)
    monkeypatch.setattr(loop, "this_second", lambda: NOON * SECOND)
    monkeypatch.setattr(engine.Engine, "prepare_expiry", lambda _: None)  # once a step, beside the ticks
    site.broker.ensure_topics()
    scheduler = spark.sparkContext._jsc.sc().dagScheduler()
    with closing(loop.run_ticks(spark, site.lake, site.home)) as ticks:

        def jobs_for(event):
            before = scheduler.nextJobId()
            produce(site, event)
            assert next(ticks for report in ticks if report.events)
            assert next(ticks).events == 0
            return scheduler.nextJobId() - before

        assert [next(ticks).events for _ in range(2)] == [0, 0]
        assert [jobs_for(sale(number, "a", 2, shop=number)) for number in (1, 2, 2, 3)] == [1] * 4
    boards = site.published()
    assert boards["sales", "hour", "3"] == [("a", 2)]  # a new board, which nobody has read
    assert (boards["ranked", "all"], boards["rough", "hour"]) == ([("a", 6)],) * 2


def test_a_retry_counts_once_whatever_its_time_and_across_a_restart_until_the_setting(
    site, spark, monkeypatch
):
    def arrive(hours, *events):
        monkeypatch.setattr("hitparade.streaming.appender.now", lambda: NOON * SECOND + hours * HOUR)
        tick(NOON + hours * 3600 + 1, events)
        return site.scores()

    site.define(SHOP.replace("  hour: {rolling: 1h, step: 5m}\n", "") + "stream: {dedupe_events: 4}")
    with ticking(site, spark) as (_, tick):
        arrive(0, sale("x", "a", 1), sale("y", "b", 1))
        assert arrive(2, sale("x", "a", 1, NOON + 7000)) == {"a": 1, "b": 1}
    with ticking(site, spark) as (_, tick):
        arrive(3)
        assert arrive(4, sale("y", "b", 1, NOON + 14_000)) == {"a": 1, "b": 1}
        arrive(6, *(sale(number, "c", 1) for number in range(4)))
        assert arrive(8, sale("x", "a", 1, NOON + 28_000)) == {"c": 4, "a": 2, "b": 1}


@pytest.mark.slow
def test_ticks_carry_on_while_a_void_is_recounted_and_a_run_is_adopted(site, spark, monkeypatch):
    def hurried(as_of, *events):
        boards.advance(as_of * SECOND, appended(site, spark, events, boards.tap))
        boards.publish(site.home.redis_url)
        return totals(site), totals(site, "hour")

    def held(*arguments, correct=engine.correct, **options):
        assert may_end.wait(300)
        may_end.clear()
        return correct(*arguments, **options)

    may_end = Event()
    monkeypatch.setattr(engine, "correct", held)
    site.define(EVERY_KIND)
    old = NOON - 3000
    early = NOON + 100
    site.load(
        [
            sale(1, "a", 1, old),
            sale(2, "a", 20, old, user_id="u"),
            sale(3, "b", 300),
            sale(4, "a", 4000, early),
        ]
    )
    with ticking(site, spark) as (boards, tick):
        tick(NOON - 10)
        site.run("moderate", "void", "--user", "u", "--why", "a farm")
        assert hurried(NOON - 5) == ({"b": 300, "a": 21},) * 2
        site.redis.delete(*site.redis.keys(f"{site.name}:ladder:*:order"))
        hurried(NOON - 4)
        assert site.redis.keys(f"{site.name}:ladder:*:order"), "a lost ladder waited for the recount"
        # Meanwhile the step of the void event leaves the window, and the early event enters it.
        later = sale(5, "a", 50_000), sale(6, "c", 9, user_id="u")
        assert hurried(early + 1, *later) == ({"a": 54_021, "b": 300}, {"a": 54_000, "b": 300})
        may_end.set()
        tick(early + 2)
        assert (totals(site), totals(site, "hour")) == ({"a": 54_001, "b": 300}, {"a": 54_000, "b": 300})
        assert site.scores(chart="usual")["a"] * 3 // 1 == 54_000
        shards = boards._engine.shards

        site.run("moderate", "void", "--event", "5", "--why", "a test order")
        site.run("moderate", "hide", "b", "--why", "a recall")
        site.hourly(early + 2)
        hurried(early + 3, sale(7, "d", 7))
        assert (site.scores()["d"], boards.is_recounting) == (7, True)
        may_end.set()
        tick(early + 4)
        assert (totals(site), site.scores("hour", "best")) == ({"a": 4001, "d": 7}, {"a": 4000, "d": 7})
        assert (boards._engine.shards, site.top("sales", "all")["version"].split("-")[3]) == (
            shards,
            "00000001",
        )
    with Client(site.name, site.home.redis_url) as client:
        assert [(each.item_id, each.score) for each in client.leaders("ranked", "all").top] == [
            ("a", 4001),
            ("d", 7),
        ]


def test_a_start_forgets_ids_as_it_catches_up_like_the_ticks_that_it_stands_in_for(site, spark, monkeypatch):
    monkeypatch.setattr(live, "_CATCH_UP", 1)
    site.define(
        SHOP.replace("  hour: {rolling: 1h, step: 5m}\n", "") + "gates: off\nstream: {dedupe_events: 1}"
    )
    for hours, name in enumerate("wxyzx"):
        monkeypatch.setattr(
            "hitparade.streaming.appender.now", lambda hours=hours: NOON * SECOND + hours * HOUR
        )
        appended(site, spark, [sale(name, name, 1, NOON - 60 + hours)])
        if not hours:
            site.hourly(NOON)
    with ticking(site, spark) as (_, tick):
        tick(NOON + 5 * 3600)
    assert site.scores() == {"x": 2, "w": 1, "y": 1}


def test_a_short_step_leaves_its_window_between_the_parts_of_a_long_one(site, spark, monkeypatch):
    def leaving(feeds, span, *arguments, add_up=Feeds.leaving):
        begun.append(span.step)
        if span.step == HOUR:
            assert part_may_end.wait(60)
        add_up(feeds, span, *arguments)

    def lateness(parts, _seconds):
        for part in range(parts):
            if part:
                has_ended.append(may_end.wait(60))
            yield False

    part_may_end = Event()
    may_end = Event()
    begun = []
    has_ended = []
    monkeypatch.setattr(Feeds, "leaving", leaving)
    monkeypatch.setattr(expiry, "lateness", lateness)
    monkeypatch.setattr(expiry, "events_dated", lambda _, start, end: (end - start) // HOUR * 4_000_000)
    site.define(SHOP.replace("all: {all_time: true}", "day: {rolling: 24h, step: 1h}"))
    site.load(
        [
            *(sale(f"old{n}", "a", "0.5", NOON - n) for n in (81_000, 81_001)),
            sale(2, "a", 20, NOON - 2900),
            sale(3, "a", 300),
        ]
    )
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        while HOUR not in begun:
            tick(NOON + 2)
        tick(NOON + 301)
        time.sleep(1)
        assert begun[-1] == HOUR, "two parts ran at once"
        part_may_end.set()
        tick(NOON + 601)
        assert (site.scores("hour"), site.scores("day"), has_ended) == ({"a": 300}, {"a": 321}, [])
        may_end.set()
        tick(NOON + 3601)
        assert site.scores("day") == {"a": 320}


def test_work_is_late_while_it_lags_behind_an_even_pace(monkeypatch):
    times = iter([100, 109, 125, 129])
    monkeypatch.setattr(expiry, "time", SimpleNamespace(monotonic=lambda: next(times)))
    assert list(expiry.lateness(4, 40)) == [False, False, True, False]
