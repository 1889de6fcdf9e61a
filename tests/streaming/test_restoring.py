"""What Redis has lost comes back with the next tick, and what a failed build has left goes."""

import json

import pytest

from hitparade import InputError
from hitparade.batch import leaderboards as batch_leaderboards
from hitparade.client import Client
from hitparade.serving.keys import Keys
from hitparade.serving.leaderboards import builder
from hitparade.serving.leaderboards.store import LeaderboardStore
from support.redis_servers import own_redis
from support.site import NOON, SHOP, iso, sale
from support.ticks import ticking

PLAYERS = """
fields: {amount: decimal}
gates: off
windows:
  all: {all_time: true}
  day: {calendar: day}
charts:
  best: {sum: amount, top: 3, every_item: true}
"""


def losses(site):
    problems = json.loads(site.run("status", "--format", "json").out)["problems"]
    return [problem for problem in problems if problem.startswith("Redis")]


def test_a_tick_restores_cold_boards_and_their_movement(site, spark):
    site.define(SHOP + "gates: off\nstream: {max_keys: 1, pinned: [{chart: sales}]}")
    site.load([sale(1, "a", 2, shop="fr"), sale(2, "b", 1, shop="de")])
    site.hourly(NOON)
    whole = site.published()
    keys = Keys(site.name)
    board = keys.board("sales", "all", ["fr"])
    with ticking(site, spark) as (_, tick):
        tick(NOON + 1)
        site.redis.delete(board, keys.snapshots(board))
        tick(NOON + 1)
        assert (site.published(), losses(site)) == (whole, [])
        assert site.redis.hget(keys.snapshots(board), NOON) == '["a"]'

        site.run("rebuild", "--as-of", iso(NOON + 2))  # its manifest is later than the boundary
        site.redis.delete(board, keys.index)
        tick(NOON + 3)
        assert (site.published(), losses(site)) == (whole, [])
        assert site.redis.hget(board, "as_of") == str(NOON + 3)


class Killed(BaseException):
    pass


@pytest.mark.slow
def test_leaderboard_builds_that_fail_leave_nothing_and_lost_ones_come_back(site, spark, monkeypatch):
    site.define(PLAYERS)
    site.load([sale(n, f"player-{n}", n) for n in range(1, 5001)])
    write_entries = builder.write_entries

    def write_into_little_room(*arguments, **options):
        redis.config_set("maxmemory", redis.info("memory")["used_memory"] + 400_000)
        return write_entries(*arguments, **options)

    def be_dead(url):
        raise Killed

    def be_killed(*arguments):
        builder.build_stored_periods(*arguments)
        patch.setattr(batch_leaderboards, "connect", be_dead)
        raise Killed

    def open_with_room(*arguments, open_stored_periods=LeaderboardStore.open_stored_periods):
        redis.config_set("maxmemory", 0)
        open_stored_periods(*arguments)

    def parts():
        return set(redis.keys(f"{site.name}:ladder:*"))

    with own_redis(site, monkeypatch) as server, Client(site.name, server.url) as client:
        redis = server.client
        with monkeypatch.context() as patch:
            patch.setattr(builder, "write_entries", write_into_little_room)
            status, _, error = site.attempt("batch", "hourly", "--as-of", iso(NOON))
        assert (status, "is out of memory" in error, "7.2" in error) == (1, True, False), error
        assert redis.keys(f"{site.name}:ladder*") == []

        redis.config_set("maxmemory", 0)
        with monkeypatch.context() as patch:
            patch.setattr(batch_leaderboards, "build_stored_periods", be_killed)
            with pytest.raises(Killed):
                site.hourly(NOON)
        left = parts()
        assert left
        redis.config_set("maxmemory", redis.info("memory")["used_memory"] - 100_000)
        assert "is out of memory" in losses(site)[0]
        monkeypatch.setattr(LeaderboardStore, "open_stored_periods", open_with_room)
        site.run("rebuild", "--as-of", iso(NOON + 1))
        assert parts().isdisjoint(left)

        redis.delete(*parts())
        assert "leaderboards" in losses(site)[0]
        site.run("rebuild", "--as-of", iso(NOON))
        assert (client.leaders("best", "day").total, losses(site)) == (5000, [])

        site.define(PLAYERS.replace("  day: {calendar: day}\n", ""))
        site.run("rebuild", "--as-of", iso(NOON))
        with pytest.raises(InputError, match="unknown window 'day'"):
            client.leaders("best", "day")
