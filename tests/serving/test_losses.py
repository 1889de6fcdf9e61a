"""A reader tells a board that is empty from one that is lost, or no longer defined."""

import json

import pytest

from hitparade import InputError
from hitparade.client import Client, UnavailableError
from hitparade.serving import writer
from hitparade.serving.keys import Keys
from support.boards import LONG_BOARDS, put_boards
from support.redis_servers import own_redis, redis_cluster
from support.service import serving
from support.site import NOON

BOARDS = {"all": ["a", "b"], "fr": ["b"], "de": ["a"]}


@pytest.fixture
def shop(offline, spark, monkeypatch):
    offline.define(LONG_BOARDS)
    with own_redis(offline, monkeypatch):
        put_boards(spark, offline, BOARDS)
        yield offline


def items(board):
    return [entry.item_id for entry in board.top]


def problems(site):
    """Less the one that these boards come from no lake."""
    found = json.loads(site.run("status", "--format", "json").out)["problems"]
    return [problem for problem in found if "--take-over" not in problem]


def lose(site, *names):
    for name in names:
        assert site.redis.delete(f"{site.name}:{name}")


def hide(site, item):
    # The boards of these tests have the generation 1, and a lake that lacks it would be refused.
    site.lake.add_rows("definitions", [{"generation": 1, "definition": site.deployment.definition}])
    site.run("moderate", "hide", item, "--why", "spam")


@pytest.mark.parametrize("others", [(), ("boards",), ("manifest",), ("boards", "manifest")], ids=str)
def test_a_lost_board_is_an_error_until_even_an_earlier_publication_restores_it(shop, spark, others):
    with Client(shop.name, shop.home.redis_url) as old, Client(shop.name, shop.home.redis_url) as new:
        assert items(old.top("sales", "all", shop="fr")) == ["b"]
        lose(shop, "board:{sales:all:fr}", *others)
        for words in (["top", "sales", "all", "shop=fr"], ["export"]):
            status, out, error = shop.attempt(*words)
            assert (status, out, "`hitparade rebuild`" in error) == (1, "", True)
        with pytest.raises(UnavailableError, match="hitparade rebuild"):
            new.top("sales", "all", shop="fr")
        with pytest.raises(UnavailableError, match="hitparade rebuild"):
            new.ranks("b", shop="fr")
        remembered = old.top("sales", "all", shop="fr")
        assert (items(remembered), remembered.stale) == (["b"], True)
        (problem,) = problems(shop)
        assert problem.startswith("Redis has lost")
        assert "`hitparade rebuild`" in problem

        put_boards(spark, shop, {"all": ["a"], "fr": ["b"]}, NOON - 1)
        assert items(new.top("sales", "all", shop="fr")) == ["b"]
        assert items(new.top("sales", "all", shop="nowhere")) == []
    assert (problems(shop), len(shop.published())) == ([], 3)
    put_boards(spark, shop, {"all": ["a"]}, NOON + 1)
    assert shop.published() == {("sales", "all", "all"): [("a", 1)]}


def test_the_service_and_a_cluster_tell_lost_from_empty(shop, spark, tmp_path, monkeypatch):
    with redis_cluster(tmp_path) as nodes:
        monkeypatch.setenv("HITPARADE_REDIS_URL", nodes[0].url)
        put_boards(spark, shop, boards := {f"s{n}": ["a"] for n in range(20)}, url=nodes[0].url)
        with serving(shop) as http:

            def status(name):
                return http.get(f"/v1/charts?chart=sales&window=all&shop={name}").status_code

            assert status("new") == 200
            put_boards(spark, shop, boards := boards | {"new": ["a"]}, NOON + 1, nodes[0].url)
            for node in nodes:
                for key in node.client.keys("*:board:*:new}"):
                    node.client.delete(key)
            assert (status("new"), status("s1"), status("nowhere")) == (503, 200, 200)
        for node in nodes:
            node.client.flushall()
            node.client.function_flush()
            assert shop.attempt("export").status == 1
            put_boards(spark, shop, boards, NOON + 1, nodes[0].url)
            assert (len(shop.published()), problems(shop)) == (21, [])


def test_no_board_is_lost_while_it_is_first_written_or_if_there_are_none(shop, spark, monkeypatch):
    def die(*_):
        raise UnavailableError("the writer died")

    with monkeypatch.context() as patch:
        patch.setattr(writer.Publication, "complete", die)
        with pytest.raises(UnavailableError):
            put_boards(spark, shop, BOARDS | {"it": ["c"], "es": ["c"]}, NOON + 1)
    lose(shop, "board:{sales:all:es}")  # as if it had died before this one
    assert shop.top("sales", "all", "shop=es")["top"] == []
    put_boards(spark, shop, BOARDS, NOON + 2)
    assert shop.top("sales", "all", "shop=it")["top"] == []

    shop.redis.flushall()
    put_boards(spark, shop, {})
    assert (shop.scores(), shop.published(), problems(shop)) == ({}, {}, [])
    put_boards(spark, shop, {"all": ["a"]})
    lose(shop, "boards", "board:{sales:all:all}")
    assert shop.attempt("top", "sales", "all").status == 1


def test_a_hidden_item_does_not_show_whatever_is_lost(shop, spark):
    lose(shop, "boards")
    hide(shop, "a")
    assert shop.redis.hget(Keys(shop.name).board("sales", "all", ["de"]), "top") == "[]"

    lose(shop, "amendments")
    put_boards(spark, shop, BOARDS, NOON + 1)  # as a job that began before the decision
    with Client(shop.name, shop.home.redis_url) as client:
        for read in (lambda: client.top("sales", "all"), lambda: client.ranks("a")):
            with pytest.raises(UnavailableError, match="lost the list of hidden items"):
                read()
        assert [shop.attempt(*words).status for words in (["top", "sales", "all"], ["export"])] == [1, 1]
        assert "lost the list of hidden items" in problems(shop)[0]
        hide(shop, "c")
        assert (items(client.top("sales", "all")), shop.scores()) == (["b"], {"b": 1})


@pytest.mark.parametrize(
    ("old", "new", "window", "message"),
    [
        ("  hour: {rolling: 1h, step: 5m}\n", "", "hour", "unknown window 'hour'"),
        ("top: 50", "top: 50, rollup: []", "all", "no rollup over shop"),
    ],
    ids=["window", "rollup"],
)
def test_a_long_lived_client_knows_a_board_that_is_no_longer_defined(shop, spark, old, new, window, message):
    with Client(shop.name, shop.home.redis_url) as client:
        client.top("sales", window)
        shop.define(LONG_BOARDS.replace(old, new))
        put_boards(spark, shop, {"fr": ["b"]}, generation=2)
        with pytest.raises(InputError, match=message):
            client.top("sales", window)
    shop.define(LONG_BOARDS)
    status, _, error = shop.attempt("top", "sales", window)
    assert (status, "no longer defined" in error) == (1, True)
