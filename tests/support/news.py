"""Publishes boards and stores final ones with no Spark, and receives webhooks on loopback."""

import base64
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

from standardwebhooks import Webhook

from hitparade.core.clock import HOUR, SECOND, to_datetime
from hitparade.lake.runs import Run, next_run_number, record_run
from hitparade.news.recording import Recorder
from hitparade.news.store import NewsStore
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Stamp
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest
from hitparade.serving.owner import Owner, claim_redis
from hitparade.serving.writer import Publication, content
from support.site import NOON

SECRET = "whsec_" + base64.b64encode(b"the secret of these tests alone.").decode()
MIDNIGHT = NOON + 12 * 3600

MUSIC = """
fields: {country: label, amount: integer}
windows: {all: {all_time: true}, day: {calendar: day}}
kafka: {partitions: 1}
charts:
  tracks: {sum: amount, by: [country], top: 5}
"""


def put(site, second, window="all", generation=1, fresh_for=HOUR, **boards):
    """Publishes boards as of some seconds after noon. A letter is an item, so `us="ab"` ranks a above b."""
    lake = site.lake
    claim_redis(site.redis, Keys(site.name), Owner(lake.id, lake.location))
    stamp = Stamp.new("live", generation, Mark((NOON + second) * SECOND, 1, 0), 0, fresh_for)
    publication = Publication.begin(site.name, stamp, site.home.redis_url)
    tops = {
        publication.keys.board("tracks", window, [country]): content(
            json.dumps([[rank, item, str(10 - rank)] for rank, item in enumerate(items, start=1)])
        )
        for country, items in boards.items()
    }
    publication.complete(publication.write(tops.items()).keys(), Manifest.of(site.deployment))


def store_run(site, as_of, zones=(), **finals):
    """Records a full run, or with boards, a run that stored the final ones of a day."""
    lake = site.lake
    mark = Mark(as_of * SECOND, 1, 0)
    shared = {"as_of": to_datetime(mark.as_of), "chart": "tracks", "window": "day", "is_final": True}
    rows = [
        shared | {"country": country, "rank": rank, "item_id": item, "score": 10 - rank}
        for country, items in finals.items()
        for rank, item in enumerate(items, start=1)
    ]
    if rows:
        lake.add_rows("snapshots", rows, replacing=f"as_of = '{shared['as_of'].isoformat()}'")
    version, window = (None, "day") if rows else (0, None)
    record_run(
        lake, Run(next_run_number(lake), mark, lake.deployment.definition, version, window, zones=zones)
    )


def recorded(site):
    rows = sorted(site.lake.rows("news"), key=lambda row: row["number"])
    return [row | {"data": json.loads(row["data"])} for row in rows]


def in_short(news):
    data = news["data"]
    items = data.get("item_id") or "".join(entry["item_id"] for entry in data["entries"])
    return " ".join([news["type"], *data["dimensions"].values(), items])


class Looker:
    """Looks for news as one job does, and gives what each look has recorded."""

    def __init__(self, site):
        self._site = site
        self._recorder = Recorder(NewsStore(site.lake), site.deployment.news, site.home.redis_url)

    def __call__(self):
        before = len(recorded(self._site))
        self._recorder.record()
        return list(map(in_short, recorded(self._site)[before:]))

    def at(self, second, **boards):
        put(self._site, second, **boards)
        return self()


class Endpoint(ThreadingHTTPServer):
    """Answers with each of `replies`, and then with 204. While `is_open` is clear, it hangs."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/hook?token=private"
        self.posts = []
        self.replies = []
        self.is_open = Event()
        self.is_open.set()

    def news(self, secret=SECRET):
        return [Webhook(secret).verify(body, headers) for headers, body in self.posts]

    def handle_error(self, request, client_address):
        """A sender that was killed, or gave up, has closed its end."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.posts.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
        self.server.is_open.wait()
        status, headers = self.server.replies.pop(0) if self.server.replies else (204, {})
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def listening():
    with Endpoint() as endpoint:
        Thread(target=endpoint.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield endpoint
        finally:
            endpoint.is_open.set()
            endpoint.shutdown()
