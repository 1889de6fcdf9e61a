"""Past `max_keys`, heat decides how soon a board is published, and nothing else."""

import time
from dataclasses import replace

import pytest

from hitparade.lake.runs import read_runs, record_run
from hitparade.serving.keys import Keys
from support import twin
from support.site import NOON, SHOP, sale
from support.ticks import appended, ticking

pytestmark = pytest.mark.release

PINNED = "stream: {max_keys: 1, pinned: [{chart: sales}]}"


def age(site, shop):
    return int(site.redis.hget(Keys(site.name).board("sales", "all", [shop]), "as_of")) - NOON


def test_every_board_matches_the_twin_within_a_minute_through_loads_and_batch_runs(site, spark):
    site.define(twin.DEPLOYMENT + "stream: {max_keys: 1, sweep: 40s, pinned: [{chart: share}]}")
    rounds = twin.deliveries(5, rounds=6, per_round=150)
    as_of, delivered = next(rounds)
    site.load(delivered)
    site.hourly(as_of)
    with ticking(site, spark) as (live, tick):
        for number, (as_of, arrived) in enumerate(rounds):
            if number == 2:
                site.load(arrived)
            appends = appended(site, spark, [] if number == 2 else arrived, live.tap)
            if number in (1, 3):
                site.hourly(as_of - 41)
            delivered += arrived
            live.refresh(as_of * 10**6, site.home.redis_url, appends)
            twin.assert_matches(site.published(), delivered, as_of)
        tick(as_of + 40)
        twin.assert_matches(site.published(), delivered, as_of + 40)


def test_a_read_makes_a_board_live_until_it_cools_and_the_others_wait_their_turn(site, spark):
    site.define(SHOP + "stream: {max_keys: 1}")
    site.load([sale(n, "a", 1, shop=f"s{n}") for n in range(40)])
    shops = [f"s{n}" for n in range(1, 40)]
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        site.redis.sadd(f"{site.name}:reads", Keys(site.name).board("sales", "all", ["made up"]), "junk", "")
        site.top("sales", "all", "shop=s0")
        tick(
            NOON + 2, [sale(f"b{n}", "b", 2, shop=shop) for n, shop in enumerate(["s0", "new", *shops[:20]])]
        )
        assert (age(site, "s0"), age(site, "new")) == (2, 2)
        assert sum(age(site, shop) == 1 for shop in shops) > 35
        site.redis.zadd(f"{site.name}:heat", {Keys(site.name).board("sales", "all", ["s0"]): NOON})

        tick(NOON + 47)
        boards = site.published()
        assert [len(boards["sales", "all", shop]) for shop in shops] == [2] * 20 + [1] * 19
        assert sum(age(site, shop) == 1 for shop in shops[20:]) > 11
        tick(NOON + 301)
        assert min(age(site, shop) for shop in shops) > 1

        site.run("moderate", "hide", "b", "--why", "a recall")
        tick(NOON + 302)
        site.run("moderate", "restore", "b", "--why", "mended")
        tick(NOON + 303)
        assert {age(site, shop) for shop in shops[:20]} == {303}
        site.run("moderate", "void", "--event", "b5", "--why", "a test order")
        tick(NOON + 304)
        assert site.published()["sales", "all", shops[3]] == [("a", 1)]

        boards = site.published()
        site.redis.delete(*site.redis.keys(f"{site.name}:*"))
        tick(NOON + 305)
        assert (site.published(), {age(site, shop) for shop in shops}) == (boards, {305})


def test_an_item_far_below_the_cut_rises_by_small_steps_or_by_refunds_above_it(site, spark):
    site.define(SHOP + PINNED)
    site.load([sale(item, item, 100 - 10 * number) for number, item in enumerate("abcdefghi")])
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        for step in (1, 2):
            tick(NOON + 1 + step, [sale(step, "i", 31)])
        assert site.scores() == {"a": 100, "b": 90, "i": 82}
        tick(NOON + 4, [sale(f"r{item}", item, -100) for item in "abcde"])
        assert site.scores() == {"i": 82, "f": 50, "g": 40}


def test_a_new_boundary_corrects_what_ticks_missed(site, spark):
    """Ticks remember one event, for a second. So only a batch run sees that the second `b` is a copy."""
    site.define(SHOP + PINNED.replace("{max", "{dedupe: 1s, dedupe_events: 1, max"))
    site.load([sale(1, "a", 1, shop="us"), sale(2, "b", 20, shop="us")])
    site.hourly(NOON)
    with ticking(site, spark) as (live, tick):
        tick(NOON + 1)
        time.sleep(1.1)
        tick(NOON + 1, [sale(3, "a", 2, shop="us"), sale(3, "a", 2, shop="us")])
        tick(NOON + 2, [sale(2, "b", 20, shop="us"), sale(4, "c", 300, shop="us")])
        assert site.scores() == {"a": 3, "b": 40, "c": 300}
        site.hourly(NOON + 2)
        shards = live._engine.shards
        tick(
            NOON + 3, [sale(4, "c", 100, NOON - 61, shop="us")]
        )  # Dated earlier, it displaces a copy that the batch run has counted.
        exact = {"a": 3, "b": 20, "c": 100}
        assert (site.scores(), int(site.top("sales", "all")["version"].split("-")[3])) == (exact, 2)
        tick(NOON + 3000)
        assert site.scores("hour") == dict(site.published()["sales", "all", "us"]) == exact
        tick(NOON + 3600)
        assert (site.scores("hour"), live._engine.shards) == ({}, shards)


def test_a_duplicate_before_the_boundary_neither_enters_a_window_nor_leaves_one(site, spark):
    now = int(time.time()) // 300 * 300
    site.define(SHOP + PINNED)
    site.load([sale(1, "a", 1, now + 200), sale(2, "b", 2, now - 60), sale(5, "c", 5, now - 60)] * 2)
    site.hourly(now)
    with ticking(site, spark) as (_, tick):
        tick(now + 1)
        tick(now + 250)  # within one step of the window, so nothing leaves it
        assert site.scores("hour") == {"a": 1, "b": 2, "c": 5}
        site.load([sale(3, "a", 30, now + 250), sale(4, "b", 40, now + 250)])
        tick(now + 1000)
        assert site.scores("hour") == {"a": 31, "b": 42, "c": 5}
        tick(now + 3540)  # long after the boundary, so nothing in it can still enter
        assert site.scores("hour") == {"a": 31, "b": 40}


def test_a_boundary_that_was_counted_anew_does_not_subtract_old_duplicates_again(site, spark):
    site.define(SHOP + PINNED)
    site.load([sale(1, "a", 5), sale(1, "a", 5), sale(2, "a", 2), sale(3, "b", 1)])
    site.hourly(NOON)
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        # As a run under another definition leaves it, if it began before this stream did.
        record_run(site.lake, replace(read_runs(site.lake)[0], number=2, definition="other"))
        site.load([sale(4, "b", 1)])
        site.hourly(NOON + 1)
        tick(NOON + 2)
    assert site.scores() == {"a": 7, "b": 2}


def test_new_events_get_their_attributes_from_the_catalog_of_the_last_run(site, spark):
    site.define(SHOP + "gates: off\ncatalog: {overrides: [shop]}\nstream: {shards: 3}")
    site.load([sale(1, "a", 1), sale(2, "b", 2, shop="own")])
    site.run("catalog", "load", site.file("item_id,shop\na,us\nc,us\n"))
    site.hourly(NOON)

    def shops():
        return {key[2]: dict(top) for key, top in site.published().items() if key[1] == "all" != key[2]}

    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        tick(NOON + 2, [sale(3, "a", 10, shop="own"), sale(4, "b", 20, shop="own"), sale(5, "c", 30)])
        assert shops() == {"us": {"c": 30, "a": 11}, "own": {"b": 22}}
        site.run("catalog", "load", site.file("item_id,shop\na,de\nb,de\n"))
        site.hourly(NOON + 2)
        tick(NOON + 3, [sale(6, "a", 100)])
        tick(NOON + 4, [sale(7, "b", 200, shop="own"), sale(8, "c", 300)])
        assert shops() == {"us": {"c": 330}, "de": {"b": 222, "a": 111}}
    assert {row["shop"] for row in site.rows("events")} == {"own", None}
