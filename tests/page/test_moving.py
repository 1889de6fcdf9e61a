"""Boards that move as they are published, and what the page says while they cannot."""

import time

import pytest
from playwright.sync_api import expect

from hitparade.core.clock import SECOND
from support.boards import LONG_BOARDS, put_boards
from support.browser import excuse, names, row, submit, visiting
from support.proxy import Proxy
from support.redis_servers import own_redis
from support.service import serving
from support.site import NOON

pytestmark = pytest.mark.release

COUNT_GLIDES = """
const animate = Element.prototype.animate;
window.glides = 0;
Element.prototype.animate = function (...words) { window.glides++; return animate.apply(this, words); };
"""


@pytest.mark.parametrize(("motion", "glides"), [("no-preference", 2), ("reduce", 0)])
def test_rows_glide_as_a_board_is_pushed(page, site, spark, motion, glides):
    site.define(LONG_BOARDS)
    put_boards(spark, site, {"all": ["a", "b", "c"]})
    page.emulate_media(reduced_motion=motion)
    page.add_init_script(COUNT_GLIDES)
    with serving(site) as http:
        with page.expect_response("**/v1/charts/updates?*"):
            page.goto(str(http.base_url))
        put_boards(spark, site, {"all": ["a", "b", "d"]}, as_of=NOON + 1)
        expect(names(page)).to_have_text(["a", "b", "d"])
        polls = []
        page.on("request", lambda request: "/v1/charts" in request.url and polls.append(request.url))
        put_boards(spark, site, {"all": ["b", "a", "d"]}, as_of=NOON + 2)
        expect(names(page)).to_have_text(["b", "a", "d"])
        assert (page.evaluate("glides"), polls) == (glides, [])
        page.goto("about:blank")


def test_it_polls_behind_a_proxy_that_holds_events_back(page, site, spark):
    site.define(LONG_BOARDS)
    put_boards(spark, site, {"all": ["a", "b"]})
    with serving(site) as http, Proxy(str(http.base_url)) as proxy:
        page.goto(proxy.url)
        expect(names(page)).to_have_text(["a", "b"])
        put_boards(spark, site, {"all": ["b", "a"]}, as_of=NOON + 1)
        expect(names(page)).to_have_text(["b", "a"])
        page.goto("about:blank")


def test_a_new_install_a_redis_that_is_down_and_an_old_board_read_differently(
    page, site, spark, errors, monkeypatch
):
    site.define(LONG_BOARDS)
    blank = page.locator("#blank")
    with own_redis(site, monkeypatch) as redis, visiting(page, site, "/"):
        expect(blank).to_contain_text("Nothing is published yet")
        put_boards(spark, site, {"all": ["a", "b"], "us": ["b"]})
        expect(names(page)).to_have_text(["a", "b"])
        redis.stop()
        expect(page.locator("#notice")).to_contain_text("Redis is not answering")
        expect(page.locator("#freshness")).to_contain_text("Redis down")
        expect(names(page)).to_have_text(["a", "b"])
        page.get_by_role("radio", name="Hour").check()
        expect(blank).to_contain_text("Redis is not answering")
        redis.start()
        expect(blank).to_contain_text("Redis has lost the charts")
        put_boards(spark, site, {"all": ["b"]}, as_of=time.time_ns() // 10**9, fresh_for=SECOND)
        expect(blank).to_contain_text("Nothing on this chart yet")
        expect(page.locator("#notice")).to_contain_text("An update is overdue")
        expect(page.locator("#freshness")).to_contain_text("Stale")
    excuse(errors, 503)


def test_a_value_can_be_typed_when_there_are_too_many_and_history_needs_a_lake(page, site, spark, errors):
    site.define(LONG_BOARDS)
    put_boards(spark, site, {f"shop{n}": [f"item{n}"] for n in range(1002)})
    with visiting(page, site, "/"):
        expect(page.locator("input[name=shop]")).to_be_visible()
        submit(page, "Shop", "SHOP77")
        row(page, "item77").click()
        expect(page.get_by_label("Shop", exact=True)).to_have_value("shop77")
        expect(page.locator("#history")).to_contain_text("History is not available")
        expect(page.locator("#standings a")).to_have_count(1)
    excuse(errors, 503)
