"""A deployment past `max_keys`: hot boards come from contenders, and stay exact."""

import time
from dataclasses import replace

import pytest

from hitparade.boards.keys import Keys
from hitparade.charts.rank import rank_sums
from hitparade.clock import SECOND
from hitparade.lake.runs import read_runs, record_run
from hitparade.streaming import sweep
from hitparade.streaming.intake import Intake
from support import twin
from support.site import NOON, SHOP, sale, wait_for
from support.ticks import ticking


def test_hot_boards_match_the_twin(site, spark):
    places = [
        f"{{chart: sales, shop: {shop}, shelf: {shelf}}}"
        for shop in ("all", "us", "de")
        for shelf in ("A", "b/c")
    ]
    pinned = ", ".join([*places, "{chart: share}"])
    site.define(twin.DEPLOYMENT.partition("  best:")[0] + f"stream: {{max_keys: 1, pinned: [{pinned}]}}")
    rounds, filled = twin.deliveries(4, rounds=6, per_round=150), []
    as_of, delivered = next(rounds)
    site.load(delivered)
    site.hourly(as_of)
    intake = Intake(spark, site.lake, site.broker)
    with ticking(site, spark) as (_, tick):
        for number, (as_of, arrived) in enumerate(rounds):
            if number == 2:
                site.load(arrived)
            else:
                site.send(arrived)
                intake.start(site.home.checkpoint(site.name), once=True, accept_gap=False).awaitTermination()
            if number in (1, 3):
                site.hourly(as_of - 1)
            delivered += arrived
            filled.append(tick(as_of).filled)
            twin.assert_matches(site.published(), delivered, as_of, charts=("sales", "share"))
    assert filled == [7, 0, 0, 0, 0]


def test_an_item_far_below_the_cut_rises_by_small_steps_or_by_refunds_above_it(site, spark):
    site.define(SHOP + "stream: {max_keys: 1, pinned: [{chart: sales}]}")
    site.load([sale(item, item, amount) for item, amount in zip("abcde", [100, 90, 80, 30, 20], strict=True)])
    site.hourly(NOON)
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        for step in (1, 2):
            site.load([sale(step, "e", 31)])
            assert tick(NOON + 1 + step).filled == 0
        assert site.scores() == {"a": 100, "b": 90, "e": 82}
        site.load([sale("ra", "a", -100), sale("rb", "b", -90)])
        assert tick(NOON + 4).filled == 0
        assert site.scores() == {"e": 82, "c": 80, "d": 30}


def test_a_read_makes_a_cold_board_live_until_it_cools_and_spare_time_reaches_the_rest(site, spark):
    def age(shop):
        return int(site.redis.hget(Keys(site.name).board("sales", "all", [shop]), "as_of")) - NOON

    site.define(SHOP + "stream: {max_keys: 1}")
    site.load([sale(1, "a", 1, shop="us"), sale(2, "b", 1, shop="de")])
    site.hourly(NOON)
    site.load([sale(3, "c", 5, shop="us"), sale(4, "d", 5, shop="de")])
    with ticking(site, spark) as (live, tick):
        site.redis.sadd(f"{site.name}:reads", Keys(site.name).board("sales", "all", ["made up"]), "junk", "")
        assert tick(NOON + 1).published.boards == 0
        assert site.top("sales", "all", "shop=us")["layer"] == "exact"
        tick(NOON + 2)
        assert (age("us"), age("de"), site.published()["sales", "all", "us"]) == (2, 0, [("c", 5), ("a", 1)])
        site.redis.zadd(f"{site.name}:heat", {Keys(site.name).board("sales", "all", ["us"]): NOON})
        tick(NOON + 3)
        assert age("us") == 2
        assert [live.sweeper.is_due((NOON + n) * SECOND) for n in (3, 300)] == [False, True]
        live.sweep(site.home.redis_url)
        live.sweeper.finish()
        assert (age("us"), age("de"), site.published()["sales", "all", "de"]) == (3, 3, [("d", 5), ("b", 1)])

        site.redis.delete(*site.redis.keys(f"{site.name}:*"))
        tick(NOON + 4)
        assert (age("de"), site.published()["sales", "all", "de"]) == (0, [("b", 1)])


@pytest.fixture
def held_sweep(monkeypatch, tmp_path):
    """A sweep's task makes the file `started`, and waits for the file `ticked`."""

    def held(batches):
        (tmp_path / "started").touch()
        for _ in range(1800):
            if (tmp_path / "ticked").exists():
                yield from batches
                return
            time.sleep(0.1)
        raise TimeoutError("no tick ended during the sweep")

    def rank_when_let(rows, *rest):
        return rank_sums(rows.mapInArrow(held, rows.schema), *rest)

    monkeypatch.setattr(sweep, "rank_sums", rank_when_let)


def test_a_tick_does_not_wait_for_a_sweep(site, spark, held_sweep, tmp_path):
    site.define(SHOP + "stream: {max_keys: 1, pinned: [{chart: sales}]}")
    site.load([sale(1, "a", 1, shop="us"), sale(2, "a", 1, shop="de")])
    site.hourly(NOON)
    site.load([sale(3, "b", 2, shop="us")])
    with ticking(site, spark) as (live, tick):
        tick(NOON + 1)
        live.sweep(site.home.redis_url)
        wait_for((tmp_path / "started").exists, "the sweep's task")
        tick(NOON + 2)
        (tmp_path / "ticked").touch()
        live.sweeper.finish()
    assert site.published()["sales", "all", "us"] == [("b", 2), ("a", 1)]


def test_no_sweep_from_an_old_seam_replaces_exact_boards(site, spark, held_sweep, tmp_path):
    def end_sweep():
        (tmp_path / "ticked").touch()
        live.sweeper.finish()
        return site.redis.hget(Keys(site.name).board("sales", "all", ["us"]), "layer")

    site.define(SHOP + "stream: {max_keys: 1}")
    site.load([sale(1, "a", 1, shop="us"), sale(2, "a", 1, shop="de")])
    site.hourly(NOON)
    with ticking(site, spark) as (live, tick):
        tick(NOON + 10)
        live.sweep(site.home.redis_url)
        wait_for((tmp_path / "started").exists, "the sweep's task")
        site.hourly(NOON + 1)
        tick(NOON + 11)
        assert end_sweep() == "exact"
        site.hourly(NOON + 2)
        live.sweep(site.home.redis_url)
        assert end_sweep() == "exact"


def test_a_stream_that_outgrows_max_keys_hands_over_fresh_boards_and_an_empty_one_can_turn_hot(site, spark):
    site.define(SHOP + "stream: {max_keys: 1}")
    site.load([sale(1, "a", 1, NOON - 7200, shop="us"), sale(2, "b", 1, shop="de")])
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        site.hourly(NOON)
        assert [tick(NOON + n).published.boards for n in (2, 3)] == [5, 0]
        assert site.top("sales", "hour", "shop=us")["top"] == []
        site.load([sale(3, "c", 1, shop="us")])
        tick(NOON + 4)
    assert site.published()["sales", "hour", "us"] == [("c", 1)]


def test_a_new_seam_corrects_what_ticks_missed_without_a_refill(site, spark):
    """Ticks compare ids over a second, so only a batch run sees that the second `b` is a copy."""

    def stream(*events):
        site.send(events)
        intake.start(site.home.checkpoint(site.name), once=True, accept_gap=False).awaitTermination()

    site.define(SHOP + "stream: {max_keys: 1, dedupe: 1s, pinned: [{chart: sales}]}")
    site.load([sale(1, "a", 1, shop="us"), sale(2, "b", 20, shop="us")])
    site.hourly(NOON)
    intake = Intake(spark, site.lake, site.broker)
    with ticking(site, spark) as (live, tick):
        time.sleep(1.1)
        stream(sale(3, "a", 2, shop="us"), sale(3, "a", 2, shop="us"))
        tick(NOON + 1)
        stream(sale(2, "b", 20, shop="us"), sale(4, "c", 300, shop="us"))
        tick(NOON + 2)
        assert site.scores() == {"a": 3, "b": 40, "c": 300}
        site.hourly(NOON + 2)
        stream(sale(4, "c", 100, NOON - 61, shop="us"))  # dated earlier, it displaces a copy in the seam
        exact = {"a": 3, "b": 20, "c": 100}
        assert tick(NOON + 3).filled == 0
        assert (site.scores(), int(site.top("sales", "all")["version"].split("-")[3])) == (exact, 2)
        tick(NOON + 4)
        live.sweep(site.home.redis_url)
        live.sweeper.finish()
        assert site.scores() == dict(site.published()["sales", "all", "us"]) == exact
    assert list((site.lake.folder / "scratch").iterdir()) == []


def test_a_duplicate_in_the_seam_neither_enters_a_window_nor_leaves_one(site, spark):
    now = int(time.time()) // 300 * 300
    site.define(SHOP + "stream: {max_keys: 1, pinned: [{chart: sales}]}")
    site.load([sale(1, "a", 1, now + 200), sale(2, "b", 2, now - 60), sale(5, "c", 5, now - 60)] * 2)
    site.hourly(now)
    with ticking(site, spark) as (_, tick):
        assert tick(now + 1).filled == 1
        tick(now + 250)  # within one step of the window, so nothing leaves it
        assert site.scores("hour") == {"a": 1, "b": 2, "c": 5}
        site.load([sale(3, "a", 30, now + 250), sale(4, "b", 40, now + 250)])
        tick(now + 1000)
        assert site.scores("hour") == {"a": 31, "b": 42, "c": 5}
        tick(now + 3540)  # long after the seam, so nothing in it can still enter
        assert site.scores("hour") == {"a": 31, "b": 40}


def test_a_seam_that_was_counted_anew_does_not_subtract_old_duplicates_again(site, spark):
    site.define(SHOP + "stream: {max_keys: 1, pinned: [{chart: sales}]}")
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
