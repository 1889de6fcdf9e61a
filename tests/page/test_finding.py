"""Finding one app among a thousand, with its name, its picture and its peak."""

import json
from contextlib import ExitStack
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import expect

from support.archive import in_home
from support.browser import PHONE, excuse, names, overflowing, query, ranks, row, submit
from support.service import serving
from support.site import NOON, Site, sale

pytestmark = pytest.mark.release

DEFINITION = """
fields: {amount: integer, maker: string, cover: string, released: time}
windows: {all: {all_time: true}}
charts: {apps: {sum: amount, top: 1000, show: [maker, released, cover]}}
stream: {fresh_for: 1h}
gates: off
"""
LONG_AGO = NOON - 30 * 86_400


class Pictures(BaseHTTPRequestHandler):
    def __init__(self, asked, *arguments):
        self._asked = asked
        super().__init__(*arguments)

    def do_GET(self):
        self._asked.append((self.path, self.headers["referer"]))
        _, is_moved, elsewhere = self.path.partition("?to=")
        self.send_response_only(302 if is_moved else 200)
        self.send_header(*(("location", elsewhere) if is_moved else ("content-type", "image/svg+xml")))
        self.end_headers()
        self.wfile.write(b'<svg xmlns="http://www.w3.org/2000/svg" width="8" height="8"/>')


@pytest.fixture(scope="module")
def hosts():
    """An origin that is allowed and one that is not, each with the requests that it has had."""
    with ExitStack() as stack:
        found = []
        for asked in ([], []):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), partial(Pictures, asked)))
            Thread(target=server.serve_forever, daemon=True).start()
            stack.callback(server.shutdown)
            found.append((f"http://127.0.0.1:{server.server_port}", asked))
        yield found


@pytest.fixture(scope="module")
def store(spark, stack, tmp_path_factory, hosts):
    (allowed, _), (other, _) = hosts
    folder = tmp_path_factory.mktemp("finding")
    pictures = f"service: {{pictures: {{attribute: cover, origins: ['{allowed}']}}}}"
    site = Site(f"store-{folder.name}", folder, stack, DEFINITION + pictures)
    catalog = [
        {"item_id": "app_700", "name": "Café Finder", "maker": "Bean Co", "released": "2024-03-05"},
        {"item_id": "app_1100", "name": "Too Far Down"},
        {"item_id": "app_301", "cover": f"{allowed}/a.svg"},
        {"item_id": "app_302", "cover": f"{other}/b.svg"},
        {"item_id": "app_303", "cover": f"{allowed}/c.svg?to={other}/c.svg"},
    ]
    with in_home(spark, stack):
        site.load([sale("early", "app_700", 1300, LONG_AGO - 60)])
        site.hourly(LONG_AGO)
        site.load([sale(n, f"app_{n}", 2000 - n) for n in range(1, 1101) if n != 700])
        site.run("catalog", "load", site.file(catalog))
        site.hourly(NOON)
    return site


@pytest.fixture(scope="module")
def origin(store, spark):
    with in_home(spark, store.home), serving(store) as http:
        yield str(http.base_url).rstrip("/")


def test_a_search_finds_an_id_or_a_name_and_leads_to_its_place(page):
    page.goto("/")
    page.get_by_label("Search by id or name").fill("APP_99")
    expect(ranks(page)).to_have_text(["99", *map(str, range(990, 1000))])
    page.get_by_label("Search by id or name").fill("cafe")
    expect(names(page)).to_have_text(["Café Finder"])
    expect(page.locator("#rows .id")).to_have_text("Bean Co · Mar 5, 2024 · app_700")
    page.reload()
    row(page, "Café Finder").click()
    page.get_by_role("link", name="Show in the list").click()
    expect(ranks(page).first).to_have_text("698")
    expect(row(page, "Café Finder")).to_be_focused()
    page.go_back()
    expect(page.get_by_label("Search by id or name")).to_have_value("cafe")
    submit(page, "Search by id or name", "app_1100")
    expect(page.locator("#blank")).to_contain_text("Nothing found")
    page.get_by_role("link", name="Look up the id").click()
    expect(page.get_by_role("dialog", name="Too Far Down")).to_contain_text("Not listed")


def test_a_reload_and_back_keep_the_place_after_a_jump(page):
    page.goto("/")
    expect(names(page)).to_have_count(50)
    submit(page, "Go to rank", "700")
    expect(names(page).first).to_have_text("Café Finder")
    page.get_by_role("button", name="Show more").click()
    expect(page.locator("#count")).to_have_text("700 to 799 of 1,000")
    row(page, "app_780").scroll_into_view_if_needed()
    page.reload()
    expect(row(page, "app_780")).to_be_in_viewport()
    page.get_by_role("link", name="Back to the top").dispatch_event("click")
    expect(ranks(page).first).to_have_text("1")
    page.go_back()
    expect(row(page, "app_780")).to_be_in_viewport()
    page.get_by_role("button", name="Show higher").click()
    expect(page.locator("#count")).to_have_text("650 to 799 of 1,000")
    submit(page, "Go to rank", "5000")
    expect(names(page)).to_have_text(["app_1000"])
    assert query(page)["from_rank"] == "1000"


def test_a_shared_link_has_the_name_and_the_peak_that_the_command_gives(page, store, spark):
    with in_home(spark, store.home):
        (career,) = json.loads(store.run("history", "app_700", "--format", "json").out)
    assert (career["peak_rank"], career["peak_at"]) == (1, LONG_AGO)
    page.goto("/?item_id=app_700")
    expect(page.get_by_role("dialog", name="Café Finder")).to_be_visible()
    expect(page.locator("#attributes dd")).to_have_text(["Bean Co", "Mar 5, 2024"])
    expect(page.locator("#item-rank")).to_have_text("#700")
    expect(page.locator("#item-peak")).to_have_text("#1")
    expect(page.locator("#peak-day")).to_have_text("Dec 2, 2024")


def test_pictures_load_only_from_an_allowed_origin_even_by_a_redirect(page, hosts, errors, strays):
    (_, of_allowed), (_, of_other) = hosts
    page.goto("/?from_rank=301")
    expect(row(page, "app_301").locator("img")).to_have_js_property("naturalWidth", 8)
    expect(page.locator("#rows img")).to_have_count(1)
    assert ({path[:6] for path, _ in of_allowed}, of_other) == ({"/a.svg", "/c.svg"}, [])
    assert {referer for _, referer in of_allowed} == {None}
    excuse(errors, "Content Security Policy")
    strays.clear()


def test_a_thousand_rows_leave_room_for_the_names_on_a_phone(page, errors, strays):
    page.set_viewport_size(PHONE)
    page.goto("/?k=1000")
    expect(names(page)).to_have_count(1000)
    is_cut = "each => each.scrollWidth > each.clientWidth || each.clientHeight > 30"
    assert (names(page).evaluate_all(f"all => all.filter({is_cut}).length"), overflowing(page)) == (0, [])
    excuse(errors, "Content Security Policy")
    strays.clear()
