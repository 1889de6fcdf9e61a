"""Local time, sets, distinct counts, formulas, rules and changing events together, against their twin."""

from collections import defaultdict

import pytest

from hitparade.client import Client
from hitparade.core.clock import SECOND
from support import official
from support.site import iso, parse_boards
from support.ticks import appended, ticking

BOTH_RULES = pytest.mark.parametrize("is_changing", [False, True])
LONG_RULES = pytest.mark.parametrize(
    "is_changing",
    [pytest.param(False, marks=pytest.mark.release), pytest.param(True, marks=pytest.mark.slow)],
)


def begin(site, settings="", **options):
    site.define(official.deployment(**options) + settings)
    site.run("catalog", "load", site.file(official.catalog_rows()))


def assert_same(found, expected):
    assert sorted(found) == sorted(expected)
    for key, entries in expected.items():
        assert found[key] == entries, key


def test_the_generated_events_fill_every_kind_of_board_and_the_rules_matter():
    rounds = list(official.deliveries(1, rounds=5))
    delivered = [event for _, arrived in rounds for event in arrived]
    as_of = rounds[-1][0]
    plain = official.boards(delivered, as_of)
    changing = official.boards(delivered, as_of, is_changing=True)
    assert len({key[:2] for key in plain}) == 20
    assert sum(plain[key] != changing.get(key) for key in plain) > 20


@BOTH_RULES
def test_rank(spark, offline, is_changing):
    offline.define(official.deployment(is_changing=is_changing))
    rounds = list(official.deliveries(1, rounds=5))
    delivered = [event for _, arrived in rounds for event in arrived]
    as_of = rounds[-1][0]
    options = "--as-of", iso(as_of), "--format", "csv", "--catalog", offline.file(official.catalog_rows())
    found = parse_boards(offline.run("rank", *offline.files(delivered), *options).out)
    assert_same(by_chart(found), official.boards(delivered, as_of, is_changing=is_changing))


def by_chart(boards):
    """The output has the deployment's order of dimensions, and `genres` has another."""
    return {(*key[:2], *key[:1:-1]): entries for key, entries in boards.items()}


@LONG_RULES
def test_each_batch_run_continues_the_last_and_closes_each_zone_at_its_midnight(site, is_changing):
    begin(site, is_changing=is_changing)
    delivered = []
    closed = {}
    midnights = {"in": official.START + 9000, "all": official.START + 8 * 3600}
    for as_of, arrived in official.deliveries(2, rounds=3):
        site.load(arrived)
        site.hourly(as_of)
        delivered += arrived
        assert_same(by_chart(site.published()), official.boards(delivered, as_of, is_changing=is_changing))
        for end in midnights.values():
            if end < as_of and end not in closed:
                closed[end] = official.boards(delivered, end, is_changing=is_changing)
    finals = defaultdict(list)
    for row in sorted(
        (row for row in site.rows("snapshots") if row["is_final"]), key=lambda row: row["rank"]
    ):
        values = filter(None, (row["genres"], row["country"]))
        finals[row["as_of"].timestamp(), row["chart"], row["window"], *values].append(
            (row["item_id"], row["score"])
        )
    expected = {
        (end, *key): entries
        for end, boards in closed.items()
        for key, entries in boards.items()
        if key[1] in ("day", "week") and key[-1] != "us" and (key[-1] == "in") == (end == midnights["in"])
    }
    assert_same(finals, expected)
    site.nightly(as_of)
    assert site.reconciled("drifted_totals", "repaired_items") == (0, 0)


@LONG_RULES
def test_ticks_on_three_shards_continue_each_other_and_the_boundary(site, spark, is_changing):
    """Ticks judge limits by arrival, so the charts with limits are compared only after a batch run."""
    begin(site, "stream: {shards: 3}", is_changing=is_changing)
    delivered = []
    judged_at = None

    def compare(as_of, *, is_settled=False):
        expected = official.boards(delivered, as_of, is_changing=is_changing, judged_at=judged_at)
        sides = by_chart(site.published()), expected
        assert_same(
            *({k: v for k, v in x.items() if is_settled or k[0] not in ("plays", "rated")} for x in sides)
        )
        with Client(site.name, site.home.redis_url) as client:
            leaders = client.leaders("contest", "all", k=official.TOP).top
        assert [(each.item_id, each.score) for each in leaders] == expected["contest", "all"]

    with ticking(site, spark) as (live, tick):
        for number, (as_of, arrived) in enumerate(official.deliveries(3, rounds=4)):
            appends = appended(site, spark, arrived, live.tap)
            if number == 3:
                site.hourly(judged_at := as_of - 200)
            live.refresh(as_of * SECOND, site.home.redis_url, appends)
            judged_at = judged_at or as_of
            delivered += arrived
            compare(as_of, is_settled=number == 3)
        for later in (2500, 5 * 3600):
            tick(as_of + later)
            compare(as_of + later, is_settled=True)
