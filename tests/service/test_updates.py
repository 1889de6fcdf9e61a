"""Boards as server-sent events."""

from contextlib import ExitStack

import pytest

from support.boards import LONG_BOARDS, put_boards
from support.feed import POSTS, VISIBLE, feed, items, permission_server
from support.redis_servers import own_redis
from support.service import bearer, next_named, opened, serving, subscribed
from support.site import NOON, wait_for

UPDATES = "/v1/charts/updates?chart=sales&window=all"


def listed(board):
    return [entry["item_id"] for entry in board["top"]]


def test_a_subscriber_gets_each_publication_and_each_outage_until_the_service_stops(site, spark, monkeypatch):
    site.define(LONG_BOARDS)
    with (
        own_redis(site, monkeypatch) as redis,
        serving(site) as http,
        subscribed(http, f"{UPDATES}&k=2") as events,
    ):
        name, problem = next(events)
        assert (name, problem["status"], "holds no boards" in problem["error"]) == ("problem", 503, True)
        put_boards(spark, site, {"all": ["a", "b", "c"]})
        page = http.get("/v1/charts?chart=sales&window=all&k=2").json()
        assert next_named(events, "board") | {"next_cursor": page["next_cursor"]} == page

        put_boards(spark, site, {"all": ["a", "b", "c"]}, as_of=NOON + 1)
        name, stamp = next(events)
        assert (name, stamp["as_of"], "top" in stamp) == ("stamp", NOON + 1, False)
        with subscribed(http, f"{UPDATES}&k=2") as latecomer:
            name, board = next(latecomer)
            assert (name, listed(board), board["as_of"]) == ("board", ["a", "b"], NOON + 1)
        put_boards(spark, site, {"all": ["c", "a", "b"]}, as_of=NOON + 2)
        assert listed(next_named(events, "board")) == ["c", "a"]

        assert http.get("/v1/condition").json()["condition"] == "ok"
        redis.stop()
        assert next_named(events, "stamp")["stale"]
        assert http.get("/v1/condition").json() == {"condition": "redis_down", "since": None}
        refusal = http.get("/v1/charts?chart=sales&window=hour").json()
        assert refusal == {"error": "Redis is not answering", "field": None, "redis": False}
        http.process.terminate()
        assert list(events) == []


def test_a_worker_takes_only_so_many_subscribers_and_refuses_a_wrong_query_at_once(site):
    site.define(LONG_BOARDS + "service: {subscribers: 1}")
    with serving(site) as http:
        assert http.get("/v1/condition").json() == {"condition": "new", "since": None}
        assert [http.get(f"{UPDATES}&{more}").status_code for more in ("cursor=a", "k=0")] == [400, 400]
        with subscribed(http, UPDATES) as events:
            next(events)
            assert http.get(UPDATES).status_code == 503
        wait_for(lambda: http.head(UPDATES).status_code == 200, "the subscriber's place to be free")


def test_a_member_s_link_opens_one_viewer_s_feed_and_nothing_else(site, spark):
    with permission_server() as (url, _), feed(site, spark, f"url: '{url}'", "read", "admin") as (http, _):

        def mint(role="feed", **more):
            return http.post(
                "/v1/popular/links", json={"viewer": "few", "scope": "us", **more}, headers=bearer(role)
            )

        def carrying(minted):
            return {"authorization": f"Bearer {minted.json()['token']}"}

        member = carrying(mint())
        assert items(http.get("/v1/popular", headers=member)) == VISIBLE[:20]
        for path in ("?viewer=admin", "?scope=de", "/updates?viewer=admin"):
            assert http.get(f"/v1/popular{path}", headers=member).status_code == 403
        paths = http.get("/openapi.json", headers=bearer("read")).json()["paths"]
        del paths["/v1/popular/updates"]
        http.headers.update(member)
        assert opened(http, paths) == {
            "GET /healthz",
            "GET /readyz",
            "GET /v1/popular",
            "GET /v1/popular/manifest",
        }
        del http.headers["authorization"]

        claims = carrying(mint(viewer="admin"))["authorization"].rpartition(".")[0]
        spliced = {"authorization": f"{claims}.{member['authorization'].rpartition('.')[2]}"}
        assert http.get("/v1/popular", headers=spliced).status_code == 401
        wrong = [mint("read"), mint(seconds=3601), mint(viewer=" "), mint(scope="US"), mint(life=1)]
        assert [each.status_code for each in wrong] == [403, 400, 400, 400, 400]

        with subscribed(http, "/v1/popular/updates?k=2", member) as events:
            assert listed(next_named(events, "board")) == VISIBLE[:2]
            scores = {post: len(POSTS) - n for n, post in enumerate(POSTS)}
            put_boards(spark, site, {"us": {"withheld": 9999} | scores}, as_of=NOON + 1)
            assert next(events)[0] == "stamp"
        with ExitStack() as tabs:
            greedy = carrying(mint(viewer="first"))
            for k in range(1, 6):
                next(tabs.enter_context(subscribed(http, f"/v1/popular/updates?k={k}", greedy)))
            assert [http.head("/v1/popular/updates", headers=h).status_code for h in (greedy, member)] == [
                503,
                200,
            ]
        brief = carrying(mint(seconds=5))
        with subscribed(http, "/v1/popular/updates", brief) as events:
            assert list(events)[-1] == (
                "problem",
                {"error": "this link has expired", "field": None, "status": 401},
            )
        assert http.get("/v1/popular", headers=brief).status_code == 401


@pytest.mark.parametrize("origin", ["https://a.example/covers", "a.example", "https://*", "https://a; x"])
def test_pictures_take_only_whole_origins(offline, origin):
    shown = LONG_BOARDS.replace("top: 50", "show: [cover]").replace("fields: {", "fields: {cover: string, ")
    offline.define(f"{shown}service: {{pictures: {{attribute: cover, origins: ['{origin}']}}}}")
    assert "expected an origin with no path" in offline.attempt("serve").err
