"""Measures how soon the stream shows a refund and a new version, each of which takes a recount."""

import statistics
import time
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from benchmarks.deployed import Deployed, as_messages
from hitparade.client import Client
from hitparade.core.clock import DAY, this_second
from hitparade.core.home import Home
from hitparade.devstack.demo.chance import draw_zipf, numbered

_EVENTS = 2_000_000
_ITEMS = 100_000
_PROBES = 5
_DEFINITION = {
    "name": "changes",
    "fields": {"amount": "integer", "refund_of": "string"},
    "duplicates": "latest",
    "reverses": "refund_of",
    "windows": {"all": {"all_time": True}},
    "charts": {"sales": {"sum": "amount"}},
}


def measure(home: Home) -> Iterator[tuple[str, dict[str, float]]]:
    """Each probe takes one sale of the last month from the leading item, on a silent topic."""
    end = this_second()
    random = np.random.default_rng(1)
    items = draw_zipf(random, _ITEMS, _EVENTS)
    columns = {
        "event_id": numbered("sale", np.arange(_EVENTS)),
        "item_id": numbered("item", items),
        "amount": np.ones(_EVENTS, np.int64),
        "ts": random.integers(end - 30 * DAY, end, _EVENTS) // 1000,
    }
    sales = iter(columns["event_id"].take(np.flatnonzero(items == 0)[: 2 * _PROBES]).to_pylist())
    deployed = Deployed(home, _DEFINITION)
    deployed.start_from(pa.table(columns), end)
    with deployed.streaming() as stream, Client("changes", home.redis_url) as client:

        def delay(**change: object) -> float:
            before = client.top("sales", "all", k=1).top[0].score
            event = {"item_id": "item_1", "ts": this_second() // 1000, **change}
            began = time.monotonic()
            deployed.load.send([as_messages(pa.Table.from_pylist([event]), "item_id")])
            stream.run_until(lambda: client.top("sales", "all", k=1).top[0].score == before - 1)
            return time.monotonic() - began

        refunds = [delay(event_id=f"refund_{n}", refund_of=next(sales), amount=-1) for n in range(_PROBES)]
        versions = [delay(event_id=next(sales), amount=0) for _ in range(_PROBES)]
    yield "changes", {"refund_s": statistics.median(refunds), "version_s": statistics.median(versions)}
