"""Charts that keep every item, over seasons, batch runs, corrections and losses."""

import random
from dataclasses import replace

import pytest
from redis import RedisCluster

from hitparade.client import Client, UnavailableError
from hitparade.core.errors import InputError, UnknownNameError
from support.players import DAY, DEFINITION, SEASON_TWO, assert_reads, matches
from support.redis_servers import redis_cluster
from support.site import NOON, sale
from support.ticks import ticking

pytestmark = pytest.mark.release

OPENING = ("opening", SEASON_TWO - DAY)


def tokens(site):
    return site.redis.smembers(f"{site.name}:ladders:tokens")


def test_a_season_starts_by_the_clock_takes_late_scores_and_leaves_after_its_time(site, spark):
    site.define(DEFINITION)
    rng = random.Random(1)
    site.load(events := matches(rng, 80, NOON - 3000, NOON))
    with Client(site.name, site.home.redis_url) as client, ticking(site, spark) as (_, tick):
        tick(NOON)  # with no boundary
        assert_reads(client, events, NOON)
        assert tick(SEASON_TWO + 1).entries == 0
        assert (client.leaders("best", "season").season, client.leaders("best", "season").total) == ("2", 0)
        assert_reads(client, events, SEASON_TWO + 1, season=OPENING)

        site.hourly(SEASON_TWO + 60)
        site.load(late := matches(rng, 40, SEASON_TWO - 600, SEASON_TWO + 600))
        tick(as_of := SEASON_TWO + 900)
        assert_reads(client, events + late, as_of)
        assert_reads(client, events + late, as_of, season=("previous", OPENING[1]))

        site.hourly(as_of + 60)
        before = tokens(site)
        site.hourly(as_of + 120)
        assert tokens(site) == before
        assert_reads(client, events + late, as_of + 120, season=OPENING)

        tick(SEASON_TWO + DAY + 1)
        with pytest.raises(UnknownNameError, match="Valid: previous, 2, 3"):
            client.rank("best", "season", "p1", season="opening")
    keyed = {key.split("{")[1][:12] for key in site.redis.keys(f"{site.name}:ladder:*")}
    assert keyed <= tokens(site)
    assert len(before - keyed) == 3  # The first season of three charts has left.


def test_a_tick_writes_only_what_changed_and_carries_on_from_a_batch_run_that_ends_behind_it(site, spark):
    site.define("fields: {n: integer}\nwindows: {all: {all_time: true}}\ngates: off\ncharts:\n" + "\n".join([
        "  best: {max: n, every_item: true}", "  plain: {sum: n}",
        "  capped: {sum: n, every_item: true, limits: [{per: [item_id], every: 24h, events: 5}]}",
    ]))  # fmt: skip
    site.load([{"event_id": f"e{n}", "item_id": f"p{n}", "n": 5, "ts": NOON - 60} for n in range(50)])
    site.hourly(NOON)
    with Client(site.name, site.home.redis_url) as client, ticking(site, spark) as (_, tick):
        for n in range(1, 11):  # enough for pieces to be merged
            site.load([{"event_id": f"x{n}", "item_id": "p7", "n": n, "ts": NOON + n}])
            assert tick(NOON + 100).entries == 1 - (n == 5)
        assert [client.rank(chart, "all", "p7").score for chart in ("best", "capped")] == [10, 15]
        old = tokens(site)
        site.hourly(NOON + 8)
        assert client.rank("best", "all", "p7").score == 10
        assert tick(NOON + 101).entries == 0
        assert (client.rank("best", "all", "p7").score, site.scores(chart="plain")["p7"]) == (10, 60)
        assert tokens(site) == old

    site.define("fields: {n: integer}\nwindows: {all: {all_time: true}}\ncharts: {plain: {sum: n}}")
    site.hourly(NOON + 200)
    assert site.redis.keys(f"{site.name}:ladder*") == []


def test_hiding_and_voiding_take_the_next_tick_and_outlast_a_restart(site, spark):
    site.define(DEFINITION)
    site.load(events := matches(random.Random(2), 80, NOON - 3000, NOON))
    site.hourly(NOON)
    voided = [e for e in events if e["player"].startswith("p")][:20]
    ids = [f"{e['session_id']}:{e['player']}" for e in voided]
    left = [e for e in events if e not in voided]
    with Client(site.name, site.home.redis_url) as client:
        with ticking(site, spark) as (_, tick):
            site.run("moderate", "hide", "p1", "É", "--why", "names")
            site.run("moderate", "void", "--event", *ids, "--why", "cheats")
            tick(NOON)
            assert_reads(client, left, NOON, hidden={"p1", "É"})
        site.run("moderate", "restore", "É", "--why", "appeal")
        site.run("moderate", "unvoid", "--event", *ids, "--why", "appeal")
        site.stream(NOON + 1)
        assert_reads(client, events, NOON + 1, hidden={"p1"})


def test_a_hidden_player_is_left_out_before_the_ranks_close_up(site, spark):
    site.define(
        "fields: {n: integer}\nwindows: {all: {all_time: true}}\ncharts: {tally: {sum: n, every_item: true}}"
    )
    site.load([{"item_id": "cheat", "n": 9, "ts": NOON - 60}, {"item_id": "ann", "n": 5, "ts": NOON - 60}])
    site.stream(NOON)
    site.run("moderate", "hide", "cheat", "--why", "a name")
    with Client(site.name, site.home.redis_url) as client:
        boards = [client.leaders("tally", "all", 1), client.around("tally", "all", "ann")]
        boards.append(client.friends("tally", "all", "ann", ["cheat"]))
        assert [[each.item_id for each in board.top] for board in boards] == [["ann"]] * 3
        assert client.rank("tally", "all", "cheat") is client.around("tally", "all", "cheat") is None
        with pytest.raises(InputError, match="is hidden"):
            client.counter("cheat")


@pytest.mark.parametrize("lost", ["ladder:*:order", "ladders*"])
def test_a_lost_key_is_noticed_and_restored_and_leaves_nothing_behind(site, spark, lost):
    site.define(
        "fields: {n: integer}\nwindows: {all: {all_time: true}}\ncharts: {best: {max: n, every_item: true}}"
    )
    site.load([{"item_id": "ann", "n": 5, "ts": NOON - 60}])
    with Client(site.name, site.home.redis_url) as client, ticking(site, spark) as (_, tick):
        tick(NOON)
        site.redis.delete(*site.redis.keys(f"{site.name}:{lost}"))
        with pytest.raises(UnavailableError, match="keys were lost"):
            client.leaders("best", "all")
        tick(NOON + 1)
        assert [player.item_id for player in client.leaders("best", "all").top] == ["ann"]
    assert len(site.redis.keys(f"{site.name}:ladder:*")) == 2


def test_an_approval_covers_no_later_copy_and_retention_waits_for_the_queue(site):
    site.define(
        "fields: {n: integer}\nwindows: {all: {all_time: true}}\ncharts: {best: {max: n}}\n"
        "review: n > 10\nretention: {events: 2d}\ngates: off"
    )
    honest = {"event_id": "m1", "item_id": "ann", "n": 11, "ts": NOON - 9 * DAY}
    assert "holds 1 event" in site.load([honest, honest | {"event_id": "m2", "n": 3}]).err
    site.run("moderate", "approve", "m1", "--why", "checked")
    site.load([honest | {"n": 999, "ts": honest["ts"] - 1}])
    assert "999" in site.run("review").out
    assert "awaits `hitparade review`" in site.nightly(NOON).err
    assert site.scores(chart="best") == {"ann": 11}
    site.run("moderate", "approve", "m1", "--why", "checked again")
    site.hourly(NOON + 1)
    assert site.scores(chart="best") == {"ann": 999}


def test_on_a_cluster_a_board_spreads_and_a_lost_node_is_noticed_and_restored(
    site, spark, tmp_path, monkeypatch
):
    site.define(DEFINITION)
    rng = random.Random(3)
    with redis_cluster(tmp_path) as nodes, Client(site.name, nodes[0].url) as client:
        monkeypatch.setenv("HITPARADE_REDIS_URL", nodes[0].url)
        site.home = replace(site.home, own_redis=nodes[0].url)
        site.load(events := matches(rng, 100, NOON - 3000, NOON))
        site.hourly(NOON)
        assert all(node.client.keys("*:order") for node in nodes)
        with ticking(site, spark) as (_, tick):
            site.load(more := matches(rng, 60, NOON - 3000, NOON, events))
            tick(NOON + 1)
            assert_reads(client, events + more, NOON + 1)

            for key in nodes[1].client.keys("*:ladder:*"):
                nodes[1].client.delete(key)
            with pytest.raises(UnavailableError, match="keys were lost"):
                assert_reads(client, events + more, NOON + 1)
            tick(NOON + 2)
            assert_reads(client, events + more, NOON + 2)

        # As a stream leaves it that died between its two writes.
        with RedisCluster.from_url(nodes[0].url, decode_responses=True) as cluster:
            cluster.hset(
                f"{site.name}:ladders", "writing", " ".join(cluster.smembers(f"{site.name}:ladders:tokens"))
            )
            key = next(key for node in nodes for key in node.client.keys("*:all:3}:order"))
            cluster.zadd(key, {"48~ 0 p1": 0})
        assert not client.leaders("best", "all").exact
        site.stream(NOON + 3)
        assert_reads(client, events + more, NOON + 3)


@pytest.mark.slow
def test_an_entry_carries_the_fields_of_the_event_that_set_its_score(site, spark):
    def shown():
        with Client(site.name, site.home.redis_url) as client:
            top = client.leaders("best", "all").top
            assert client.rank("best", "all", top[0].item_id).attributes == top[0].attributes
        return [(each.item_id, each.score, each.attributes) for each in top]

    site.define("""
fields: {amount: integer, replay: string, clan: string}
windows: {all: {all_time: true}}
charts: {best: {max: amount, every_item: true, show: [replay, clan, ts]}}
""")
    site.run("catalog", "load", site.file([{"item_id": "a", "clan": "owls", "replay": "none"}]))
    site.load([sale(1, "a", 5, replay='r/1\t "x"'), sale(2, "a", 4, replay="r/2"), sale(3, "b", 1)])
    site.hourly(NOON)
    first = ("a", 5, {"replay": 'r/1\t "x"', "clan": "owls", "ts": NOON - 60})
    assert shown() == [first, ("b", 1, {"ts": NOON - 60})]
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        tick(NOON + 9, [sale(4, "b", 9, NOON, replay="r/4"), sale(5, "a", 5, NOON, replay="r/5")])
    assert shown() == [("b", 9, {"replay": "r/4", "ts": NOON}), first]
