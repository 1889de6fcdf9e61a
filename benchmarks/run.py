"""Runs the stages in order, prints the figures beside their targets, and writes build/bench.json."""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import cast

import pyarrow.compute as pc
from redis import Redis

from benchmarks import duckdb_peer
from benchmarks.history import append_all, write_history
from benchmarks.live import LiveStages
from benchmarks.load import Load
from benchmarks.processes import Command
from benchmarks.workload import Workload, as_json
from hitparade.clock import Instant, format_instant, this_second
from hitparade.config.loader import load_deployment
from hitparade.home import Home
from hitparade.jobs.local_stack import await_servers, start_servers
from hitparade.jobs.runner import interrupt_on_signals
from hitparade.lake.reconciliations import read_reconciliations
from hitparade.lake.runs import read_runs
from hitparade.lake.tables import Lake
from hitparade.stack import servers
from hitparade.stack.programs import java_home

STAGES = ("steady", "drains", "hour", "beside", "hourly", "history", "flink", "nightly")

_BUILD = Path("build").absolute()
_TARGETS = {
    "live_events_per_s": "50,000 or more",
    "longest_tick_s": "30 or less",
    "flink_events_per_s": "ours is 1.5 times it or more",
    "freshness_p99_s": "60 or less",
    "tick_growth": "1.5 or less",
    "hourly_s": "900, and 6 times DuckDB, or less",
    "gate_share": "0.25 or less",
    "freshness_in_batch_p99_s": "120 or less",
    "cold_freshness_s": "60 or less",
    "cold_age_s": "300 or less, as spare time allows",
    "history_growth": "1.5 or less",
    "viral_ratio": "0.9 or more",
    "jvm_peak_gb": "10 or less",
    "redis_gb": "2 or less",
}


class Benchmark:
    def __init__(self, folder: Path, workload: Workload) -> None:
        self.home, self._workload, self._config = Home(folder), workload, folder / "appstore.yaml"
        self._config.write_text(workload.deployment_text())
        self._deployment = load_deployment(str(self._config))
        self._seam = this_second() - workload.hour
        self.figures: dict[str, float] = {"scale": workload.scale}

    def run_stage(self, name: str, stage: Callable[[], None]) -> None:
        """Shows the figures so far: the run is long, and a later stage may fail."""
        started = time.monotonic()
        stage()
        print(f"{name} took {time.monotonic() - started:.0f} s: {self.rounded_figures()}", file=sys.stderr)

    def rounded_figures(self) -> dict[str, float]:
        figures = self.figures | {"jvm_peak_gb": Command.peak_jvm_bytes / 1e9}
        return {name: round(value, 2) for name, value in figures.items()}

    def prepare(self) -> None:
        start_servers(self.home)
        write_history(self._lake("lake"), self._workload, self._seam, weeks=1)
        await_servers(self.home, self._deployment)
        self.figures["first_batch_s"] = self._hourly("lake", 0, self._seam).wait()

    def live(self, chosen: list[str]) -> None:
        redis, stream = self._redis(0), self._command("lake", 0, "stream")
        try:
            load = Load(self.home.kafka, redis, self._workload)
            stages = LiveStages(stream, load, redis, self._workload, self.figures)
            for name, stage in {
                "steady": stages.steady,
                "drains": lambda: stages.drains(self._seam),
                "hour": stages.an_hour_in,
            }.items():
                if name in chosen:
                    self.run_stage(name, stage)
            # The hourly job is timed alone later, on the lake as it is now. Delta never rewrites a file.
            self._hour_ended = this_second()
            shutil.copytree(
                str(self.home.lake),
                self.home.folder / "alone",
                copy_function=os.link,
                ignore=shutil.ignore_patterns("scratch", "locks", "_last_checkpoint*", ".*.crc"),
            )
            if "beside" in chosen:
                self.run_stage("beside", lambda: stages.beside(self._hourly("lake", 0, self._hour_ended)))
            stages.wait_for_tick()  # so that all hot boards are of one version
        finally:
            stream.stop()
        self._check("lake", 0)
        self.figures["redis_gb"] = cast(dict[str, int], redis.info("memory"))["used_memory_peak"] / 1e9
        redis.flushall()

    def hourly(self) -> None:
        lake = self._lake("alone")
        stored = lake.size("snapshots")
        self.figures["hourly_s"] = self._hourly("alone", 1, self._hour_ended).wait()
        gates = read_reconciliations(lake)[-1]["gate_seconds"]
        self.figures |= {"gates_s": gates, "gate_share": gates / (self.figures["hourly_s"] - gates)}
        self.figures["duckdb_s"] = self._check("alone", 1)
        self.figures["boards"] = self._redis(1).scard("appstore:boards")
        self.figures["keys"] = sum(lake.open("standings").get_add_actions().column("num_records").to_pylist())
        self.figures["snapshot_mb"] = (lake.size("snapshots") - stored) / 1e6
        self._redis(1).flushdb()

    def nightly(self) -> None:
        """A first one, which recounts every day."""
        for half in ("audit", "upkeep"):
            words = ("batch", "nightly", "--at-last-run", "--only", half)
            self.figures[f"{half}_s"] = self._command("alone", 1, *words).wait()
        if cause := read_reconciliations(self._lake("alone"))[-1]["drift_cause"]:
            raise SystemExit(f"the audit found drift: {cause}")

    def history(self) -> None:
        usual, longer = self._lake("alone"), self._lake("longer")
        write_history(longer, self._workload, self._seam, weeks=10)
        self._hourly("longer", 2, self._seam).wait()
        is_new = pc.field("log_position") > read_runs(usual)[0].mark.position
        files = usual.open("events").to_pyarrow_dataset().get_fragments(is_new)
        tables = (file.to_table(filter=is_new) for file in files)
        append_all(longer, filter(len, tables))
        self.figures["history_growth"] = (
            self._hourly("longer", 2, self._hour_ended).wait() / self.figures["hourly_s"]
        )

    def flink(self, python: str) -> None:
        counts, folders = [], [self.home.folder / name for name in ("few", "many")]
        for folder, count in zip(
            folders, (1000, max(self._workload.hour_events // 8, 1_000_000)), strict=True
        ):
            folder.mkdir()
            counts.append(0)
            for number, events in enumerate(self._workload.chunks(count, self._seam, this_second())):
                lines = as_json(events).to_pylist()
                for half in (0, 1):  # a file is read by one task
                    (folder / f"{number}-{half}.json").write_text("\n".join(lines[half::2]) + "\n")
                counts[-1] += len(lines)
        environment = os.environ | {"JAVA_HOME": str(java_home()), "JVM_ARGS": "-Xmx10g"}
        command = [python, *map(str, [Path(__file__).with_name("flink_peer.py"), *folders])]
        output = subprocess.run(
            command, env=environment, stdout=subprocess.PIPE, text=True, check=True
        ).stdout
        self.figures["flink_events_per_s"] = (counts[1] - counts[0]) / float(output.split()[-1])

    def _check(self, lake: str, database: int) -> float:
        places, output = self._deployment.stream.pinned, self.home.folder / "duckdb.parquet"
        return duckdb_peer.check(self._lake(lake), self._redis(database), places, output)

    def _lake(self, name: str) -> Lake:
        return Lake(self.home.folder / name / "appstore", self._deployment)

    def _redis(self, database: int) -> Redis:
        return Redis.from_url(f"{self.home.redis_url}/{database}", decode_responses=True)

    def _hourly(self, lake: str, database: int, as_of: Instant) -> Command:
        return self._command(lake, database, "batch", "hourly", "--as-of", format_instant(as_of))

    def _command(self, lake: str, database: int, *words: str) -> Command:
        environment = {
            "HITPARADE_HOME": str(self.home.folder),
            "HITPARADE_LAKE": str(self.home.folder / lake),
            "HITPARADE_REDIS_URL": f"{self.home.redis_url}/{database}",
            "HITPARADE_KAFKA": self.home.kafka,
        }
        return Command(*words, config=self._config, environment=environment)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--flink-python", required=True)
    parser.add_argument("--skip", nargs="+", choices=STAGES, default=[], help="to tune one part")
    options = parser.parse_args()
    chosen = [stage for stage in STAGES if stage not in options.skip]
    for stage, needed in {"hour": "steady", "history": "hourly", "nightly": "hourly"}.items():
        if stage in chosen and needed not in chosen:
            parser.error(f"{stage} builds on {needed}: skip both or neither")
    interrupt_on_signals()
    _BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=_BUILD) as folder:
        benchmark = Benchmark(Path(folder), Workload(options.scale))
        try:
            benchmark.run_stage("prepare", benchmark.prepare)
            benchmark.live(chosen)
            flink = partial(benchmark.flink, options.flink_python)
            rest: dict[str, Callable[[], None]] = {
                "hourly": benchmark.hourly,
                "flink": flink,
                "history": benchmark.history,
                "nightly": benchmark.nightly,
            }
            for name, run in rest.items():
                if name in chosen:
                    benchmark.run_stage(name, run)
        finally:
            Command.stop_all()
            for server in servers.SERVERS:
                servers.stop(benchmark.home, server)
    figures = benchmark.rounded_figures()
    (_BUILD / "bench.json").write_text(json.dumps(figures, indent=2) + "\n")
    for name, value in figures.items():
        print(f"{name:<26}{value:>14,.2f}  {_TARGETS.get(name, '')}")


if __name__ == "__main__":
    main()
