"""Hidden items and catalog names, through every interface."""

import csv
import io
import json

import pytest

from hitparade.client import Client
from support.service import serving
from support.site import NOON, SHOP, iso, sale

pytestmark = pytest.mark.release

ODD = 'b/"é"'
BOARD = "/v1/charts?chart=sales&window=all"
ADMIN = {"authorization": "Bearer a"}


def ranked(entries):
    return [(entry["rank"], entry["item_id"]) for entry in entries]


def test_a_hidden_item_is_gone_everywhere_at_once_outlasts_a_rebuild_and_comes_back(site):
    site.define(SHOP + "gates: off")
    site.load([sale(item, item, 9 - n, shop="us") for n, item in enumerate([ODD, "a", "c", "d"])])
    site.run("catalog", "load", site.file("item_id,name\na,<b>Kettle</b>\n"))
    site.hourly(NOON)
    decision = {"action": "hide", "item_id": ODD, "who": "trust team", "why": "=a recall"}
    with (
        serving(site, env={"HITPARADE_ADMIN_TOKEN": "a"}) as http,
        Client(site.name, site.home.redis_url) as client,
    ):
        first = http.get(BOARD + "&k=2").json()
        assert [entry.get("name") for entry in first["top"]] == [None, "<b>Kettle</b>"]
        assert (
            client.top("sales", "all").top[1].name
            == site.top("sales", "all")["top"][1]["name"]
            == "<b>Kettle</b>"
        )
        assert http.post("/v1/admin/moderation", json=decision).status_code == 401
        for wrong in (
            {"why": " "},
            {"action": "ban"},
            {"user_id": "u"},
            {"item_id": [None]},
            {"item_id": []},
        ):
            assert http.post("/v1/admin/moderation", json=decision | wrong, headers=ADMIN).status_code == 400
        assert http.post("/v1/admin/moderation", json=decision, headers=ADMIN).json() == {"decision": 1}

        left = [(1, "a"), (2, "c")]
        assert ranked(http.get(BOARD + "&k=2&cursor=" + first["next_cursor"]).json()["top"]) == left[1:]
        assert ranked(http.get(BOARD).json()["top"]) == ranked(site.top("sales", "all")["top"]) == left
        assert ranked(http.get(BOARD.replace("charts", "history")).json()["top"]) == left
        assert ranked(site.top("sales", "all", "--at", iso(NOON))["top"]) == left
        assert [(entry.rank, entry.item_id) for entry in client.top("sales", "hour", shop="us").top] == left
        assert (client.ranks(ODD), {rank.rank for rank in client.ranks("a")}) == ([], {1})
        assert site.run("history", ODD, "--format", "json").out == "[]\n"
        assert http.get("/v1/items/a/history?chart=sales&window=all").json()["peak_rank"] == 1
        (record,) = http.get("/v1/admin/moderation", headers=ADMIN).json()["decisions"]
        assert [record] == json.loads(site.run("moderate", "--format", "json").out)
        assert (record["id"], record["who"], record["why"]) == (ODD, "trust team", "=a recall")

        site.redis.delete(*site.redis.keys(f"{site.name}:*"))
        site.stream(NOON)
        rebuilt = http.get(BOARD).json()["top"]
        assert (ranked(rebuilt), rebuilt[0]["name"]) == ([*left, (3, "d")], "<b>Kettle</b>")
        assert {entry["movement"] for entry in rebuilt[:2]} == {"same"}
        site.hourly(NOON)
        site.run("moderate", "restore", ODD, "--why", "mended")
        site.stream(NOON)
        assert ranked(http.get(BOARD).json()["top"]) == [(1, ODD), (2, "a"), (3, "c")]


def test_changes_are_the_scores_that_an_index_lacks(site):
    def changes(window, *options):
        rows = csv.DictReader(io.StringIO(site.run("changes", "sales", window, *options).out))
        return {row["item_id"]: row["score"] for row in rows if row["shop"] == "us"}

    site.define(
        SHOP.replace("windows:", "windows:\n  warm: {decay: 1h}").replace("top: 3", "top: 9") + "gates: off"
    )
    site.load([sale(item, item, 8, NOON - 3600, shop="us") for item in "abcd"])
    site.hourly(NOON)
    assert changes("all") == dict.fromkeys("abcd", "8")
    site.load(
        [
            sale(1, "a", 2, NOON, shop="us"),
            sale(2, "b", -8, NOON, shop="us"),
            sale(3, "e", 2, NOON, shop="us"),
        ]
    )
    site.run("moderate", "hide", "c", "--why", "spam")
    site.hourly(NOON + 3600)
    assert changes("all", "--since", 1) == {"a": "10", "b": "", "c": "", "e": "2"}
    assert changes("warm", "--since", 1) == {"a": "3", "b": "", "c": "", "d": "2", "e": "1"}
    assert changes("warm", "--since", 1, "--ignore-decay").keys() == set("abce")
    assert changes("all", "--since", 2) == {}

    site.load([sale(4, "d", 1, shop="us")])
    site.hourly(NOON + 3600)  # restates the snapshot that the index has
    assert changes("all", "--since", 2) == {"d": "9"}
    assert "The last run is 3" in site.attempt("changes", "sales", "all", "--since", 9).err


def test_a_catalog_is_merged_by_column_refused_whole_and_supplies_what_events_lack(site):
    def catalog():
        return sorted((row["item_id"], row["name"], row.get("shop")) for row in site.rows("catalog"))

    site.define(SHOP.replace("top: 3", "rollup: []") + "gates: off")
    assert (
        "passed over colour"
        in site.run("catalog", "load", site.file("item_id,shop,colour\na,US,red\nb,de,\n")).err
    )
    site.run(
        "catalog", "load", site.file([{"item_id": "a", "name": "old"}, {"item_id": "a", "name": "Kettle"}])
    )
    refused = site.attempt("catalog", "load", site.file("item_id,amount\nc,1\nd,many\n", "bad.csv"))
    assert (refused.status, "bad.csv:3: amount is not a number" in refused.err) == (2, True)
    assert catalog() == [("a", "Kettle", "us"), ("b", None, "de")]
    assert "warning" not in site.load([sale(1, "a", 5), sale(2, "b", 4)]).err
    site.stream(NOON)
    assert site.published()["sales", "all", "us"] == [("a", 5)]
    site.run("catalog", "load", site.file("item_id,name\nc,Mug\n"), "--replace")
    assert catalog() == [("c", "Mug", None)]
