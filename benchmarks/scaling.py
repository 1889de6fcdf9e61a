"""Measures one executor against two, and the largest shard's share. It writes build/bench-scaling.json."""

import argparse

from benchmarks.deployed import own_servers
from benchmarks.executors import executors
from benchmarks.figures import Figures
from benchmarks.history import write_history
from benchmarks.shifted import set_clock
from benchmarks.site import Site
from benchmarks.workload import Workload
from hitparade.core.clock import HOUR, SECOND, now

_RATIOS = {
    "hourly_speedup": ("hourly_on_1_s", "hourly_on_2_s"),
    "stream_speedup": ("events_on_2_per_s", "events_on_1_per_s"),
}


def _drain(site: Site, name: str, figures: Figures) -> tuple[float, list[float]]:
    """Drains half an hour's events into a new stream, on a copy of the prepared lake."""
    site.copy("lake", name)
    site.restore_published(name)
    set_clock(site.workload.stream_start)
    with site.streaming(name, figures) as live:
        found = live.warm_drain(site.workload.hour_events // 2)
        site.check_live(name, live)
    site.redis(name).flushdb()
    return found


def _hourly(site: Site, name: str) -> float:
    site.copy("lake", name)
    site.restore_published(name)
    site.write_hour(name)
    seconds = site.run_hourly(name, site.workload.expiry + SECOND)
    site.check_exact(name)
    site.redis(name).flushdb()
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=0.1)
    workload = Workload(parser.parse_args().scale, expiry=now() // HOUR * HOUR)
    figures = Figures("bench-scaling.json", {}, _RATIOS)
    figures.record(scale=workload.scale)
    with own_servers() as home:
        site = Site(home, workload)
        write_history(site.lake("lake"), workload, weeks=1)
        site.run_hourly("lake", workload.boundary)
        site.keep_published("lake")
        for count in (1, 2):
            with executors(home.folder, count) as settings:
                site.configure(settings, topic=f"executors-{count}")
                figures.record(**{f"hourly_on_{count}_s": _hourly(site, f"hourly-{count}")})
                figures.record(**{f"events_on_{count}_per_s": _drain(site, f"stream-{count}", figures)[0]})
        for shards in (2, 8, 32):
            site.configure(shards=shards, topic=f"shards-{shards}")
            _, seconds = _drain(site, f"shards-{shards}", figures)
            figures.record(**{f"largest_of_{shards}_share": max(seconds) / sum(seconds)})
            figures.record(**{f"all_{shards}_shards_s": sum(seconds)})
    figures.show()


if __name__ == "__main__":
    main()
