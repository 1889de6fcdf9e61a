"""Searching a board, starting at a rank, and asking where one item stands."""

import pytest

from hitparade import InputError
from hitparade.client import Client
from support.boards import LONG_BOARDS, put_boards
from support.service import serving
from support.site import NOON, sale

GAME = """
fields: {amount: integer}
windows: {day: {calendar: day}, all: {all_time: true}}
charts:
  best: {max: amount, top: 3, windows: [day], every_item: {ranks: shared, per_key: 10}}
  tally: {sum: amount, top: 3, windows: [all], every_item: true}
gates: off
"""


def places(reply):
    return [(entry["rank"], entry["item_id"]) for entry in reply.json()["top"]]


def test_a_page_starts_at_a_rank_or_holds_the_matches_of_a_search(site, spark):
    site.define(LONG_BOARDS)
    put_boards(spark, site, {"all": ["tea", "Crème", "pot", "creme_2", "STRASSE", "cremes"]})
    with serving(site) as http:

        def page(**query):
            return http.get("/v1/charts", params={"chart": "sales", "window": "all", **query})

        assert places(page(from_rank=3, k=2)) == [(3, "pot"), (4, "creme_2")]
        assert (places(page(from_rank=7)), page(from_rank=0).json()["field"]) == ([], "from_rank")
        first = page(search=" CREME", k=2)
        rest = page(search=" CREME", k=2, cursor=first.json()["next_cursor"])
        assert places(first) + places(rest) == [(2, "Crème"), (4, "creme_2"), (6, "cremes")]
        assert (rest.json()["next_cursor"], places(page(search="straße"))) == (None, [(5, "STRASSE")])
        assert page(search="tea", cursor=first.json()["next_cursor"]).status_code == 400
    with Client(site.name) as client, pytest.raises(InputError, match="give it `every_item: true`"):
        client.rank("sales", "all", "tea")


@pytest.mark.slow
def test_every_item_is_found_at_any_depth_and_in_any_period(site):
    site.define(GAME)
    points = {f"p{n:02}": 100 - n // 2 for n in range(40)}
    ranked = [(n - n % 2 + 1, player) for n, player in enumerate(points)]
    events = [sale(player, player, score) for player, score in points.items()]
    events += [sale("old", "p39", 1, NOON - 86_400), sale("debt", "debtor", -5, NOON - 86_400)]
    events += [sale(f"huge{n}", "huge", 2**62, NOON - 40 * 86_400) for n in range(2)]
    site.load(events)
    site.run(
        "catalog",
        "load",
        site.file([{"item_id": "p31", "name": "Zoë"}, {"item_id": "p38", "name": "Secret"}]),
    )
    site.hourly(NOON - 86_400 + 60)
    site.hourly(NOON)
    counted = site.attempt("counter", "huge", "debtor")
    assert (counted.status, "overflowed" in counted.err, counted.out.split()[3:5]) == (
        1,
        True,
        ["debtor", "-5"],
    )
    with serving(site) as http:

        def top(**query):
            return http.get("/v1/leaderboards/best/top", params=query)

        def standing(item, *members, chart="best", window="day", **query):
            found = http.get(f"/v1/items/{item}/standing", params={"chart": chart, "window": window, **query})
            return [found.json().get(member) for member in members]

        for first in range(1, 43):
            assert places(top(from_rank=first, k=13)) == ranked[first - 1 : first + 12]
        assert places(top(search="P3", k=3)) == ranked[30:33]
        assert top(search="zoe").json()["top"] == [{"item_id": "p31", "rank": 31, "score": 85, "name": "Zoë"}]
        assert standing("p31", "name", "rank", "from_rank", "total", "percentile") == ["Zoë", 31, 32, 40, 25]
        assert standing("p39", "rank", "score", period="previous") == [1, 1]
        assert standing("debtor", "rank", "score", chart="tally", window="all") == [None, -5]
        deep, shallow = (
            http.get(f"/v1/items/p31/ranks?deep={flag}").json()["ranks"] for flag in ("true", "false")
        )
        assert ([each["chart"] for each in deep], shallow) == (["best", "tally"], [])
        periods = http.get("/v1/periods?chart=best&window=day").json()["periods"]
        assert [(each["name"], each["is_current"], each["has_final"]) for each in periods[:2]] == [
            ("2025-01-01", True, False),
            ("2024-12-31", False, True),
        ]
        site.run("moderate", "hide", "p38", "--why", "a test")
        assert standing("p38", "name", "rank", "score") == [None, None, None]
        assert (places(top(search="secret")), places(top(from_rank=38))) == ([], [ranked[37], ranked[39]])
