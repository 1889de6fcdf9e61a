"""Entries carry the catalog's attributes that `show` names."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from hitparade.client import Client
from hitparade.serving.amendments import publish_amendments
from support.finals import MUSIC, InProcess, day, put_catalog, put_live
from support.redis_servers import own_redis

OWN = {"artist": 'Zoë "Q"', "price": Decimal("9007199254740993.5"), "explicit": False}
FEED = "service: {popular: {chart: plays, window: all, permission: public}}"


@pytest.fixture
def music(offline, monkeypatch):
    offline.define(MUSIC)
    with own_redis(offline, monkeypatch):
        released = datetime(2025, 1, 2, tzinfo=UTC)
        put_catalog(offline, [{"item_id": "a", "name": "A", "released": released, **OWN}, {"item_id": "b"}])
        put_live(offline, day(1), {"all": "abc", "fr": "a"}, "all")
        yield offline


def show(site, *names, more=""):
    site.define(MUSIC.replace("top: 50", f"top: 50, show: [{', '.join(names)}]") + more)
    publish_amendments(site.lake, site.home.redis_url)


def test_every_reader_gets_them_in_their_own_types(music):
    show(music, *OWN, "released", more=FEED)
    wanted = OWN | {"released": day(2)}
    assert [entry.get("attributes") for entry in music.top("plays", "all")["top"]] == [wanted, None, None]
    with Client(music.name, music.home.redis_url) as client, InProcess(music) as http:
        entries = client.top("plays", "all").top
        assert ([entry.attributes for entry in entries], len(set(entries))) == ([wanted, {}, {}], 3)
        for reply in (
            http.get("/v1/charts", chart="plays", window="all"),
            http.get("/v1/popular", scope="fr"),
        ):
            assert reply.json(parse_float=Decimal)["top"][0]["attributes"] == wanted


def test_a_changed_show_or_a_lost_hash_needs_no_new_catalog(music):
    with InProcess(music) as http:

        def shown():
            return http.get("/v1/charts", chart="plays", window="all").json()["top"][0].get("attributes")

        for names in ((), ("explicit",), ("artist", "explicit")):
            show(music, *names)
            assert shown() == ({name: OWN[name] for name in names} or None)
        music.redis.delete(key := f"{music.name}:{{attributes}}")
        show(music, "artist", "explicit")
        assert music.redis.hkeys(key) == ["a"]
        show(music)
        assert (shown(), music.redis.exists(key)) == (None, 0)
