"""What readers get from Redis, held to the lake and to plain Python."""

import asyncio
import random

import pytest

from hitparade import InputError
from hitparade.client import AsyncClient, Client, UnavailableError
from hitparade.lake.moderation import record_decision
from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.serving.amendments import publish_amendments
from hitparade.serving.finals import publishing
from hitparade.serving.finals.publishing import publish_finals
from hitparade.serving.movement import publish_snapshots, restore_snapshots
from support.finals import MEMBERS, MUSIC, TOKYO, InProcess, day, put_live, store, tenures
from support.redis_servers import own_redis, redis_cluster
from support.site import iso

UNKNOWN = (None,) * 4
DAILY = {"chart": "plays", "window": "day"}


@pytest.fixture
def music(offline, monkeypatch):
    offline.define(MUSIC)
    with own_redis(offline, monkeypatch):
        yield offline


@pytest.fixture
def publish(music, spark, monkeypatch):
    """Publishes the finals, and returns the zones that Spark had to gather."""
    gathered = []
    gather = publishing.gathered_finals

    def noting(spark, lake, zones, hidden):
        gathered.extend(zone.number for zone in zones)
        return gather(spark, lake, zones, hidden)

    def run():
        gathered.clear()
        publish_finals(spark, music.lake, music.home.redis_url)
        return gathered

    monkeypatch.setattr(publishing, "gathered_finals", noting)
    return run


def decide(site, action, item):
    record_decision(site.lake, action, "item_id", [item], "me", "spam")
    publish_amendments(site.lake, site.home.redis_url)


def expected(finals, board, hidden):
    *finals, board = ([item for item in each if item not in hidden] for each in (*finals, board))
    found = {}
    for rank, item in enumerate(board, start=1):
        ranks = [each.index(item) + 1 for each in finals if item in each]
        last = ranks[-1] if item in finals[-1] else None
        movement = (
            ["same", "up", "down"][(rank < last) - (rank > last)] if last else "back" if ranks else "new"
        )
        found[item] = movement, last, min([*ranks, rank]), len(ranks) + 1
    return found


@pytest.mark.slow
def test_redis_the_lake_and_plain_python_agree(music, publish):
    rng = random.Random(3)
    items = [*"abcdefgh", "top", "closing", 'it\'s "odd"', "寿司"]
    days = [{country: rng.sample(items, 6) for country in ("all", "a:}b", "jp")} for _ in range(6)]
    for number, boards in enumerate(days[:-1], start=2):
        store(music, day(number, TOKYO), {"jp": boards["jp"]}, zones=("Asia/Tokyo",))
        store(music, day(number), boards | {"jp": "z"})
    store(music, day(6, 1), days[-1])
    put_live(music, day(6, 1), days[-1])
    with Client(music.name, music.home.redis_url) as client, InProcess(music) as http:
        for hidden in ((), ("a", "top")):
            for item in hidden:
                decide(music, "hide", item)
            assert publish() == [0, 1]
            for country in days[0]:
                *finals, live = (boards[country] for boards in days)
                wanted = expected(finals, live, hidden)
                assert tenures(client.top("plays", "day", country=country).top) == wanted
                assert tenures(music.top("plays", "day", f"country={country}")["top"]) == wanted
                for route in ("/v1/charts", "/v1/history"):
                    assert tenures(http.get(route, **DAILY, country=country).json()["top"]) == wanted
                final = client.top("plays", "day", period="previous", country=country)
                assert (final.period, tenures(final.top)) == (
                    "2025-01-05",
                    expected(finals[:-1], finals[-1], hidden),
                )
        from_redis = http.get("/v1/charts", **DAILY, period="previous")
        music.redis.flushall()
        assert http.get("/v1/charts", **DAILY, period="previous").content == from_redis.content


def test_the_members_are_null_from_a_zones_midnight_until_its_period_is_closed(music, publish):
    live = {"all": "ba", "jp": "ba", "fr": "a"}
    store(music, day(1, 1), live)
    assert publish() == []
    with Client(music.name, music.home.redis_url) as client:

        def of_a(as_of):
            put_live(music, as_of, live)
            return [tenures(client.top("plays", "day", country=country).top)["a"] for country in live]

        assert of_a(day(2, TOKYO)) == [("new", None, 2, 1), ("new", None, 2, 1), ("new", None, 1, 1)]
        assert of_a(day(2, TOKYO) + 1)[:2] == [("new", None, 2, 1), UNKNOWN]
        store(music, day(2, TOKYO), {"jp": "ab"}, zones=("Asia/Tokyo",))
        assert publish() == [1]
        assert tenures(client.top("plays", "day", country="jp").top)["a"] == ("down", 1, 1, 2)

        store(music, day(2), {"all": "ab"})
        assert publish() == [0]
        assert of_a(day(2))[0] == ("new", None, 2, 1)  # The board at midnight is of the day that ends.
        assert of_a(day(2) + 1) == [("down", 1, 1, 2), ("down", 1, 1, 2), ("new", None, 1, 1)]
        assert of_a(day(3) + 1) == [UNKNOWN] * 3

    store(music, day(2, 5), live)
    decide(music, "hide", "on no final")
    assert publish() == []


def test_a_tick_restores_what_is_lost_and_follows_a_backfill(music, publish, spark):
    store(music, day(2), {"all": "ab", "fr": "a"})
    store(music, day(3), {"all": "ba", "fr": "a"})
    put_live(music, day(3, 1), {"all": "ab"})
    url = music.home.redis_url

    def tick():
        restore_snapshots(spark, music.lake, url, latest_full_run(read_runs(music.lake)))

    def of_a():
        return tenures(music.top("plays", "day")["top"])["a"]

    publish_snapshots(spark, music.lake, url)
    assert of_a() == ("up", 2, 1, 3)
    music.redis.delete(f"{music.name}:finals:{{plays:day:all}}")
    assert (of_a(), music.top("plays", "day", "period=previous")["period"]) == (UNKNOWN, "2025-01-02")
    assert (publish(), of_a()) == ([0], ("up", 2, 1, 3))
    music.redis.delete(f"{music.name}:finals:{{plays:day:all}}", f"{music.name}:finals:boards")
    assert of_a() == UNKNOWN
    tick()
    assert of_a() == ("up", 2, 1, 3)

    for number in (2, 3):
        store(music, day(number), {"all": "b"}, zones=("UTC",))
    tick()
    assert of_a() == ("new", None, 1, 1)
    assert music.redis.keys("*:finals:{*") == [f"{music.name}:finals:{{plays:day:all}}"]

    music.define(MUSIC.replace("  day: {calendar: day}\n", ""))
    publish()
    assert music.redis.keys("*finals*") == []


def test_the_clients_and_the_service_give_finals_and_notice_a_restatement(music, publish):
    store(music, day(2), {"all": "abc"})
    store(music, day(3), {"all": "cab"})
    put_live(music, day(3, 1), {"all": "ab"})
    publish()
    url = music.home.redis_url

    async def ask(period):
        async with AsyncClient(music.name, url, deployment=music.config) as client:
            return await client.top("plays", "day", period=period)

    with Client(music.name, url) as client, InProcess(music) as http:
        assert client.top("plays", "day", period="2025-01-02") == asyncio.run(ask("previous"))
        assert [entry.item_id for entry in asyncio.run(ask("2025-01-01")).top] == [*"abc"]
        assert client.top("plays", "day", period="previous", country="fr").top == []
        with pytest.raises(UnavailableError, match=r"only the last final.*as `deployment`"):
            client.top("plays", "day", period="2025-01-01")
        with pytest.raises(InputError, match="still open"):
            client.top("plays", "day", period="2025-01-03")
        with pytest.raises(InputError, match="no periods"):
            client.top("plays", "all", period="previous")

        def page(**more):
            return http.get("/v1/charts", **DAILY, period="previous", k=1, **more)

        first, live = page(), http.get("/v1/charts", **DAILY)
        assert (first.json()["is_final"], live.json()["period"]) == (True, "2025-01-03")
        store(music, day(3), {"all": "abc"})
        publish()
        cursor = first.json()["next_cursor"]
        assert tenures(page(cursor=cursor).json()["top"]) == {"a": ("down", 1, 1, 2)}
        assert http.get("/v1/charts", **DAILY, cursor=cursor).status_code == 400
        assert page(headers={"if-none-match": first.headers["etag"]}).json()["top"][0]["item_id"] == "a"
        again = http.get("/v1/charts", **DAILY, headers={"if-none-match": live.headers["etag"]})
        assert tenures(again.json()["top"])["b"] == ("same", 2, 2, 3)
        (rank,) = http.get("/v1/items/b/ranks").json()["ranks"]
        assert rank["last_period_rank"] == 2

        decide(music, "hide", "a")
        assert tenures(page().json()["top"]) == {"b": ("same", 1, 1, 2)}
        assert tenures(client.top("plays", "day").top) == {"b": ("same", 1, 1, 3)}

        put_live(music, day(3, 2), {"all": "b"}, "all")
        other = http.get("/v1/charts", chart="plays", window="all").json()
        assert {"period", *MEMBERS}.isdisjoint([*other, *other["top"][0]])


def test_finals_of_other_dimensions_count_as_the_rollup_on_a_cluster_too(music, spark, monkeypatch):
    music.define(MUSIC.replace("by: [country]", "by: [country, artist]"))
    store(music, day(2), {"all": "ab"})
    narrow = music.lake.rows("snapshots")[0] | {"artist": "zoë", "item_id": "c"}
    music.lake.add_rows("snapshots", [narrow])
    music.define(MUSIC)
    store(music, day(3), {"all": "b", "fr": "b", "de": "b"})
    with redis_cluster(music.folder) as nodes:
        monkeypatch.setenv("HITPARADE_REDIS_URL", nodes[0].url)
        music.home = type(music.home).from_environment()
        put_live(music, day(3, 1), {"all": "ac"})
        for anew in (False, False, True):
            publish_finals(spark, music.lake, nodes[0].url, anew=anew)
        assert tenures(music.top("plays", "day")["top"]) == {
            "a": ("back", None, 1, 2),
            "c": ("new", None, 2, 1),
        }
        assert tenures(music.top("plays", "day", "--at", iso(day(3)))["top"]) == {"b": ("up", 2, 1, 2)}


def test_a_dimension_that_is_called_period_keeps_the_word(music):
    music.define(MUSIC.replace("country", "period"))
    put_live(music, day(1, 1), {"all": "a", "previous": "b"})
    with Client(music.name, music.home.redis_url) as client, InProcess(music) as http:
        assert client.top("plays", "day", period="previous").top[0].item_id == "b"
        for board in (
            music.top("plays", "day", "period=previous"),
            http.get("/v1/charts", **DAILY, period="previous").json(),
        ):
            assert (board["period"], tenures(board["top"])) == ("previous", {"b": UNKNOWN})
