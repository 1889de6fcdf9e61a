"""Runs the stages in order, prints the figures beside their targets, and writes build/bench.json."""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial

from benchmarks.deployed import own_servers
from benchmarks.figures import Figures
from benchmarks.stages import Stages
from benchmarks.targets import RATIOS, TARGETS
from benchmarks.workload import Workload
from hitparade.core.clock import HOUR, now

_LIVE = ("steady", "drains", "restart", "hour", "idle", "beside", "check")
_BATCH = ("hourly", "history", "quiet", "audit", "nightly", "longer_nightly")
_STAGES = ("prepare", *_LIVE, *_BATCH, "flink", "clickhouse", "aged")
_BUILDS_ON = {
    "history": {"prepare", "hourly"},
    "quiet": {"hourly"},
    "audit": {"hourly"},
    "nightly": {"hourly", "audit"},
    "longer_nightly": {"prepare", "hourly", "history"},
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--flink-python", default="build/flink/bin/python")
    parser.add_argument("--clickhouse-python", default="build/clickhouse/bin/python")
    parser.add_argument("--only", nargs="+", choices=_STAGES, default=_STAGES)
    parser.add_argument(
        "--skip", nargs="+", choices=_STAGES, default=[], help="with `prepare`, the lake has no history"
    )
    options = parser.parse_args()
    chosen = set(options.only) - set(options.skip)
    chosen -= {stage for stage, needed in _BUILDS_ON.items() if not needed <= chosen}
    print(f"Stages: {', '.join(stage for stage in _STAGES if stage in chosen)}", file=sys.stderr)

    def run(name: str, stage: Callable[[], None]) -> None:
        if name in chosen:
            started = time.monotonic()
            stage()
            print(f"{name} took {time.monotonic() - started:.0f} s", file=sys.stderr)

    figures = Figures("bench.json", TARGETS, RATIOS)
    with own_servers() as home:
        figures.record(scale=options.scale)
        stages = Stages(home, Workload(options.scale, expiry=now() // HOUR * HOUR), figures)
        run("prepare", stages.prepare)
        if chosen.intersection(_LIVE):
            with stages.streaming() as live:
                run("steady", live.steady)
                run("drains", live.drains)
                run("restart", live.restart)
                run("hour", live.an_hour_in)
                run("idle", live.idle)
                run("beside", partial(stages.beside, live))
                run("check", partial(stages.check, live))
        for name in _BATCH:
            run(name, getattr(stages, name))
        run("flink", partial(stages.flink, options.flink_python))
        run("clickhouse", partial(stages.clickhouse, options.clickhouse_python))
        run("aged", stages.aged)
    figures.show()


if __name__ == "__main__":
    main()
