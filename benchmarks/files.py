"""Times the reading of files, which `rank`, `load` and `send` share, and writes build/bench-files.json."""

import argparse
import json
import multiprocessing
import resource
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import Figures, Target
from hitparade.config.loader import parse_deployment
from hitparade.events.files.staging import stage

_DEPLOYMENT = """
name: files
fields: {order: string, country: label, n: integer}
windows: {all: {all_time: true}}
charts: {units: {sum: n, by: [country]}}
"""
_LINES_OF_AN_ORDER = 3
_ROWS = 300_000


def _orders(rows: int) -> Iterator[dict[str, object]]:
    for number in range(rows // _LINES_OF_AN_ORDER):
        lines = [{"sku": f"sku{(number * 7 + n) % 50_000}", "n": n + 1} for n in range(_LINES_OF_AN_ORDER)]
        yield {"event_id": f"o{number}", "country": "us", "ts": 1_700_000_000 + number, "lines": lines}


def _table(rows: int, *, is_filled: bool = True) -> Iterator[str]:
    yield "event_id,order,item_id,n,country,ts\n"
    for row in range(rows):
        order, line = divmod(row, _LINES_OF_AN_ORDER)
        shared = f"us,{1_700_000_000 + order}" if is_filled or not line else ","
        yield f"e{row},o{order},sku{row * 7 % 50_000},{line + 1},{shared}\n"


def _wrapped(rows: int) -> Iterator[str]:
    yield '{"orders": ['
    yield from (("," if number else "") + json.dumps(order) for number, order in enumerate(_orders(rows)))
    yield "]}"


_EACH = "each: lines\ncolumns: {item_id: lines.sku, n: lines.n}"
_KINDS: dict[str, tuple[Callable[[int], Iterator[str]], str, str]] = {
    "csv": (_table, "", "read_csv"),
    "fill_down": (
        lambda rows: _table(rows, is_filled=False),
        "fill_down: {within: order, fields: [country, ts]}",
        "read_csv",
    ),
    "each": (lambda rows: (json.dumps(order) + "\n" for order in _orders(rows)), _EACH, "read_json"),
    "wrapped": (_wrapped, _EACH, "read_json"),
}
"""Holds each kind's lines, its settings, and DuckDB's reader."""


def _ours(path: Path, settings: str, rows: int) -> dict[str, float]:
    deployment = parse_deployment(_DEPLOYMENT + settings)
    started = time.monotonic()
    with stage([path], deployment) as staged:
        assert staged.complete_rows == rows
    return {"s": time.monotonic() - started, "mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000}


def _duckdb_s(path: Path, reader: str) -> float:
    """It only copies the file to Parquet: it fills no cell, opens no list and checks no id."""
    import duckdb

    limit = ", maximum_object_size = 1000000000" if reader == "read_json" else ""
    started = time.monotonic()
    duckdb.execute(f"COPY (FROM {reader}(?{limit})) TO '{path}.parquet'", [str(path)])
    return time.monotonic() - started


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    ratios = {
        f"{kind}_{name}_growth": (f"{kind}_10x_{unit}", f"{kind}_1x_{unit}")
        for kind in _KINDS
        for name, unit in (("time", "s"), ("memory", "mb"))
    }
    targets = {name: Target(most=12 if "time" in name else 1.2) for name in ratios}
    figures = Figures("bench-files.json", targets, ratios)
    # Each reading has a new process, so that its peak memory is its own.
    processes = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with TemporaryDirectory() as folder, processes:
        path = Path(folder, "events")
        for kind, (lines, settings, reader) in _KINDS.items():
            for size in (1, 10):
                with path.open("w") as file:
                    file.writelines(lines(size * _ROWS))
                found = processes.submit(_ours, path, settings, size * _ROWS).result()
                figures.record(**{f"{kind}_{size}x_{unit}": value for unit, value in found.items()})
            figures.record(**{f"{kind}_duckdb_s": processes.submit(_duckdb_s, path, reader).result()})
    figures.show()


if __name__ == "__main__":
    main()
