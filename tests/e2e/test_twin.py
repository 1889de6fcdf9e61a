"""Every path gives the boards of the plain-Python twin, on shuffled, duplicated and late events."""

import pytest

from hitparade.core.clock import SECOND
from hitparade.ranking.pinning import SMALL_JOB
from support import guarded, twin
from support.site import iso, parse_boards
from support.ticks import appended, ticking


@pytest.fixture
def site(site):
    site.define(twin.DEPLOYMENT)
    return site


def test_the_generated_events_fill_every_kind_of_board():
    delivered = []
    filled = set()
    for as_of, arrived in twin.deliveries(4, rounds=5):
        delivered += arrived
        filled |= {key[:2] for key in twin.boards(delivered, as_of)}
    assert len(filled) == 17


@pytest.mark.parametrize("seed", [1, 2])
def test_rank(spark, offline, seed):
    offline.define(twin.DEPLOYMENT)
    spark.conf.set(SMALL_JOB, seed == 1)  # a large job chooses its joins by counting
    rounds = list(twin.deliveries(seed, rounds=5))
    delivered = [event for _, arrived in rounds for event in arrived]
    as_of = rounds[-1][0]
    try:
        twin.assert_matches(offline.rank(delivered, as_of), delivered, as_of)
    finally:
        spark.conf.set(SMALL_JOB, True)


def test_rank_with_limits_a_mean_and_a_catalog(spark, offline):
    offline.define(guarded.WITH_MAX)
    rounds = list(guarded.rounds(3, 4))
    delivered = [event for _, arrived in rounds for event in arrived]
    as_of = rounds[-1][0]
    options = (
        "--as-of",
        iso(as_of),
        "--format",
        "csv",
        "--catalog",
        offline.file("Item_ID;Shelf\r\na;Low\r\n"),
    )
    found = parse_boards(offline.run("rank", offline.file(delivered), *options).out)
    assert found == guarded.boards(delivered, as_of, shelves={"a": "low"})


def test_each_batch_run_continues_the_last(site):
    delivered = []
    for as_of, arrived in twin.deliveries(3, rounds=3):
        site.load(arrived)
        site.hourly(as_of)
        delivered += arrived
        twin.assert_matches(site.published(), delivered, as_of)


def test_ticks_on_three_shards_continue_each_other_and_the_boundary(site, spark):
    site.define(twin.DEPLOYMENT + "stream: {shards: 3}")
    delivered = []
    with ticking(site, spark) as (live, tick):
        for number, (as_of, arrived) in enumerate(twin.deliveries(4, rounds=5)):
            appends = appended(site, spark, arrived, live.tap)
            if number == 2:
                site.hourly(as_of - 200)
            live.refresh(as_of * SECOND, site.home.redis_url, appends)
            delivered += arrived
            twin.assert_matches(site.published(), delivered, as_of)
        tick(as_of + 2500)
        twin.assert_matches(site.published(), delivered, as_of + 2500)
