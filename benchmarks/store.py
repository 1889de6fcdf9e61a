"""Measures the hourly job and the stream with a real store's keys, and writes build/bench-store.json."""

import argparse
from typing import cast

import psutil

from benchmarks.deployed import own_servers
from benchmarks.figures import Figures, Target
from benchmarks.history import write_history, write_long_tail
from benchmarks.probes import percentile
from benchmarks.shifted import set_clock
from benchmarks.site import Site
from benchmarks.workload import Workload
from hitparade.core.clock import HOUR, SECOND, now

_LONG_TAIL = 24_000_000  # The usual workload brings the other keys.
_STEADY_S = 180


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    workload = Workload(parser.parse_args().scale, expiry=now() // HOUR * HOUR)
    targets = {
        "store_keys": Target(least=50_000_000),
        "store_hourly_s": Target(most=900),
        "store_freshness_p99_s": Target(most=5),
        "store_peak_gb": Target(most=round(psutil.virtual_memory().total / 1e9, 1)),
    }
    figures = Figures("bench-store.json", targets, {})
    with own_servers() as home:
        site = Site(home, workload)
        write_long_tail(site.lake("lake"), workload, round(_LONG_TAIL * workload.scale))
        write_history(site.lake("lake"), workload, weeks=1)
        figures.record(scale=workload.scale, store_first_batch_s=site.run_hourly("lake", workload.boundary))
        site.write_hour("lake")
        as_of = workload.expiry + SECOND
        figures.record(store_hourly_s=site.run_hourly("lake", as_of), store_keys=site.count_keys("lake"))
        figures.record(store_batch_peak_gb=site.peak_bytes / 1e9)
        set_clock(as_of)
        with site.streaming("lake", figures) as live:
            probes = live.delays(_STEADY_S)
            redis = cast(dict[str, int], site.redis("lake").info("memory"))["used_memory_peak"]
            figures.record(
                store_freshness_p50_s=percentile(probes, 50),
                store_freshness_p99_s=percentile(probes, 99),
                store_stream_peak_gb=live.peak_bytes / 1e9,
                store_redis_gb=redis / 1e9,
                # The batch runs and the stream have taken turns.
                store_peak_gb=(max(live.peak_bytes, site.peak_bytes) + redis) / 1e9,
            )
            # The live boards start from the hourly job's standings, so this checks both.
            site.check_live("lake", live)
    figures.show()


if __name__ == "__main__":
    main()
