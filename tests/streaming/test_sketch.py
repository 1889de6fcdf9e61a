"""Tests a chart with a sketch in the speed layer."""

import random
from collections import Counter

import pytest

from hitparade.client import Client
from support.site import NOON, sale
from support.ticks import ticking

pytestmark = pytest.mark.release

DEFINITION = """
fields: {amount: integer}
windows: {all: {all_time: true}, day: {calendar: day}}
gates: off
charts:
  sales: {sum: amount, top: 5, sketch: {error: 0.05}}
"""


def test_its_boards_state_their_error_keep_to_it_and_are_made_exact_by_the_hourly_run(site, spark):
    site.define(DEFINITION)
    rng = random.Random(1)
    exact = Counter()
    with ticking(site, spark) as (_, tick):
        for number in range(2):
            items = [f"i{int(rng.paretovariate(0.4))}" for _ in range(1500)]
            exact.update(items)
            site.load([sale(f"{number}-{n}", item, 1) for n, item in enumerate(items)])
            tick(NOON + number)
        board = site.top("sales", "day")
        assert board["approximate"]
        assert 0 < board["max_error"] <= 0.05 * exact.total()
        assert [entry["item_id"] for entry in board["top"]] == [item for item, _ in exact.most_common(5)]
        assert all(abs(e["score"] - exact[e["item_id"]]) <= board["max_error"] for e in board["top"])
        with Client(site.name, site.home.redis_url) as client:
            assert client.top("sales", "day").max_error == board["max_error"]

        tick(NOON + 86400)  # a tick with no events, and a new day
        assert (site.scores("day"), len(site.scores())) == ({}, 5)
    site.hourly(NOON + 86400)
    assert "approximate" not in site.top("sales", "all")
    assert site.scores() == dict(exact.most_common(5))
