"""Times `hitparade rank` on a tiny file and on a large one, and writes build/bench-rank.json."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import duckdb
from pyarrow import csv

from benchmarks.figures import BUILD, Figures, Target
from benchmarks.peers.duckdb_peer import compute_from_csv
from benchmarks.workload import HISTORY, Workload
from hitparade.core.clock import HOUR, format_instant, now
from hitparade.core.home import cache_folder

_ROWS = 10_000_000
_DEPTH = 100
_PAUSE_S = 30  # A user reads the first result, while the JVM saves its classes.
_RATIOS = {
    "rank_first_over_small": ("rank_first_s", "rank_small_s"),
    "rank_over_duckdb": ("rank_events_per_s", "duckdb_events_per_s"),
}
_TARGETS = {
    "rank_small_s": Target(most=6),
    "rank_first_over_small": Target(most=2),
    "rank_over_duckdb": Target(least=0.5),
}


def _rank(folder: Path, *words: str) -> float:
    started = time.monotonic()
    with (folder / "ours.csv").open("w") as output:
        environment = os.environ | {"HITPARADE_CACHE": str(folder / "cache")}
        command = [sys.executable, "-m", "hitparade", "rank", *words]
        subprocess.run(command, env=environment, stdout=output, check=True)
    return time.monotonic() - started


def _small(folder: Path, figures: Figures) -> None:
    """The cache has all downloads, and no saved classes."""
    (folder / "cache").mkdir()
    for entry in cache_folder().iterdir():
        if entry.name != "archives":
            (folder / "cache" / entry.name).symlink_to(entry)
    words = "examples/shop.csv", "-c", "examples/shop.yaml"
    figures.record(rank_first_s=_rank(folder, *words))
    time.sleep(_PAUSE_S)
    figures.record(rank_small_s=median(_rank(folder, *words) for _ in range(3)))


def _large(folder: Path, figures: Figures) -> None:
    workload = Workload(1, expiry=now() // HOUR * HOUR)
    as_of = workload.expiry
    rows = 0
    with (file := folder / "events.csv").open("wb") as output:
        for events in workload.chunks(_ROWS, as_of - HISTORY, as_of):
            csv.write_csv(events, output, csv.WriteOptions(include_header=not rows, quoting_style="none"))
            rows += len(events)
    options = "-c", "appstore", "--as-of", format_instant(as_of), "--format", "csv", "-k", str(_DEPTH)
    figures.record(rank_events_per_s=rows / _rank(folder, str(file), *options))
    figures.record(duckdb_events_per_s=rows / compute_from_csv(file, as_of, _DEPTH, folder / "duckdb.csv"))
    _require_same(folder / "ours.csv", folder / "duckdb.csv")


def _require_same(ours: Path, theirs: Path) -> None:
    """Leaves out the trending boards, whose near ties may fall either way."""
    entries = "SELECT chart, {0}, country, category, rank, item_id, score::DECIMAL(38, 6) FROM read_csv({1})"
    entries += " WHERE {0} <> 'trending'"
    one, other = entries.format('"window"', "$1"), entries.format("name", "$2")
    differing = f"FROM (({one}) EXCEPT ({other})) UNION ALL (({other}) EXCEPT ({one})) LIMIT 3"
    if found := duckdb.execute(differing, [str(ours), str(theirs)]).fetchall():
        raise SystemExit(f"These entries differ from DuckDB's: {found}")


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    figures = Figures("bench-rank.json", _TARGETS, _RATIOS)
    with TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
        _small(Path(folder), figures)
        _large(Path(folder), figures)
    figures.show()


if __name__ == "__main__":
    main()
