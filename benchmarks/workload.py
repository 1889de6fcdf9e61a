"""The events, the deployment and the hot boards."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise, product

import pyarrow as pa
import pyarrow.compute as pc
import yaml

from hitparade.clock import DAY, HOUR, SECOND, Duration, Instant
from hitparade.config.loader import CONF
from hitparade.config.model import ALL, Place
from hitparade.demo.traffic import Traffic

STEADY_RATE = 11_600
HISTORY = 7 * DAY

_HOT_PLACES = 250  # with four windows each, 1,000 boards
_CHUNK = 500_000


@dataclass(frozen=True)
class Workload:
    scale: float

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
        countries, categories = [f"c{n}" for n in range(175)], [f"k{n}" for n in range(30)]
        return Traffic(1, round(5_000_000 * self.scale), per_second, (), countries, categories, daily_swing=0)

    def chunks(self, count: int, start: Instant, end: Instant, viral_share: float = 0) -> Iterator[pa.Table]:
        """About `count` events over that time, with 1% more for the duplicates."""
        traffic = replace(self.traffic(count * SECOND / (end - start)), viral_share=viral_share)
        parts = -(-count // _CHUNK)
        for a, b in pairwise(start + (end - start) * n // parts for n in range(parts + 1)):
            yield traffic.between(a, b)

    def hot_places(self) -> list[Place]:
        """Those with the most events."""
        sizes: Counter[Place] = Counter()
        sample = next(self.chunks(_CHUNK, 0, HOUR)).group_by(["type", "tier", "country", "category"])
        for row in sample.aggregate([([], "count_all")]).to_pylist():
            chart = "grossing" if row["type"] == "purchase" else row["tier"]
            for values in product((row["country"], ALL), (row["category"], ALL)):
                sizes[Place(chart, values)] += row["count_all"]
        return sorted(sizes, key=lambda place: (-sizes[place], place))[:_HOT_PLACES]

    def deployment_text(self) -> str:
        pinned = [{"chart": chart, "country": a, "category": b} for chart, (a, b) in self.hot_places()]
        settings = {"pinned": pinned, "max_keys": round(300_000 * self.scale)}
        spark = {"spark.network.timeout": "3600s"}  # the stream is suspended while its topic is filled
        return (CONF / "appstore.yaml").read_text() + yaml.safe_dump({"stream": settings, "spark": spark})


def as_json(events: pa.Table) -> pa.Array:
    """Built in Arrow: the load generator must not be the bottleneck."""
    parts: list[object] = []
    for name in ("event_id", "app_id", "type", "tier", "category", "country"):
        parts += [f'{"," if parts else "{"}"{name}":"', events[name], '"']
    revenue = pc.coalesce(pc.binary_join_element_wise(',"revenue":', events["revenue"], ""), "")
    return pc.binary_join_element_wise(*parts, revenue, ',"ts":', events["ts"].cast(pa.string()), "}", "")
