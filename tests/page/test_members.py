"""A member's feed, behind a permission check that is asked over HTTP."""

import pytest
from playwright.sync_api import expect

from support.boards import put_boards
from support.browser import excuse, names, submit
from support.feed import POSTS, VISIBLE, feed, permission_server
from support.service import bearer
from support.site import NOON

pytestmark = pytest.mark.release


def link(http, viewer, **more):
    minted = http.post(
        "/v1/popular/links", json={"viewer": viewer, "scope": "us", **more}, headers=bearer("feed")
    )
    return str(http.base_url.join(minted.json()["link"]))


def test_a_link_opens_the_member_s_feed_and_its_updates(page, site, spark, errors):
    with permission_server() as (url, asked), feed(site, spark, f"url: '{url}'", "read") as (http, _):
        with page.expect_response("**/v1/popular/updates?*"):
            page.goto(link(http, "few"))
        expect(names(page)).to_have_text(VISIBLE[:20])
        assert page.url == str(http.base_url.join("/feed"))
        put_boards(spark, site, {"us": POSTS[::-1]}, as_of=NOON + 1)
        expect(names(page)).to_have_text(VISIBLE[::-1][:20])
        page.reload()
        page.get_by_role("button", name="Show more").click()
        expect(names(page)).to_have_text(VISIBLE[::-1][:40])
        assert {question["viewer"] for question in asked} == {"few"}

        page.goto(link(http, "broken"))
        expect(page.locator("#blank")).to_contain_text("The permission check has not answered")
        expect(names(page)).to_have_count(0)
        page.goto(link(http, "few", seconds=3))
        expect(page.locator("#blank")).to_contain_text("This link has expired")
        expect(names(page)).to_have_count(0)
        page.goto(link(http, "few") + "x")
        expect(page.locator("#blank")).to_contain_text("This link is not valid")

        page.goto(str(http.base_url.join("/?shop=us")))
        submit(page, "Read token", "read-s3cret")
        expect(names(page).first).to_have_text("post5000")
        expect(page.get_by_text("This view is unfiltered")).to_be_visible()
        page.goto("about:blank")
    excuse(errors, 401, 503)
