"""Measures the `music` preset beside DuckDB, which also checks two of its boards."""

import time
import tracemalloc
from collections.abc import Iterator

import duckdb
import numpy as np
import pyarrow as pa

from benchmarks.deployed import Deployed, as_messages, preset
from benchmarks.load import Messages
from hitparade.client import Client
from hitparade.config.loader import load_deployment
from hitparade.core.clock import HOUR, Instant, this_second
from hitparade.core.home import Home
from hitparade.devstack.demo.music_traffic import MusicTraffic
from hitparade.ranking.changes import Changes
from hitparade.ranking.terms import terms_of
from hitparade.streaming.state.distinct import DistinctStore
from hitparade.streaming.state.moment import Moment
from hitparade.streaming.state.sums import leaving_column

_TRACKS = 200_000
_LISTENERS = 500_000
_PER_SECOND = 280
_STEADY_PER_SECOND = 2000
_STEADY_S = 60
_PROBE_COUNTRY = "aq"

_HEARD = "SELECT DISTINCT ON (event_id) * FROM events WHERE seconds >= 30"
_LISTENERS_BY_ARTIST = f"""
    SELECT artist, count(DISTINCT user_id) AS n
    FROM ({_HEARD}) JOIN (SELECT track_id, unnest(artists) AS artist FROM catalog) USING (track_id)
    GROUP BY ALL ORDER BY n DESC, artist LIMIT 200
"""
_TRACKS_IN_JAPAN = f"""
    WITH capped AS (
        SELECT track_id, least(count(*), 10) AS n FROM ({_HEARD})
        WHERE country = 'jp' AND ts >= $start GROUP BY track_id, user_id
    )
    SELECT track_id, sum(n) AS plays FROM capped JOIN catalog USING (track_id) GROUP BY track_id, lead
    QUALIFY row_number() OVER (PARTITION BY lead ORDER BY plays DESC, track_id) <= 3
    ORDER BY plays DESC, track_id LIMIT 200
"""


def measure(home: Home) -> Iterator[tuple[str, dict[str, float]]]:
    """An hour of the traffic is history, the next hour is drained, and then events come at a steady rate."""
    end = this_second()
    traffic = MusicTraffic(1, _TRACKS, _LISTENERS, _PER_SECOND, end)
    pinned = [{"chart": "tracks", "country": c} for c in ("all", "jp", _PROBE_COUNTRY)] + [
        {"chart": "listeners"}
    ]
    deployed = Deployed(home, preset("music", "music") | {"stream": {"pinned": pinned}})
    deployed.load_catalog(catalog := traffic.catalog())
    parts = [traffic.between(end - 2 * HOUR, end - HOUR)]

    def kept(start: Instant, until: Instant) -> pa.Table:
        parts.append(traffic.between(start, until))
        return parts[-1]

    figures = {"hourly_s": deployed.start_from(parts[0], end - HOUR)}
    with deployed.streaming(), Client("music", home.redis_url) as client:
        figures["events_per_s"] = deployed.drain(kept, end - HOUR, end, "track_id")
        figures["duckdb_two_boards_s"] = _check(client, deployed, pa.concat_tables(parts), catalog)
        delays = _delays(client, deployed, end)
    figures |= {f"freshness_p{share}_s": float(np.percentile(delays, share)) for share in (50, 99)}
    yield "music", figures
    yield "distinct", {"bytes_per_pair": _bytes_per_pair()}


def _check(client: Client, deployed: Deployed, events: pa.Table, catalog: pa.Table) -> float:
    """Returns the seconds that DuckDB takes for the two boards, from events that are in memory."""
    boards = client.top("listeners", "four_weeks", k=200), client.top("tracks", "day", k=200, country="jp")
    day = deployed.deployment.windows["day"].local_to({"country": "jp"})
    start = (day.start(round(boards[1].as_of.timestamp() * 1e6)) or 0) // 1000
    with duckdb.connect() as database:
        database.register("events", events)
        database.register("catalog", catalog)
        began = time.monotonic()
        listeners = database.execute(_LISTENERS_BY_ARTIST).fetchall()
        tracks = database.execute(_TRACKS_IN_JAPAN, {"start": start}).fetchall()
        seconds = time.monotonic() - began
    for board, expected in zip(boards, (listeners, tracks), strict=True):
        if [(entry.item_id, entry.score) for entry in board.top] != expected:
            raise SystemExit(f"{board.chart} differs from DuckDB's")
    return seconds


def _delays(client: Client, deployed: Deployed, release: Instant) -> list[float]:
    """Ten times a second, a new listener plays a probe in a country of its own."""
    traffic = MusicTraffic(2, _TRACKS, _LISTENERS, _STEADY_PER_SECOND, release)

    def between(start: Instant, end: Instant) -> Messages:
        play = {"track_id": "probe", "user_id": str(end), "country": _PROBE_COUNTRY, "seconds": 60}
        probe = pa.Table.from_pylist([play | {"ts": end // 1000}])
        return [*as_messages(traffic.between(start, end), "track_id"), *as_messages(probe, "track_id")]

    def count() -> int:
        return sum(int(entry.score) for entry in client.top("tracks", "week", country=_PROBE_COUNTRY).top)

    return deployed.delays(between, count, _STEADY_S)


def _bytes_per_pair() -> float:
    """Fills the store of `listeners` with 10 million plays, and divides all that it has allocated."""
    chart = load_deployment("music").charts["listeners"]
    units = terms_of(chart.windows[0])[1]
    random = np.random.default_rng(1)
    keys = random.integers(0, [20_000, _LISTENERS], (10, 1_000_000, 2))
    ones = dict.fromkeys([units.column, leaving_column(units)], np.ones(1_000_000, np.int64))
    tracemalloc.start()
    store = DistinctStore(chart, Moment(0, {}, ()))
    for part in keys:
        artists, listeners = (pa.array(column).cast(pa.string()) for column in part.T)
        store.add(Changes.of([], artists, ones, listeners))
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return held / len(np.unique(keys[..., 0] * _LISTENERS + keys[..., 1]))
