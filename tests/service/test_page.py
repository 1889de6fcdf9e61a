"""The charts page in Chromium, against the real service. The tests share one deployment."""

import re
import shutil
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from support.archive import in_home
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
BOARDS = re.compile(r"/v1/charts\?")
PHONE = {"width": 320, "height": 640}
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

expect.set_options(timeout=60_000)  # only keeps a broken test from hanging


@pytest.fixture(scope="module")
def shop(spark, stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    site = Site(f"shop-{folder.name}", folder, stack, DEFINITION + "service: {title: Corner Shop}")
    with in_home(spark, stack):
        site.load(EVENTS)
        site.hourly(FIRST)
        site.hourly(SECOND)
        site.stream(LIVE)
    return site


@pytest.fixture(scope="module")
def origin(shop, spark):
    with in_home(spark, shop.home), serving(shop) as http:
        yield str(http.base_url).rstrip("/")


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium")
    assert path, "these tests need chromium on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def errors():
    """The console's errors. A test that causes one takes it out."""
    return []


@pytest.fixture
def page(browser, origin, errors):
    """Every test also checks that the page logs no error and keeps to its own origin."""
    strays = []
    with browser.new_context(base_url=origin, locale="en-US", timezone_id="UTC") as context:
        page = context.new_page()

        def check(request):
            if not request.is_navigation_request() and urlsplit(request.url)[:2] != urlsplit(page.url)[:2]:
                strays.append(request.url)

        page.on("request", check)
        page.on("console", lambda m: m.type == "error" and errors.append(f"{m.text} {m.location['url']}"))
        page.on("pageerror", lambda error: errors.append(str(error)))
        yield page
        page.unroute_all(behavior="ignoreErrors")
    assert (errors, strays) == ([], [])


def excuse(errors, status):
    errors[:] = [text for text in errors if f"status of {status}" not in text]


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def names(page):
    return page.locator("#rows .name")


def row(page, item):
    return page.locator("#rows a").filter(has=page.get_by_text(item, exact=True))


def amend(page, pattern, change):
    """Edits the service's answers, for states that would each take another Spark run."""

    def answer(route):
        body = route.fetch().json()
        change(body)
        route.fulfill(json=body)

    page.route(pattern, answer)


def refuse(page, pattern, status, error, **options):
    page.route(pattern, lambda route: route.fulfill(status=status, json={"error": error}), **options)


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


def test_a_value_can_be_typed_when_there_are_too_many_to_list(page):
    amend(page, "**/v1/dimensions?*", lambda body: body.update(truncated=True))
    page.goto("/")
    field = page.locator("input[name=country]")
    field.fill("de")
    field.press("Enter")
    expect(names(page)).to_have_text(["mug", "teapot"])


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
    expect(page.locator("#item-peak")).to_have_text("#2")
    page.get_by_role("link", name="Sales · Hour").click()
    expect(names(page)).to_have_text(["mug", "whisk"])
    page.go_back()
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_an_item_with_no_history_says_why(page, errors):
    page.goto("/?item_id=whisk")
    expect(page.locator("#history")).to_contain_text("No history yet")
    refuse(page, "**/history?*", 503, "this host has no lake")
    row(page, "mug").click()
    expect(page.locator("#history")).to_have_text("History is not available. This host has no lake.")
    expect(page.locator("#standings a")).to_have_count(2)
    excuse(errors, 503)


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
    press("Tab", "Tab", "Enter")
    plot = page.get_by_role("slider", name="Rank history")
    expect(plot).to_have_attribute("aria-valuetext", re.compile("11:00"))
    press("Tab", "Tab", "ArrowLeft")
    expect(plot).to_have_attribute("aria-valuetext", re.compile("10:00"))
    press("Escape")
    expect(page.get_by_role("dialog")).to_be_hidden()
    expect(row(page, "teapot")).to_be_focused()


def test_markup_in_ids_and_names_stays_text(page):
    amend(page, BOARDS, lambda body: body["top"][0].update(name="<b>Kettle</b>"))
    page.goto("/?" + urlencode({"item_id": MARKUP}))
    expect(names(page)).to_have_text(["<b>Kettle</b>", *SALES[1:]])
    expect(page.locator("#rows .id").first).to_have_text("kettle")
    expect(page.locator("#item-name")).to_have_text(MARKUP)
    expect(page.locator("#item-peak")).to_have_text("#3")
    expect(page.locator("main img, main b")).to_have_count(0)


def test_it_fits_a_phone(page):
    def overflowing():
        return page.locator("html, dialog, #rows a").evaluate_all(
            "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.tagName)"
        )

    page.set_viewport_size(PHONE)
    page.goto("/")
    expect(names(page)).to_have_text(SALES)
    assert overflowing() == []
    row(page, MARKUP).click()
    expect(page.locator("dialog:modal .plot")).to_be_in_viewport()
    assert overflowing() == []
    page.get_by_role("button", name="Close").click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def test_show_more_follows_the_cursor_and_starts_over_when_it_has_expired(page, errors):
    page.goto("/?chart=plays")
    more = page.get_by_role("button", name="Show more")
    cursor = re.compile("cursor=")
    with page.expect_request(cursor):
        more.click()
    expect(names(page)).to_have_count(100)
    expect(page.locator("#rows a").nth(50)).to_be_focused()
    refuse(page, cursor, 410, "the cursor has expired")
    more.click()
    expect(page.locator("#rows .rank")).to_have_text([str(rank) for rank in range(1, 121)])
    expect(more).to_be_hidden()
    excuse(errors, 410)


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


def test_loading_empty_and_stale_boards_look_it(page):
    held = []
    page.route(BOARDS, lambda route: held.append(route), times=1)
    with page.expect_request(BOARDS):
        page.goto("/?country=fr")
    expect(page.locator(".skeleton")).to_be_visible()
    held[0].continue_()
    expect(page.locator("#blank")).to_contain_text("Nothing on this chart yet")
    expect(page.locator(".skeleton")).to_be_hidden()
    amend(page, BOARDS, lambda body: body.update(stale=True))
    page.get_by_label("Country").select_option("de")
    expect(page.locator("#freshness")).to_contain_text("Stale")
    expect(page.locator("#notice")).to_contain_text("may be out of date")


def test_a_failure_keeps_the_last_board_and_mends_itself(page, errors):
    page.goto("/")
    expect(names(page)).to_have_text(SALES)
    refuse(page, BOARDS, 503, "Redis is not answering")
    expect(page.locator("#notice")).to_contain_text("Redis is not answering")
    expect(names(page)).to_have_text(SALES)
    page.get_by_label("Country").select_option("de")
    expect(page.locator("#blank")).to_contain_text("could not be loaded")
    expect(names(page)).to_have_count(0)
    page.unroute(BOARDS)
    expect(names(page)).to_have_text(["mug", "teapot"])
    expect(page.locator("#blank")).to_be_empty()
    excuse(errors, 503)


def test_it_works_under_a_prefix(page):
    def proxy(route):
        if "/store/" in route.request.url:
            route.fulfill(response=route.fetch(url=route.request.url.replace("/store/", "/", 1)))
        else:
            route.abort()

    page.route("**/*", proxy)
    page.goto("/store/")
    row(page, "mug").click()
    expect(page.locator(".plot .dot")).to_have_count(2)
    assert urlsplit(page.url).path == "/store/"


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
    page.goto("/docs")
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


def test_a_board_of_a_period_shows_each_entrys_last_rank_and_peak(browser, spark, stack, tmp_path):
    definition = "windows: {day: {calendar: day}}\ncharts: {listeners: {distinct: user_id}}\ngates: off"
    site = Site(f"radio-{tmp_path.name[-1]}", tmp_path, stack, definition)
    today = NOON + 86_400
    plays = [("a", NOON, 2), ("b", NOON, 1), ("b", today, 3), ("c", today, 2), ("a", today, 1)]
    with in_home(spark, stack):
        site.load(
            [{"item_id": item, "ts": ts, "user_id": n} for item, ts, users in plays for n in range(users)]
        )
        site.hourly(NOON + 60)
        site.hourly(today + 60)
        with serving(site) as http, browser.new_context() as context:
            (page := context.new_page()).goto(str(http.base_url))
            expect(page.locator("#rows .volume")).to_have_text(
                ["Last period 2 · Peak 1", "New entry", "Last period 1 · Peak 1"]
            )
            expect(page.locator("#caption")).to_contain_text("Ranked by unique count")
