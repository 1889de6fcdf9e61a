"""Prints the figures, and writes build/bench-lookups.json."""

import argparse

from benchmarks.deployed import own_servers, report
from benchmarks.lookups import board, counters

_FILE = "bench-lookups.json"
_STAGES = ("board", "preset", "counters")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--skip", nargs="+", choices=_STAGES, default=[])
    options, figures = parser.parse_args(), dict[str, float]()
    million = round(1_000_000 * options.scale)
    with own_servers() as home:
        if "board" not in options.skip:
            figures |= board.measure(home, players=5 * million, scores=3 * million)
            report(figures, _FILE)
        if "preset" not in options.skip:
            figures |= board.measure_preset(home, players=million // 2)
            report(figures, _FILE)
        if "counters" not in options.skip:
            figures |= counters.measure(home, million, changes=4 * million, seconds=round(90 * options.scale))
            report(figures, _FILE)


if __name__ == "__main__":
    main()
