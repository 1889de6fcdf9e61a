"""Any player's rank, past seasons and final boards."""

import re

import pytest
from playwright.sync_api import expect

from support.archive import in_home
from support.browser import names, query, ranks, row, submit
from support.service import serving
from support.site import NOON, Site

pytestmark = pytest.mark.release

DEFINITION = """
fields: {points: integer, votes: integer, stars: integer}
windows:
  season: {seasons: {alpha: 2024-12-01, beta: 2024-12-20, launch: 2025-01-01}}
  all: {all_time: true}
charts:
  best: {max: points, top: 100, windows: [season], every_item: {keep_past: 1w}}
  votes: {sum: votes, windows: [all], every_item: true}
  stars: {max: stars, windows: [all], every_item: {ranks: shared}}
gates: off
"""
DAY = 86_400
ALPHA = NOON - 20 * DAY
BETA = NOON - 5 * DAY


@pytest.fixture(scope="module")
def game(spark, stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("players")
    site = Site(f"game-{folder.name}", folder, stack, DEFINITION)
    scores = [("ann", 9, ALPHA), ("bob", 5, ALPHA), ("bob", 8, BETA), ("cy", 7, BETA), ("ann", 6, BETA)]
    scores += [(f"p{n}", 2000 - n, NOON - 60) for n in range(1, 1501)]
    events = [{"item_id": player, "points": points, "ts": ts} for player, points, ts in scores]
    events += [
        {"item_id": item, "votes": votes, "ts": NOON - 60} for item, votes in [("up", 3), ("down", -5)]
    ]
    events += [{"item_id": f"tied{n:02}", "stars": 3, "ts": NOON - 60} for n in range(80)]
    with in_home(spark, stack):
        site.load(events)
        site.run("catalog", "load", site.file([{"item_id": "p1200", "name": "Deep Diver"}]))
        site.hourly(ALPHA + 60)
        site.hourly(NOON)
    return site


@pytest.fixture(scope="module")
def origin(game, spark):
    with in_home(spark, game.home), serving(game) as http:
        yield str(http.base_url).rstrip("/")


def test_a_player_far_below_the_top_has_a_rank_a_percentile_and_neighbours(page):
    page.goto("/")
    expect(page.locator("#count")).to_have_text("50 of 1,500")
    submit(page, "Search by id or name", "diver")
    row(page, "Deep Diver").click()
    expect(page.locator("#item-rank")).to_have_text("#1,200")
    expect(page.locator("#item-of")).to_have_text("of 1,500")
    expect(page.locator("#item-percentile")).to_have_text("20")
    expect(page.locator("#neighbours bdi")).to_have_text(["p1198", "p1199", "Deep Diver", "p1201", "p1202"])
    expect(page.locator("#standings strong")).to_have_text(["#1,200"])
    submit(page, "Go to rank", "1499")
    expect(names(page)).to_have_text(["p1499", "p1500"])
    expect(ranks(page)).to_have_text(["1,499", "1,500"])


def test_the_list_opens_at_a_player_who_is_deep_in_a_tie(page):
    page.goto("/?chart=stars&item_id=tied70")
    expect(page.locator("#item-rank")).to_have_text("#1")
    page.get_by_role("link", name="Show in the list").click()
    expect(row(page, "tied70")).to_be_focused()
    expect(names(page).first).to_have_text("tied68")


def test_a_counter_below_zero_shows_its_value(page):
    page.goto("/?chart=votes&item_id=down")
    expect(page.locator("#item-score")).to_have_text("-5")
    expect(page.locator("#item-rank")).to_have_text("Below zero")


def test_a_past_season_has_its_name_its_dates_and_each_entry_s_record(page):
    page.goto("/?season=previous")
    expect(names(page)).to_have_text(["bob", "cy", "ann"])
    expect(page.locator("#caption")).to_contain_text(re.compile(r"Season beta \(Dec 20.+31, 2024\)"))
    expect(page.locator("#rows .tenure")).to_have_text(
        ["Last period 2 · Peak 1 · 2 periods", "New entry", "Last period 1 · Peak 1 · 2 periods"]
    )
    expect(page.locator("#freshness")).to_contain_text("Final")
    assert query(page)["period"] == "beta"
    menu = page.get_by_role("combobox", name="Season")
    expect(menu.locator("option")).to_contain_text(["Now: Season launch (from Jan 1, 2025)", "beta", "alpha"])
    menu.select_option("alpha")  # Only the lake has this one.
    expect(names(page)).to_have_text(["ann", "bob"])
    row(page, "bob").click()
    expect(page.locator("#item-rank")).to_have_text("#2")
    menu.select_option("")
    expect(names(page).first).to_have_text("p1")


def test_a_link_to_an_unknown_season_says_so(page):
    page.goto("/?season=gamma")
    expect(page.locator("#notice")).to_contain_text("There is no season “gamma”")
    expect(names(page).first).to_have_text("p1")
