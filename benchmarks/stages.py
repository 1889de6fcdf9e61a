"""The stages of `make bench`, each on what the earlier ones have left."""

import os
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import cast

import pyarrow.compute as pc
from redis import Redis

from benchmarks import ageing
from benchmarks.figures import Figures
from benchmarks.history import append_all, write_history, write_traffic
from benchmarks.live import LiveStages, read_pinned
from benchmarks.load import Load
from benchmarks.peers import duckdb_peer, from_files
from benchmarks.processes import Command
from benchmarks.shifted import set_clock, use_real_clock
from benchmarks.workload import Workload
from hitparade.config.loader import load_deployment
from hitparade.core.clock import MINUTE, SECOND, Instant, format_instant, this_second
from hitparade.core.home import Home
from hitparade.devstack.startup import await_servers
from hitparade.lake.head import last_position
from hitparade.lake.reconciliations import read_reconciliations
from hitparade.lake.runs import next_run_number, read_runs
from hitparade.lake.tables import Lake
from hitparade.serving.keys import Keys

_DATABASES = {"lake": 0, "alone": 1, "longer": 2}
_QUIET_EVENTS = 10_000


class Stages:
    def __init__(self, home: Home, workload: Workload, figures: Figures) -> None:
        self._home = home
        self._workload = workload
        self._figures = figures
        self._config = home.folder / "appstore.yaml"
        self._config.write_text(workload.deployment_text())
        self._deployment = load_deployment(str(self._config))
        self._history_position = 0
        self._hour_ended: Instant | None = None
        self._published = home.folder / "published.pickle"
        await_servers(home, self._deployment)
        set_clock(workload.boundary)

    def prepare(self) -> None:
        write_history(self._lake("lake"), self._workload, weeks=1)
        self._figures.record(first_batch_s=self._run_hourly("lake", self._workload.boundary))
        self._history_position = read_runs(self._lake("lake"))[0].mark.position
        with Redis.from_url(self._redis_url("lake")) as redis:
            keys = set(redis.scan_iter(count=10_000)) - {Keys(self._deployment.name).owner.encode()}
            self._published.write_bytes(pickle.dumps({key: redis.dump(key) for key in keys}))

    @contextmanager
    def streaming(self) -> Iterator[LiveStages]:
        redis = self._redis("lake")
        load = Load(self._home.kafka, self._deployment.kafka.topics[0])
        set_clock(self._workload.stream_start)
        start = partial(self._command, "lake", "stream")
        live = LiveStages(start, self._deployment, load, redis, self._workload, self._figures)
        try:
            yield live
        finally:
            live.stop()
            self._figures.record(stream_peak_gb=live.peak_bytes / 1e9)
        memory = cast(dict[str, int], redis.info("memory"))
        self._figures.record(redis_gb=memory["used_memory_peak"] / 1e9)
        redis.flushall()

    def beside(self, live: LiveStages) -> None:
        as_of = self._end_hour()
        run = next_run_number(self._lake("lake"))
        live.beside(batch := self._hourly("lake", as_of), run)
        self._finish_hourly("lake", batch)

    def check(self, live: LiveStages) -> None:
        boards = live.hot_boards()
        live.stop()
        duckdb_peer.check(self._lake("lake"), boards, self._home.folder / "duckdb.parquet")

    def hourly(self) -> None:
        as_of = self._end_hour()
        lake = self._lake("alone")
        redis = self._redis("alone")
        self._restore_published(redis)
        stored = lake.size("snapshots")
        seconds = self._run_hourly("alone", as_of)
        gates = read_reconciliations(lake)[-1]["gate_seconds"]
        self._figures.record(
            hourly_s=seconds,
            gates_s=gates,
            gate_share=gates / (seconds - gates),
            boards=redis.scard("appstore:boards"),
            keys=sum(lake.open("standings").get_add_actions().column("num_records").to_pylist()),
            snapshot_mb=(lake.size("snapshots") - stored) / 1e6,
        )
        self._figures.record(duckdb_s=self._check_exact("alone"))

    def quiet(self) -> None:
        """No event leaves a window in it."""
        start = self._end_hour()
        write_traffic(self._lake("alone"), self._workload, _QUIET_EVENTS, start, start + MINUTE)
        set_clock(start + MINUTE)
        self._figures.record(quiet_hourly_s=self._run_hourly("alone", start + MINUTE))
        self._check_exact("alone")

    def flink(self, python: str) -> None:
        self._figures.record(flink_events_per_s=from_files.flink(python, self._home.folder, self._workload))

    def clickhouse(self, python: str) -> None:
        measure = partial(from_files.clickhouse, python, self._home.folder, self._workload)
        lake = self._lake("lake")
        is_old = pc.field("log_position") <= self._history_position
        files = lake.open("events").to_pyarrow_dataset().get_fragments(is_old)
        history = [f"{lake.path('events')}/{file.path}" for file in files]
        self._figures.record(clickhouse_events_per_s=measure(history, self._history_position))
        self._figures.record(clickhouse_from_empty_per_s=measure([], 0))

    def history(self) -> None:
        usual = self._lake("alone")
        longer = self._lake("longer")
        write_history(longer, self._workload, weeks=10)
        self._run_hourly("longer", self._workload.boundary)
        is_new = pc.field("log_position") > self._history_position
        files = usual.open("events").to_pyarrow_dataset().get_fragments(is_new)
        tables = (file.to_table(filter=is_new) for file in files)
        append_all(longer, filter(len, tables))
        self._figures.record(ten_weeks_hourly_s=self._run_hourly("longer", self._end_hour()))
        self._check_exact("longer")

    def nightly(self) -> None:
        """A first one, which recounts every day, and then a usual one."""
        self._figures.record(audit_s=self._audit("alone", "--at-last-run"))
        upkeep = self._command("alone", "batch", "nightly", "--at-last-run", "--only", "upkeep")
        self._figures.record(upkeep_s=upkeep.wait())
        self._note_memory(upkeep)
        self._figures.record(usual_audit_s=self._usual_audit("alone"))

    def longer_nightly(self) -> None:
        self._audit("longer", "--at-last-run")
        self._figures.record(ten_weeks_audit_s=self._usual_audit("longer"))

    def _usual_audit(self, lake: str) -> float:
        """Another hour of events has arrived since the last."""
        start = self._end_hour() + MINUTE
        end = (start + self._workload.hour) // SECOND * SECOND
        write_traffic(self._lake(lake), self._workload, self._workload.hour_events, start, end)
        set_clock(end)
        seconds = self._audit(lake, "--as-of", format_instant(end))
        self._check_exact(lake)
        return seconds

    def _audit(self, lake: str, *when: str) -> float:
        command = self._command(lake, "batch", "nightly", *when, "--only", "audit")
        seconds = self._finish_hourly(lake, command)
        if cause := read_reconciliations(self._lake(lake))[-1]["drift_cause"]:
            raise SystemExit(f"the audit found drift: {cause}")
        return seconds

    def _restore_published(self, redis: Redis) -> None:
        """An hourly job finds the last run's boards in Redis, and need not publish its snapshot again."""
        if self._published.exists():
            for key, dumped in pickle.loads(self._published.read_bytes()).items():
                redis.restore(key, 0, dumped)

    def _check_exact(self, lake: str) -> float:
        """Returns DuckDB's seconds for all boards."""
        boards = read_pinned(self._redis(lake), self._deployment)
        return duckdb_peer.check(self._lake(lake), boards, self._home.folder / "duckdb.parquet")

    def aged(self) -> None:
        use_real_clock()
        self._figures.record(new_tick_s=ageing.tick_seconds(self._home, self._workload, is_aged=False))
        self._figures.record(aged_tick_s=ageing.tick_seconds(self._home, self._workload, is_aged=True))

    def _end_hour(self) -> Instant:
        """The first call copies the lake, for the hourly job to be timed alone on it later."""
        if self._hour_ended is None:
            if last_position(lake := self._lake("lake")) == self._history_position:  # No stream has run.
                workload = self._workload
                write_traffic(lake, workload, workload.hour_events, workload.boundary, workload.expiry)
                set_clock(workload.expiry + SECOND)
            self._hour_ended = this_second()
            shutil.copytree(
                self._home.folder / "lake",
                self._home.folder / "alone",
                copy_function=os.link,  # Delta never rewrites a file.
                ignore=shutil.ignore_patterns("scratch", "locks", "_last_checkpoint*", ".*.crc"),
            )
        return self._hour_ended

    def _run_hourly(self, lake: str, as_of: Instant) -> float:
        return self._finish_hourly(lake, self._hourly(lake, as_of))

    def _finish_hourly(self, lake: str, command: Command) -> float:
        """A gate that blocks fails the command."""
        seconds = command.wait()
        self._note_memory(command)
        if not (self._deployment.gates.rules and read_reconciliations(self._lake(lake))[-1]["gate_seconds"]):
            raise SystemExit("a batch run had no quality gates")
        return seconds

    def _note_memory(self, batch: Command) -> None:
        self._figures.record(jvm_peak_gb=max(self._figures.get("jvm_peak_gb", 0), batch.peak_jvm_bytes / 1e9))

    def _lake(self, name: str) -> Lake:
        return Lake(self._home.folder / name / "appstore", self._deployment)

    def _redis(self, lake: str) -> Redis:
        return Redis.from_url(self._redis_url(lake), decode_responses=True, socket_timeout=None)

    def _redis_url(self, lake: str) -> str:
        return f"{self._home.redis_url}/{_DATABASES[lake]}"

    def _hourly(self, lake: str, as_of: Instant) -> Command:
        return self._command(lake, "batch", "hourly", "--as-of", format_instant(as_of))

    def _command(self, lake: str, *words: str) -> Command:
        environment = {
            "HITPARADE_HOME": str(self._home.folder),
            "HITPARADE_LAKE": str(self._home.folder / lake),
            "HITPARADE_REDIS_URL": self._redis_url(lake),
            "HITPARADE_KAFKA": self._home.kafka,
        }
        return Command(*words, config=self._config, environment=environment)
