"""The events and their times, the deployment and the hot boards."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise, product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import yaml

from benchmarks.load import Messages
from hitparade.config.chart import Segment
from hitparade.config.loader import CONF
from hitparade.config.model import ALL
from hitparade.core.clock import DAY, HOUR, MINUTE, SECOND, Duration, Instant
from hitparade.devstack.demo.traffic import Traffic

STEADY_RATE = 11_600
HISTORY = 7 * DAY
COUNTRIES = [f"c{n}" for n in range(175)]
CATEGORIES = [f"k{n}" for n in range(30)]

_HOT_SEGMENTS = 250  # with four windows each, 1,000 boards
_CHUNK = 500_000
_SMALL_COUNTRIES = 150
# The stream has these two to start in, and the second grows with the scale.
_SHORTEST_START = 90 * SECOND
_FULL_START = 195 * SECOND


@dataclass(frozen=True)
class Workload:
    scale: float
    expiry: Instant
    """A whole hour, at which a step leaves the daily window and another the weekly one."""

    @property
    def stream_start(self) -> Instant:
        """It puts the expiry about two thirds into the steady traffic."""
        start = _SHORTEST_START + round(_FULL_START * self.scale)
        return (self.expiry - start - max(self.steady * 2 // 3, self.wait(60))) // SECOND * SECOND

    @property
    def boundary(self) -> Instant:
        """The time of the first batch run."""
        return (self.stream_start - self.hour - 6 * MINUTE) // SECOND * SECOND

    @property
    def steady(self) -> Duration:
        return self.hour // 4

    def wait(self, seconds: int) -> Duration:
        """A short stretch of time, which shrinks only below a tenth of the scale."""
        return round(seconds * SECOND * min(1, 10 * self.scale))

    @property
    def history_events(self) -> int:
        return round(20_000_000 * self.scale)

    @property
    def hour_events(self) -> int:
        return round(STEADY_RATE * 3600 * self.scale)

    @property
    def hour(self) -> Duration:
        return round(HOUR * self.scale)

    def traffic(self, per_second: float) -> Traffic:
        return Traffic(1, round(5_000_000 * self.scale), per_second, (), COUNTRIES, CATEGORIES, daily_swing=0)

    def chunks(self, count: int, start: Instant, end: Instant, viral_share: float = 0) -> Iterator[pa.Table]:
        """About `count` events over that time, with 1% more for the duplicates."""
        traffic = replace(self.traffic(count * SECOND / (end - start)), viral_share=viral_share)
        parts = -(-count // _CHUNK)
        for a, b in pairwise(start + (end - start) * n // parts for n in range(parts + 1)):
            yield traffic.between(a, b)

    def expiring(self, window: Duration, step: Duration) -> Iterator[pa.Table]:
        """A whole step of traffic at the steady rate, which leaves that window at the expiry."""
        start = self.expiry - window
        for events in self.chunks(self.hour_events * step // HOUR, start, start + step):
            # The late events would fall into earlier steps.
            times = pc.max_element_wise(events["ts"], start // 1000)
            yield events.set_column(events.column_names.index("ts"), "ts", times)

    def long_tail(self, keys: int) -> Iterator[pa.Table]:
        """One old install for each of that many pairs of an app and a small country."""
        apps = self.traffic(0).apps
        start = self.boundary - 3 * HISTORY
        first = 0
        for events in self.chunks(keys, start, start + HISTORY):
            rounds, numbers = np.divmod(np.arange(first, first := first + len(events)), apps)
            countries = len(COUNTRIES) - 1 - (numbers + rounds) % _SMALL_COUNTRIES
            installs = {"country": pa.array(COUNTRIES).take(countries), **self.traffic(0).described(numbers)}
            installs |= {"type": pa.repeat("install", len(events)), "revenue": pa.nulls(len(events))}
            yield pa.table({"event_id": events["event_id"], "ts": events["ts"], **installs})

    def hot_segments(self) -> list[Segment]:
        """Those with the most events."""
        sizes: Counter[Segment] = Counter()
        sample = next(self.chunks(_CHUNK, 0, HOUR)).group_by(["type", "tier", "country", "category"])
        for row in sample.aggregate([([], "count_all")]).to_pylist():
            chart = "grossing" if row["type"] == "purchase" else row["tier"]
            for values in product((row["country"], ALL), (row["category"], ALL)):
                sizes[Segment(chart, values)] += row["count_all"]
        return sorted(sizes, key=lambda segment: (-sizes[segment], segment))[:_HOT_SEGMENTS]

    def deployment_text(self, spark: Mapping[str, str], shards: int | None, topic: str) -> str:
        pinned = [{"chart": chart, "country": a, "category": b} for chart, (a, b) in self.hot_segments()]
        stream = {"pinned": pinned, "max_keys": round(300_000 * self.scale)}
        stream |= {"shards": shards} if shards else {}
        patient = {"spark.network.timeout": "3600s"}  # The stream is suspended while its topic is filled.
        settings = {"stream": stream, "kafka": {"topics": [topic]}, "spark": {**patient, **spark}}
        return (CONF / "appstore.yaml").read_text() + yaml.safe_dump(settings)


def as_messages(events: pa.Table) -> Messages:
    return zip(events["app_id"].to_pylist(), as_json(events).cast(pa.binary()).to_pylist(), strict=True)


def as_json(events: pa.Table) -> pa.Array:
    """Built in Arrow: the load generator must not be the bottleneck."""
    parts: list[object] = []
    for name in ("event_id", "app_id", "type", "tier", "category", "country"):
        parts += [f'{"," if parts else "{"}"{name}":"', events[name], '"']
    revenue = pc.coalesce(pc.binary_join_element_wise(',"revenue":', events["revenue"], ""), "")
    return pc.binary_join_element_wise(*parts, revenue, ',"ts":', events["ts"].cast(pa.string()), "}", "")
