"""Top, rank, around and friends, held to one another and to a sorted list."""

import random

import pytest

from hitparade.client import Client
from support.players import DEFINITION, assert_reads, matches
from support.site import NOON
from support.ticks import ticking


@pytest.mark.slow
def test_every_read_agrees_with_a_sorted_list_after_a_batch_run_and_after_a_tick(site, spark):
    site.define(DEFINITION)
    rng = random.Random(8)
    site.load(events := matches(rng, 120, NOON - 3000, NOON + 600))
    site.hourly(NOON)
    assert len(site.redis.keys(f"{site.name}:ladder:*:4}}:order")) >= 3  # boards are split
    with Client(site.name, site.home.redis_url) as client, ticking(site, spark) as (_, tick):
        assert_reads(client, events, NOON)
        site.load(more := matches(rng, 80, NOON - 1000, NOON + 1200, events))
        tick(NOON + 900)
        assert_reads(client, events + more, NOON + 900)
