"""The stream's tick under light traffic: on a new lake, and on one with 30 days of ticks behind it."""

from benchmarks.aged import age
from benchmarks.deployed import Deployed, as_messages, preset
from benchmarks.processes import median_seconds
from benchmarks.workload import Workload
from hitparade.core.clock import MINUTE, now, this_second
from hitparade.core.home import Home
from hitparade.lake.tables import Lake

_RATE = 100


def tick_seconds(home: Home, workload: Workload, *, is_aged: bool) -> float:
    """Both lakes then get the same few minutes of events, and a batch run."""
    name = "aged" if is_aged else "new"
    traffic = workload.traffic(_RATE)
    deployed = Deployed(home, preset("appstore", name))
    if is_aged:
        age(Lake(home.tables(name), deployed.deployment), days=30)
    end = this_second()
    deployed.start_from(traffic.between(end - 5 * MINUTE, end), end)
    with (
        deployed.streaming() as stream,
        deployed.load.steady(lambda start, end: as_messages(traffic.between(start, end), "app_id")),
    ):
        warm = now() + workload.wait(30)
        stream.run_until(lambda: now() >= warm)
        first = len(stream.ticks)
        done = now() + workload.wait(60)
        stream.run_until(lambda: now() >= done and any(tick.events for tick in stream.ticks[first:]))
        return median_seconds(stream.ticks[first:])
