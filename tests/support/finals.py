"""A daily music chart whose runs and snapshots are written by hand, which needs no Spark."""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal

import httpx
import pyarrow as pa
from deltalake import write_deltalake
from starlette.applications import Starlette

from hitparade.core.clock import HOUR, SECOND, to_datetime
from hitparade.lake.runs import Run, next_run_number, record_run
from hitparade.schemas.marks import Mark
from hitparade.service.policy import Policy
from hitparade.service.worker import Worker
from hitparade.serving.board import Stamp, compact_json
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest
from hitparade.serving.writer import Publication, content

MUSIC = """
timezones: {country: {jp: Asia/Tokyo}}
fields: {country: label, artist: string, released: time, price: decimal, explicit: boolean}
windows:
  day: {calendar: day}
  all: {all_time: true}
charts:
  plays: {sum: 1, by: [country], top: 50}
"""
MEMBERS = ("period_movement", "last_period_rank", "peak_rank", "periods_on_chart")
TOKYO = -9


def day(number, hour=0):
    """Returns that hour of a day in January 2025, in epoch seconds."""
    return int(datetime(2025, 1, number, tzinfo=UTC).timestamp()) + 3600 * hour


def store(site, as_of, boards, *, zones=(), window="day", is_recorded=True):
    """Stores a snapshot. `boards` has each country's items in order, and `_` is the gap of an erased one."""
    lake = site.lake
    deployment = lake.deployment
    time = as_of * SECOND
    rows = [
        {"as_of": to_datetime(time), "chart": "plays", "window": window, "country": country}
        | {"rank": rank, "item_id": item, "score": Decimal(100 - rank), "definition": deployment.definition}
        | {"is_final": deployment.windows[window].local_to({"country": country}).closes_at(time)}
        for country, items in boards.items()
        for rank, item in enumerate(items, start=1)
        if item != "_"
    ]
    lake.add_rows("snapshots", rows, replacing=f"as_of = '{to_datetime(time).isoformat()}'")
    if is_recorded:
        standings, only = (None, window) if zones else (1, None)
        mark = Mark(time, 1, 0)
        record_run(
            lake, Run(next_run_number(lake), mark, deployment.definition, standings, only, zones=zones)
        )


def put_live(site, as_of, boards, window="day"):
    stamp = Stamp.new("live", 0, Mark(as_of * SECOND, 1, 0), 0, HOUR)
    publication = Publication.begin(site.name, stamp, site.home.redis_url)
    tops = {
        Keys(site.name).board("plays", window, [country]): content(
            compact_json([[rank, item, str(100 - rank)] for rank, item in enumerate(items, start=1)])
        )
        for country, items in boards.items()
    }
    publication.complete(publication.write(tops.items()).keys(), Manifest.of(site.deployment))


def put_catalog(site, rows):
    write_deltalake(
        site.lake.path("catalog"), pa.Table.from_pylist(rows), mode="overwrite", schema_mode="overwrite"
    )


def tenures(entries):
    """Takes a reply's entries, or the client's."""
    members = (each if isinstance(each, dict) else vars(each) for each in entries)
    return {each["item_id"]: tuple(each[name] for name in MEMBERS) for each in members}


class InProcess:
    """One worker of the service, called without a socket."""

    def __init__(self, site):
        self._runner = asyncio.Runner()
        served = Policy(site.deployment, is_trial=True).deployment
        url = site.home.address("redis") or f"unix://{site.home.folder}/unused.sock"
        self._worker = Worker(served, site.home, url, is_trial=True)
        transport = httpx.ASGITransport(Starlette(routes=self._worker.serve(served)))
        self._http = httpx.AsyncClient(transport=transport, base_url="http://localhost")

    def get(self, path, headers=None, **parameters):
        return self._runner.run(self._http.get(path, params=parameters, headers=headers))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._runner.run(self._worker.close())
        self._runner.close()
