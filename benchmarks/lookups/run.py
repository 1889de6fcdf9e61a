"""Prints the figures, and writes build/bench-lookups.json."""

import argparse

from benchmarks.deployed import own_servers
from benchmarks.figures import Figures, Target
from benchmarks.lookups import board, counters

_STAGES = ("board", "preset", "counters")
_RATIOS = {
    "scores_over_zadd": ("scores_per_s", "plain_writes_per_s"),
    "hot_counter_ratio": ("hot_counter_ops_per_s", "counter_ops_per_s"),
}
_TARGETS = {
    "rank_error": Target(most=0.01),
    "rank_p99_ms": Target(most=5),
    "around_p99_ms": Target(most=5),
    "tied_around_p99_ms": Target(most=5),
    "scores_per_s": Target(least=50_000, note=", or else scores_over_zadd"),
    "scores_over_zadd": Target(least=0.65, note=", or else scores_per_s"),
    "counter_freshness_p95_s": Target(most=2),
    "counter_ops_per_s": Target(least=150_000),
    "hot_counter_ratio": Target(least=1),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--skip", nargs="+", choices=_STAGES, default=[])
    options = parser.parse_args()
    figures = Figures("bench-lookups.json", _TARGETS, _RATIOS)
    million = round(1_000_000 * options.scale)
    seconds = round(90 * options.scale)
    with own_servers() as home:
        if "board" not in options.skip:
            figures.record(**board.measure(home, players=5 * million, scores=3 * million))
        if "preset" not in options.skip:
            figures.record(**board.measure_preset(home, players=million // 2))
        if "counters" not in options.skip:
            figures.record(**counters.measure(home, million, changes=4 * million, seconds=seconds))
    figures.show()


if __name__ == "__main__":
    main()
