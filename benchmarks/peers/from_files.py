"""Times the peers that read JSON files. Each runs in an environment of its own."""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from benchmarks.peers.duckdb_peer import window_starts
from benchmarks.workload import Workload, as_json
from hitparade.runtime.downloads.programs import java_home


def flink(python: str, folder: Path, workload: Workload) -> float:
    """Events a second."""
    few = _write(folder / "few", workload, 1000)
    many = _write_many(folder / "many", workload)
    environment = {"JAVA_HOME": str(java_home()), "JVM_ARGS": "-Xmx10g"}
    return (many - few) / _seconds(python, "flink_peer.py", [folder / "few", folder / "many"], environment)


def clickhouse(python: str, folder: Path, workload: Workload, history: Sequence[str], position: int) -> float:
    """Events a second. Before the timing it takes the log's `history` files, up to that `position`."""
    count = _write_many(folder / "many", workload)
    files = sorted(map(str, (folder / "many").iterdir()))
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        plan = {
            "database": f"{scratch}/database",
            "places": [" ".join([chart, *values]) for chart, values in workload.hot_segments()],
            "times": {"as_of": workload.stream_start, **window_starts(workload.stream_start)},
            "history": history,
            "position": position,
            "millions": [files[first : first + 4] for first in range(0, len(files), 4)],
        }
        (file := Path(scratch, "plan.json")).write_text(json.dumps(plan))
        return count / _seconds(python, "clickhouse_peer.py", [file], {})


@cache
def _write_many(folder: Path, workload: Workload) -> int:
    """Whole millions, near an eighth of the hour's events."""
    return _write(folder, workload, max(round(workload.hour_events / 8e6), 1) * 1_000_000)


def _write(folder: Path, workload: Workload, count: int) -> int:
    """Four files hold a million events. Returns the number of events, with the duplicates."""
    folder.mkdir()
    written = 0
    for number, events in enumerate(workload.chunks(count, workload.boundary, workload.stream_start)):
        lines = as_json(events).to_pylist()
        for half in (0, 1):  # A file is read by one task.
            (folder / f"{number:04}-{half}.json").write_text("\n".join(lines[half::2]) + "\n")
        written += len(lines)
    return written


def _seconds(python: str, script: str, arguments: Sequence[Path], environment: dict[str, str]) -> float:
    command: list[str | Path] = [python, Path(__file__).with_name(script), *arguments]
    done = subprocess.run(
        command, env=os.environ | environment, stdout=subprocess.PIPE, text=True, check=True
    )
    return float(done.stdout.split()[-1])
