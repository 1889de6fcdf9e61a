"""`/v1/popular`, with a permission check over HTTP and as a callable."""

import hashlib
import json
import os
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from support.boards import LONG_BOARDS, put_boards
from support.service import serving
from support.site import NOON

POSTS = [f"post{n}" for n in range(1, 5001)]
VISIBLE = POSTS[32::33]  # 3%
TOKENS = {"HITPARADE_READ_TOKEN": "r", "HITPARADE_PERMISSION_TOKEN": "p"}
CHECKS = """
import asyncio, time

def may_see(viewer, scope, items):
    time.sleep(3 * (viewer == "slow"))
    if viewer == "broken":
        raise KeyError(items[0])
    return dict.fromkeys(items, False) if viewer == "mapping" else (x for x in items if x.endswith("7"))

async def awaited(viewer, scope, items):
    return may_see(viewer, scope, items) if viewer != "slow" else await asyncio.sleep(3)
"""


@contextmanager
def permission_server():
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            question = json.loads(self.rfile.read(int(self.headers["content-length"])))
            asked.append(question | {"token": self.headers["authorization"]})
            time.sleep(3 * (question["viewer"] == "slow"))
            allowed = {"few": VISIBLE, "nobody": [], "first": POSTS[:20]}.get(question["viewer"], POSTS)
            body = b"<html>" if question["viewer"] == "garbled" else json.dumps({"allowed": allowed}).encode()
            self.send_response(500 if question["viewer"] == "broken" else 200)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/", asked
        server.shutdown()


@contextmanager
def feed(site, spark, permission):
    popular = f"{{chart: sales, permission: {{{permission}, timeout: 2s}}}}"
    site.define(LONG_BOARDS.replace("top: 50", "top: 5000") + f"service: {{popular: {popular}}}")
    put_boards(spark, site, {"us": POSTS})
    with serving(
        site, env=TOKENS | {"PYTHONPATH": f"{site.folder}:{os.environ.get('PYTHONPATH', '')}"}
    ) as http:
        http.headers["authorization"] = "Bearer r"
        yield (
            http,
            lambda viewer, **more: http.get("/v1/popular", params={"scope": "us", "viewer": viewer, **more}),
        )


def items(reply):
    return [entry["item_id"] for entry in reply.json()["top"]]


def test_a_viewer_who_may_see_3_percent_gets_full_pages_and_learns_nothing_of_the_rest(site, spark):
    with permission_server() as (url, asked), feed(site, spark, f"url: '{url}'") as (http, popular):
        assert items(popular("admin")) == POSTS[:20]
        assert asked == [{"viewer": "admin", "scope": "us", "item_ids": POSTS[:200], "token": "Bearer p"}]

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

        assert http.get("/v1/charts?chart=sales&window=all").headers["cache-control"] == "private, no-store"
        del http.headers["authorization"]
        paths = http.get("/openapi.json").json()["paths"]
        statuses = {
            path: http.get(path.replace("{item_id}", "post1")).status_code
            for path in paths
            if "get" in paths[path]
        }
        assert {path for path, status in statuses.items() if status not in (401, 403)} == {
            "/healthz",
            "/readyz",
        }


def test_nothing_is_shown_if_the_endpoint_fails(site, spark):
    with permission_server() as (url, _), feed(site, spark, f"url: '{url}'") as (_, popular):
        for viewer in ("broken", "garbled", "slow"):
            assert (popular(viewer).status_code, "post" in popular(viewer).text) == (503, False)
        assert popular("").json()["field"] == "viewer"


@pytest.mark.parametrize("function", ["may_see", "awaited"])
def test_a_callable_decides_and_nothing_is_shown_if_it_fails(site, spark, function):
    site.file(CHECKS, "checks.py")
    with feed(site, spark, f"callable: 'checks:{function}'") as (http, popular):
        assert items(popular("ann", k=2)) == ["post7", "post17"]
        assert [popular(viewer).status_code for viewer in ("broken", "mapping", "slow")] == [503] * 3
    assert "post1" not in http.log.read_text()
