from contextlib import closing
from decimal import Decimal

import pytest

from hitparade.batch import hourly
from hitparade.core.clock import SECOND
from hitparade.core.errors import HitparadeError
from hitparade.core.home import Home
from hitparade.devstack import servers
from hitparade.lake.log import EventLog
from hitparade.runtime.spark.session import use_deployment
from hitparade.streaming import loop
from hitparade.streaming.live import LiveBoards
from support.site import NOON, SHOP, sale, wait_for


@pytest.fixture
def tick(site, spark):
    use_deployment(spark, site.deployment)
    with closing(LiveBoards(spark, site.lake)) as live:
        yield lambda as_of: live.refresh(as_of * SECOND, site.home.redis_url)


def test_on_a_silent_topic_windows_expire_and_scores_decay(site, spark, monkeypatch):
    site.define(SHOP.replace("windows:", "stream: {tick: 1s}\nwindows:\n  hot: {decay: 1h}"))
    site.load([sale(1, "a", 8, NOON - 3600)])
    site.broker.ensure_topics()
    times = iter([NOON, NOON + 3600])
    monkeypatch.setattr(loop, "this_second", lambda: next(times) * SECOND)
    with closing(loop.run_ticks(spark, site.lake, site.home)) as ticks:
        assert next(ticks).events == 0
        assert (site.scores("hour"), site.scores("hot")) == ({"a": 8}, {"a": 4})
        assert next(ticks).events == 0
    assert (site.scores("hour"), site.scores("hot"), site.scores("all")) == ({}, {"a": 2}, {"a": 8})
    assert site.redis.hmget(f"{site.name}:board:{{sales:hour:all}}", "top", "as_of") == [
        "[]",
        str(NOON + 3600),
    ]
    assert spark.streams.active == []


def test_a_backlog_is_published_as_it_is_read_and_appended_during_the_ticks(site, spark, monkeypatch):
    site.define(SHOP + "stream: {tick: 1s, max_events_per_tick: 10}\nkafka: {partitions: 1}")
    site.send([sale(n, "a", 1) for n in range(30)])
    log = EventLog(spark, site.lake)
    advance = LiveBoards.advance

    def after_the_next_append(self, as_of, appends):
        if appends and appends[-1].head.position == 2:
            wait_for(lambda: log.head().position == 3, "an append during the tick")
        return advance(self, as_of, appends)

    monkeypatch.setattr(LiveBoards, "advance", after_the_next_append)
    with closing(loop.run_ticks(spark, site.lake, site.home)) as ticks:
        busy = (report for report in ticks if report.events)
        assert [(next(busy).events, site.scores()) for _ in range(3)] == [
            (10, {"a": n}) for n in (10, 20, 30)
        ]


@pytest.mark.slow
def test_a_batch_run_that_finishes_after_later_ticks_corrects_them_without_going_back(
    site, spark, request, monkeypatch
):
    site.define(SHOP + "stream: {dedupe_events: 1}")
    tick = request.getfixturevalue("tick")

    def arrive(minutes, events):
        with monkeypatch.context() as patch:
            patch.setattr("hitparade.streaming.appender.now", lambda: (NOON + minutes * 60) * SECOND)
            site.send(events)
            intake = loop.Intake(spark, site.lake, site.broker)
            intake.start(site.home.checkpoint(site.name), once=True, accept_gap=False)
        tick(NOON + minutes * 60)

    arrive(0, [sale("x", "a", 5)])
    arrive(20, [sale("y", "b", 1)])
    arrive(40, [sale("x", "a", 5)])  # past the live horizon
    assert site.scores() == {"a": 10, "b": 1}

    def record_after_a_later_tick(*arguments, record=hourly.record_run):
        arrive(50, [sale("z", "b", 2, NOON + 2900)])
        record(*arguments)

    monkeypatch.setattr(hourly, "record_run", record_after_a_later_tick)
    assert "Redis keeps 2 later boards" in site.hourly(NOON + 2700).err
    assert (site.scores(), site.top("sales", "all")["as_of"]) == ({"a": 10, "b": 3}, NOON + 3000)
    tick(NOON + 3000)
    assert (site.scores(), site.top("sales", "all")["layer"]) == ({"a": 5, "b": 3}, "live")


def test_the_stream_adds_loaded_files_and_events_dated_after_the_boundary(site, tick):
    site.load([sale(1, "a", 1), sale(2, "a", 2, NOON + 30)])
    site.hourly(NOON)
    tick(NOON)
    assert (site.scores(), site.top("sales", "all")["layer"]) == ({"a": 1}, "exact")
    site.load([sale(3, "a", 4, NOON - 86400)])
    tick(NOON + 60)
    assert (site.scores("all"), site.scores("hour")) == ({"a": 7}, {"a": 3})


def test_refunds_let_items_below_the_cut_rise(site, tick):
    site.load([sale(n, item, 10 - n) for n, item in enumerate("abcde")])
    site.hourly(NOON)
    site.load([sale("r1", "a", -10), sale("r2", "b", "-8.5")])
    tick(NOON + 60)
    assert site.scores() == {"c": 8, "d": 7, "e": 6}
    site.load([sale("r3", "c", -9), sale("r4", "d", -7)])
    tick(NOON + 120)
    assert site.scores() == {"e": 6, "b": Decimal("0.5")}


def test_an_emptied_redis_is_noticed_by_readers_and_refilled_by_the_next_tick(site, tick):
    site.load([sale(1, "a", 1)])
    tick(NOON)
    site.redis.delete(*site.redis.keys(f"{site.name}:*"))
    site.redis.function_flush()
    assert "Redis holds no boards" in site.attempt("export").err
    tick(NOON)
    assert site.scores() == {"a": 1}


def test_ticks_do_not_pile_up_rows_in_memory(site, spark, tick):
    held = []
    for number in range(3):
        site.load([sale(number, "a", 1)])
        tick(NOON + number)
        held.append(spark.sparkContext._jsc.getPersistentRDDs().size())
    assert held[-1] <= held[0]


def test_a_stream_stops_once_its_definition_is_replaced(site, tick):
    tick(NOON)
    site.define(SHOP.replace("top: 3", "top: 2"))
    site.hourly(NOON - 60)
    with pytest.raises(HitparadeError, match="changed definition"):
        tick(NOON + 60)


def test_while_redis_is_down_events_still_reach_the_log(site, spark, tmp_path, capsys):
    site.define(SHOP + "stream: {tick: 1s}")
    home = Home(tmp_path / "no-redis-yet", own_kafka=site.home.kafka, own_lake=str(site.home.lake))
    site.send([sale(1, "a", 1)])
    with closing(loop.run_ticks(spark, site.lake, home)) as ticks:
        assert next(report for report in ticks if report.events).tick is None
        assert "Events still reach the log" in capsys.readouterr().err
        assert "Another stream is running" in site.attempt("stream", "--once").err
        try:
            servers.start(home, "redis")
            assert next(report for report in ticks if report.tick).tick.published.boards == 1
        finally:
            servers.stop(home, "redis")
