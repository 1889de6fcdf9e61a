"""A service with a feed, and permission checks for it."""

import json
import os
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from support.boards import LONG_BOARDS, put_boards
from support.service import bearer, serving, tokens

POSTS = [f"post{n}" for n in range(1, 5001)]
VISIBLE = POSTS[32::33]  # 3%
FEED_ROUTES = {
    "GET /v1/popular",
    "GET /v1/popular/updates",
    "GET /v1/popular/manifest",
    "POST /v1/popular/links",
}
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
def feed(site, spark, permission, *roles, timeout="1m"):
    """Yields a client, and a function that asks for a viewer's feed with the feed token."""
    settings = f"{{chart: sales, permission: {{{permission}, timeout: {timeout}}}}}"
    site.define(LONG_BOARDS.replace("top: 50", "top: 5000") + f"service: {{popular: {settings}}}")
    site.file(CHECKS, "checks.py")
    put_boards(spark, site, {"us": POSTS})
    path = {"PYTHONPATH": f"{site.folder}:{os.environ.get('PYTHONPATH', '')}"}
    with serving(site, env=tokens("feed", "permission", *roles) | path) as http:

        def popular(viewer, **more):
            query = {"scope": "us", "viewer": viewer, **more}
            return http.get("/v1/popular", params=query, headers=bearer("feed"))

        yield http, popular


def items(reply):
    return [entry["item_id"] for entry in reply.json()["top"]]
