"""Defines `stream` and `batch`, the settings of the speed layer and the batch layer."""
# ruff: noqa: RUF009

from dataclasses import dataclass
from typing import Annotated, Any

from hitparade.config.chart import Segment
from hitparade.config.document import as_mapping, as_text
from hitparade.config.markers import NO_REPEATS, ReadAs
from hitparade.config.read_windows import BoardLength
from hitparade.config.section import Reading, Section, default, require_known
from hitparade.config.segments import find_segment
from hitparade.config.values import Listed, TimeLength, count
from hitparade.core.errors import unknown


def _read_segment(value: object, info: Reading) -> Segment:
    written = as_mapping(value)
    charts = info.context["charts"]
    require_known(written, ("chart", *info.context["fields"]))
    if "chart" not in written:
        raise ValueError("'chart' is missing")
    if (name := as_text(written["chart"])) not in charts:
        written["chart"].refuse(unknown("chart", name, charts))
    require_known(written, ("chart", *charts[name].by))
    given = {key: as_text(each) for key, each in written.items()}
    return find_segment(charts[name], given, info.context["fields"])


_SEGMENT = ReadAs(Any, _read_segment, {"type": "object", "required": ["chart"]})


@dataclass(frozen=True)
class StreamSettings(Section):
    tick: TimeLength = default("1s")
    """The stream reads Kafka and publishes this often."""
    max_events_per_tick: Annotated[int, count(10**9)] = 1_000_000
    """One append to the event log holds this many messages at most."""
    dedupe: TimeLength = default("10m")
    """A copy of an event is caught if it arrives within this time."""
    dedupe_events: Annotated[int, count(10**12)] = 50_000_000
    """A copy is also caught while fewer events than this have arrived since the one before it."""
    shards: Annotated[int, count(1024)] | None = None
    """This many processes share the stream's state. By default, there is one on each of Spark's cores."""
    fresh_for: TimeLength = default("2m")
    """A live board becomes stale at this age."""
    max_keys: Annotated[int, count(10**12)] = 300_000
    """Once there are more item totals than this, only hot boards are refreshed every tick."""
    hot_for: TimeLength = default("10m")
    """A read keeps a board hot for this long."""
    sweep: TimeLength = default("5m")
    """A cold board is refreshed by this age, even if it has not changed."""
    max_hot_boards: Annotated[int, count(10**6)] = 2000
    """Reads can make this many boards hot at most."""
    pinned: Annotated[Listed[Annotated[Segment, _SEGMENT]], NO_REPEATS] = ()
    """These segments are always hot, as in `[{chart: free, country: us}]`."""


@dataclass(frozen=True)
class BatchSettings(Section):
    dedupe: TimeLength = default("1h")
    """The hourly run catches copies that are dated within this time of each other."""
    fresh_for: TimeLength = default("90m")
    """An exact board becomes stale at this age."""
    snapshot_top: BoardLength | None = None
    """A snapshot keeps this many entries of each board. By default, it keeps them all."""
