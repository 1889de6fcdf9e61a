"""`/v1/popular`: with a permission check over HTTP or as a callable, public, and in a trial."""

import hashlib

from support.boards import LONG_BOARDS, put_boards
from support.feed import FEED_ROUTES, POSTS, VISIBLE, feed, items, permission_server
from support.service import bearer, opened, serving, tokens
from support.site import NOON

BOARD = "/v1/charts?chart=sales&window=all&shop=us"


def test_a_viewer_who_may_see_3_percent_gets_full_pages_and_learns_nothing_of_the_rest(site, spark):
    with permission_server() as (url, asked), feed(site, spark, f"url: '{url}'", "read") as (http, popular):
        assert items(popular("admin")) == POSTS[:20]
        token = "Bearer permission-s3cret"
        assert asked == [{"viewer": "admin", "scope": "us", "item_ids": POSTS[:200], "token": token}]

        pages = [popular("few")]
        assert [len(question["item_ids"]) for question in asked[1:]] == [200, 400, 800]
        put_boards(spark, site, {"us": POSTS[::-1]}, as_of=NOON + 1)
        while cursor := pages[-1].json()["next_cursor"]:
            pages.append(popular("few", cursor=cursor))
        assert [len(items(page)) for page in pages] == [20] * 7 + [11]
        entries = [(entry["rank"], entry["item_id"]) for page in pages for entry in page.json()["top"]]
        assert entries == list(enumerate(VISIBLE, start=1))
        assert {"total", "version"}.isdisjoint(pages[0].json())
        assert (pages[0].headers["cache-control"], pages[0].headers.get("etag")) == (
            "private, no-store",
            None,
        )
        assert [popular(viewer).json()["next_cursor"] for viewer in ("first", "nobody")] == [None, None]

        cursor = pages[0].json()["next_cursor"]
        assert popular("admin", cursor=cursor).status_code == 400
        probes = (
            cursor[:-16] + hashlib.sha256(item).hexdigest()[:16] for item in (b"post1", b"no such post")
        )
        withheld, unknown = (popular("few", cursor=probe) for probe in probes)
        assert (withheld.status_code, withheld.text) == (410, unknown.text)

        for viewer in ("broken", "garbled"):
            assert (popular(viewer).status_code, "post" in popular(viewer).text) == (503, False)

        assert http.get(BOARD, headers=bearer("read")).headers["cache-control"] == "private, no-store"
        paths = http.get("/openapi.json", headers=bearer("read")).json()["paths"]
        assert opened(http, paths) == {"GET /healthz", "GET /readyz"}
        assert opened(http, paths, "feed") == {"GET /healthz", "GET /readyz"} | FEED_ROUTES


def test_the_check_is_asked_about_the_viewer_and_scope_that_were_sent_or_not_at_all(site, spark):
    viewers = ["admin ", " admin", "admin\t", "admin\n", "admin\u00a0", "Jose\u0301", "\u212aim", "A+b"]
    with permission_server() as (url, asked), feed(site, spark, f"url: '{url}'", "read") as (_, popular):
        for viewer in viewers:
            popular(viewer).raise_for_status()
        assert [question["viewer"] for question in asked] == viewers
        assert popular("admin ", cursor=popular("admin").json()["next_cursor"]).status_code == 400
        asked.clear()
        for viewer in ("", " ", "x" * 1025):
            assert popular(viewer).json()["field"] == "viewer"
        for scope in ("us ", "\tus", "US", " ", "cafe\u0301"):
            assert popular("admin", scope=scope).json()["field"] == "scope"
        assert asked == []


def test_a_callable_decides_and_with_no_read_token_the_unfiltered_boards_are_closed(site, spark):
    with feed(site, spark, "callable: 'checks:may_see'") as (http, popular):
        assert items(popular("ann", k=2)) == ["post7", "post17"]
        assert [popular(viewer).status_code for viewer in ("broken", "mapping")] == [503, 503]
        for path in (BOARD, "/v1/dimensions?chart=sales", "/v1/items/post1/ranks?shop=us", "/openapi.json"):
            assert {http.get(path, headers=bearer(role)).status_code for role in (None, "feed")} == {403}
    assert "post1" not in http.log.read_text()


def test_a_feed_with_no_check_is_served_in_a_trial_or_as_public_and_its_token_closes_the_boards(site, spark):
    popular = "/v1/popular?scope=US"
    site.define(LONG_BOARDS + "service: {popular: {chart: sales}}")
    put_boards(spark, site, {"us": ["a"]})
    with serving(site, "--open") as http:
        assert items(http.get(popular)) == items(http.get(BOARD)) == ["a"]

    site.define(LONG_BOARDS + "service: {popular: {chart: sales, permission: public}}")
    with serving(site) as http:
        assert items(http.get(popular)) == items(http.get(BOARD)) == ["a"]
    with serving(site, env=tokens("feed")) as http:
        assert items(http.get(popular, headers=bearer("feed"))) == ["a"]
        assert (http.get(popular).status_code, http.get(BOARD).status_code) == (401, 403)
