"""The charts page in Chromium, against the real service. The tests share one deployment."""

import re
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from support.archive import in_home
from support.browser import PHONE, excuse, names, overflowing, query, row
from support.proxy import Proxy
from support.service import serving
from support.site import NOON, Site, sale

pytestmark = pytest.mark.release

DEFINITION = """
fields: {country: label, track: label, amount: decimal}
windows:
  all: {all_time: true}
  hour: {rolling: 1h, step: 5m}
charts:
  sales: {where: type = 'sale', sum: amount, by: [country]}
  laps: {where: type = 'lap', min: amount, by: [track], rollup: [], windows: [all]}
  plays: {where: type = 'play', sum: amount, windows: [all]}
stream: {tick: 1s, fresh_for: 1h}
gates: off
"""
MARKUP = '<img src=x onerror="alert(1)">/?#&%' + "w" * 80
HUGE = "9007199254740993.25"  # a double cannot hold it
FIRST = NOON - 7200
SECOND = NOON - 3600
LIVE = NOON
SALES = ["kettle", "mug", "teapot", "whisk", MARKUP]

EVENTS = [
    sale("s1", "kettle", HUGE, FIRST - 60, type="sale", country="us"),
    sale("s2", "teapot", 50, FIRST - 60, type="sale", country="de"),
    sale("s3", MARKUP, 10, FIRST - 60, type="sale", country="us"),
    sale("s4", "mug", 5, FIRST - 60, type="sale", country="de"),
    sale("s5", "mug", 15, SECOND - 60, type="sale", country="de"),
    sale("s6", "mug", 40, LIVE - 60, type="sale", country="de"),
    sale("s7", "whisk", 30, LIVE - 60, type="sale", country="us"),
    sale("l1", "ann", 61, FIRST - 60, type="lap", track="monza"),
    sale("l2", "bob", 75, SECOND - 60, type="lap", track="spa"),
    *(sale(f"p{n}", f"song{n}", 1000 - n, FIRST - 60, type="play") for n in range(1, 121)),
]


@pytest.fixture(scope="module")
def shop(spark, stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    site = Site(f"shop-{folder.name}", folder, stack, DEFINITION + "service: {title: Corner Shop}")
    with in_home(spark, stack):
        site.load(EVENTS)
        site.run("catalog", "load", site.file([{"item_id": "song2", "name": "<b>Second</b>"}]))
        site.hourly(FIRST)
        site.hourly(SECOND)
        site.stream(LIVE)
    return site


@pytest.fixture(scope="module")
def origin(shop, spark):
    with in_home(spark, shop.home), serving(shop) as http:
        yield str(http.base_url).rstrip("/")


def test_a_board_has_ranks_arrows_exact_scores_and_freshness(page):
    page.goto("/")
    expect(names(page)).to_have_text(SALES)
    expect(page.get_by_role("heading", level=1)).to_have_text("Corner Shop")
    expect(page.locator("#rows .rank")).to_have_text(["1", "2", "3", "4", "5"])
    expect(page.locator("#rows .spoken")).to_have_text(["no change", "up 1", "down 1", "new", "down 1"])
    expect(row(page, "mug").locator(".movement.up")).to_be_visible()
    expect(row(page, "kettle").locator(".score")).to_have_text("9,007,199,254,740,993.25")
    expect(page.locator("#caption")).to_contain_text("Movement since Jan 1, 11:00")
    expect(page.locator("#freshness")).to_have_text(re.compile(r"Live .+ ago"))


def test_pickers_change_the_board_and_the_link_and_back_undoes_them(page):
    page.goto("/")
    page.get_by_label("Country").select_option(label="Germany")
    expect(names(page)).to_have_text(["mug", "teapot"])
    page.get_by_role("radio", name="Hour").check()
    expect(names(page)).to_have_text(["mug"])
    assert query(page) == {"chart": "sales", "window": "hour", "country": "de"}
    page.go_back()
    expect(names(page)).to_have_text(["mug", "teapot"])
    expect(page.get_by_role("radio", name="All time")).to_be_checked()
    page.go_back()
    expect(names(page)).to_have_text(SALES)
    expect(page.get_by_label("Country")).to_have_value("all")


def test_a_dimension_with_no_rollup_starts_at_its_first_value(page):
    page.goto("/")
    page.get_by_role("radio", name="Laps").check()
    expect(names(page)).to_have_text(["ann"])
    expect(page.get_by_label("Track").locator("option")).to_have_text(["monza", "spa"])
    assert query(page) == {"chart": "laps", "window": "all", "track": "monza"}
    page.go_back()
    expect(names(page)).to_have_text(SALES)


@pytest.mark.parametrize("spelling", ["DE", "Germany", "germany"])
def test_a_link_may_spell_a_value_as_people_do(page, spelling):
    page.goto(f"/?country={spelling}")
    expect(names(page)).to_have_text(["mug", "teapot"])
    expect(page.get_by_label("Country").locator("option")).to_have_text(["All", "Germany", "United States"])
    assert query(page)["country"] == "de"


def test_a_link_to_a_value_with_no_board_says_so(page):
    page.goto("/?country=Narnia")
    expect(page.locator("#blank")).to_contain_text("There is no country “narnia” on this chart")


def test_back_reopens_no_item_that_was_closed(page):
    page.goto("/?country=us")
    page.get_by_label("Country").select_option("de")
    for steps in (["mug"], ["mug", "teapot"]):
        for item in steps:
            row(page, item).click()
        page.get_by_role("button", name="Close").click()
        expect(page.get_by_role("dialog")).to_be_hidden()
    row(page, "mug").click()
    page.get_by_role("link", name="Sales · Hour").click()
    page.get_by_role("button", name="Close").click()
    for shown in (["mug", "teapot"], ["kettle", "whisk", MARKUP]):
        page.go_back()
        expect(names(page)).to_have_text(shown)
        expect(page.get_by_role("dialog")).to_be_hidden()


def test_a_link_brings_back_the_board_and_the_item(page):
    page.goto("/?chart=sales&window=all&country=de")
    row(page, "teapot").click()
    page.goto(page.url)
    expect(page.get_by_role("dialog", name="teapot")).to_be_visible()
    expect(page.get_by_label("Country")).to_have_value("de")
    expect(page.locator("#item-rank")).to_have_text("#2")


def test_a_link_to_an_unknown_chart_says_so(page):
    page.goto("/?chart=gone")
    expect(page.locator("#notice")).to_contain_text("There is no chart “gone”")
    expect(names(page)).to_have_text(SALES)


def test_an_item_opens_a_plot_of_its_ranks(page):
    page.goto("/")
    row(page, "mug").click()
    expect(page.locator(".plot .dot")).to_have_count(2)
    earlier, later = (dot.bounding_box() for dot in page.locator(".plot .dot").all())
    assert earlier["x"] < later["x"]
    assert earlier["y"] > later["y"]  # it climbed
    page.mouse.move(earlier["x"], earlier["y"])
    expect(page.locator(".readout")).to_have_text(re.compile(r"#4 Jan 1, 10:00.AM · score 5"))
    expect(page.locator("#item-rank")).to_have_text("#2")
    expect(page.locator("#item-peak")).to_have_text("#3")  # A live rank is in no snapshot.
    page.get_by_role("link", name="Sales · Hour").click()
    expect(names(page)).to_have_text(["mug", "whisk"])
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_an_item_with_no_history_says_why(page):
    page.goto("/?item_id=whisk")
    expect(page.locator("#history")).to_contain_text("No history yet")
    expect(page.locator("#item-peak")).to_have_text("\u2013")


def test_the_keyboard_reaches_everything(page):
    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    page.goto("/")
    expect(names(page)).to_have_text(SALES)
    press("Tab", "Tab", "ArrowRight")
    expect(names(page)).to_have_text(["mug", "whisk"])
    press("ArrowLeft", "Tab", "ArrowDown")
    expect(names(page)).to_have_text(["mug", "teapot"])
    press("Tab", "Tab", "Tab", "Tab", "Tab", "Enter")
    plot = page.get_by_role("slider", name="Rank history")
    expect(plot).to_have_attribute("aria-valuetext", re.compile("11:00"))
    press("Tab", "Tab", "ArrowLeft")
    expect(plot).to_have_attribute("aria-valuetext", re.compile("10:00"))
    press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(row(page, "teapot")).to_be_focused()


def test_markup_in_ids_and_names_stays_text(page):
    page.goto("/?" + urlencode({"item_id": MARKUP}))
    expect(names(page)).to_have_text(SALES)
    expect(page.locator("#item-name")).to_have_text(MARKUP)
    expect(page.locator("#item-peak")).to_have_text("#3")
    expect(page.locator("main img, main b")).to_have_count(0)
    page.goto("/?" + urlencode({"chart": "plays", "search": "<b>"}))
    expect(names(page)).to_have_text(["<b>Second</b>"])
    expect(page.locator("#rows .id")).to_have_text("song2")
    expect(page.locator("main img, main b")).to_have_count(0)


def test_it_fits_a_phone(page):
    page.set_viewport_size(PHONE)
    page.goto("/")
    expect(names(page)).to_have_text(SALES)
    assert overflowing(page) == []
    row(page, MARKUP).click()
    expect(page.locator("dialog:modal .plot")).to_be_in_viewport()
    assert overflowing(page) == []
    page.keyboard.press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(row(page, MARKUP)).to_be_focused()


def test_show_more_goes_on_to_the_end(page):
    page.goto("/?chart=plays")
    more = page.get_by_role("button", name="Show more")
    more.click()
    expect(names(page)).to_have_count(100)
    expect(page.locator("#rows a").nth(50)).to_be_focused()
    more.click()
    expect(page.locator("#rows .rank")).to_have_text([str(rank) for rank in range(1, 121)])
    expect(more).to_be_hidden()


def test_it_refreshes_itself_and_keeps_focus_scroll_and_length(page, shop, spark):
    page.goto("/?chart=plays")
    page.get_by_role("button", name="Show more").click()
    expect(names(page)).to_have_count(100)
    row(page, "song55").focus()  # about to be overtaken
    scrolled = page.evaluate("scrollY")
    with in_home(spark, shop.home):
        shop.send([sale(f"hit{n}", f"song{n}", 5000, type="play") for n in (60, 110)])
        shop.stream(LIVE + 60)
    expect(names(page).first).to_have_text("song60")
    expect(row(page, "song60").locator(".spoken")).to_have_text("up 59")
    expect(row(page, "song55")).to_be_focused()
    expect(names(page)).to_have_count(100)
    assert page.evaluate("scrollY") == scrolled > 0


def test_it_works_under_a_prefix_and_its_history_returns_with_the_network(page, origin, errors):
    with Proxy(origin) as proxy:
        page.goto(proxy.url)
        expect(names(page)).to_have_text(SALES)
        proxy.is_down = True
        row(page, "mug").click()
        expect(page.locator("#history")).to_contain_text("The service did not answer")
        expect(page.locator("#freshness")).to_contain_text("Offline")
        expect(names(page)).to_have_text(SALES)
        asked = []
        page.on("response", lambda response: asked.append(urlsplit(response.url).path))
        proxy.is_down = False
        expect(page.locator(".plot .dot")).to_have_count(2)
        assert asked.index("/store/v1/items/mug/history") < 15  # It did not sit out poll after poll.
        page.goto(f"{proxy.url}docs/")
        assert page.url == f"{proxy.url}docs"
        page.goto("about:blank")
    excuse(errors, "net::ERR")


def test_a_private_deployment_asks_for_its_token(page, errors, shop, spark):
    token = "a-read-token-for-the-page"
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    with in_home(spark, shop.home), serving(shop, env={"HITPARADE_READ_TOKEN": token}) as http:
        page.goto(str(http.base_url.join("/?country=de")))
        field = page.get_by_label("Read token")
        field.fill("wrong")
        field.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That token was not accepted.")
        field.fill(token)
        field.press("Enter")
        expect(names(page)).to_have_text(["mug", "teapot"])
        page.reload()
        expect(names(page)).to_have_text(["mug", "teapot"])
        assert page.evaluate("[Object.values(sessionStorage), localStorage.length]") == [[token], 0]
        assert not any(token in url for url in [*urls, page.url])
        page.goto("about:blank")  # before the service stops
    excuse(errors, 401)


def test_the_reference_is_shown_and_where_reads_are_private_asks_for_the_token(page, errors, shop, spark):
    route = page.locator(".opblock", has=page.locator('[data-path="/v1/manifest"]'))
    page.goto("/")
    page.get_by_role("link", name="API reference").click()
    expect(route).to_be_visible()
    with in_home(spark, shop.home), serving(shop, env={"HITPARADE_READ_TOKEN": "sesame"}) as http:
        page.goto(str(http.base_url.join("/docs")))
        field = page.get_by_label("Read token")
        field.fill("wrong")
        field.press("Enter")
        expect(page.get_by_role("alert")).to_have_text("That token was not accepted.")
        field.fill("sesame")
        field.press("Enter")
        route.get_by_text("The charts and windows").click()
        route.get_by_role("button", name="Try it out").click()
        with page.expect_response("**/v1/manifest") as answer:
            route.get_by_role("button", name="Execute").click()
        assert answer.value.status == 200
        page.goto(str(http.base_url))
        expect(names(page)).to_have_text(SALES)
        page.goto("about:blank")  # before the service stops
    excuse(errors, 401)
