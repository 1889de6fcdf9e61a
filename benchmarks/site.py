"""Runs the `appstore` workload's commands on several lakes, each with a Redis database of its own."""

import os
import pickle
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from redis import Redis

from benchmarks.figures import Figures
from benchmarks.history import write_traffic
from benchmarks.live import LiveStages, read_pinned
from benchmarks.load import Load
from benchmarks.peers import duckdb_peer
from benchmarks.processes import Command
from benchmarks.shifted import set_clock
from benchmarks.workload import Workload
from hitparade.config.loader import load_deployment
from hitparade.core.clock import SECOND, Instant, format_instant
from hitparade.core.home import Home
from hitparade.devstack.startup import await_servers
from hitparade.lake.reconciliations import read_reconciliations
from hitparade.lake.tables import Lake
from hitparade.serving.keys import Keys


class Site:
    def __init__(self, home: Home, workload: Workload) -> None:
        self.home = home
        self.workload = workload
        self.peak_jvm_bytes = 0
        """Of the batch runs."""
        self.peak_bytes = 0
        """Of all the processes of one batch run."""
        self._config = home.folder / "appstore.yaml"
        self._lakes: list[str] = []
        self._published = home.folder / "published.pickle"
        self.configure()
        set_clock(workload.boundary)

    def configure(
        self, spark: Mapping[str, str] | None = None, shards: int | None = None, topic: str = "events"
    ) -> None:
        self._config.write_text(self.workload.deployment_text(spark or {}, shards, topic))
        self.deployment = load_deployment(str(self._config))
        await_servers(self.home, self.deployment)

    def lake(self, name: str) -> Lake:
        return Lake(self.home.folder / name / "appstore", self.deployment)

    def redis(self, lake: str) -> Redis:
        return Redis.from_url(self._redis_url(lake), decode_responses=True, socket_timeout=None)

    def copy(self, lake: str, to: str) -> None:
        shutil.copytree(
            self.home.folder / lake,
            self.home.folder / to,
            copy_function=os.link,  # Delta never rewrites a file.
            ignore=shutil.ignore_patterns("scratch", "locks", "_last_checkpoint*", ".*.crc"),
        )

    def write_hour(self, lake: str) -> None:
        """Appends the hour's events, as a stream would have, and sets the clock to just after them."""
        workload = self.workload
        write_traffic(self.lake(lake), workload, workload.hour_events, workload.boundary, workload.expiry)
        set_clock(workload.expiry + SECOND)

    def keep_published(self, lake: str) -> None:
        with Redis.from_url(self._redis_url(lake)) as redis:
            keys = set(redis.scan_iter(count=10_000)) - {Keys(self.deployment.name).owner.encode()}
            self._published.write_bytes(pickle.dumps({key: redis.dump(key) for key in keys}))

    def restore_published(self, lake: str) -> None:
        """A job on a copy finds the last run's boards in Redis, and need not publish its snapshot again."""
        if self._published.exists():
            redis = self.redis(lake)
            for key, dumped in pickle.loads(self._published.read_bytes()).items():
                redis.restore(key, 0, dumped)

    def command(self, lake: str, *words: str) -> Command:
        environment = {
            "HITPARADE_HOME": str(self.home.folder),
            "HITPARADE_LAKE": str(self.home.folder / lake),
            "HITPARADE_REDIS_URL": self._redis_url(lake),
            "HITPARADE_KAFKA": self.home.kafka,
        }
        return Command(*words, config=self._config, environment=environment)

    def start_hourly(self, lake: str, as_of: Instant) -> Command:
        return self.command(lake, "batch", "hourly", "--as-of", format_instant(as_of))

    def run_hourly(self, lake: str, as_of: Instant) -> float:
        return self.finish_run(lake, self.start_hourly(lake, as_of))

    def finish_run(self, lake: str, command: Command) -> float:
        """Returns its seconds. A gate that blocks fails the command."""
        seconds = self.finish(command)
        if not (self.deployment.gates.rules and read_reconciliations(self.lake(lake))[-1]["gate_seconds"]):
            raise SystemExit("a batch run had no quality gates")
        return seconds

    def finish(self, command: Command) -> float:
        seconds = command.wait()
        self.peak_jvm_bytes = max(self.peak_jvm_bytes, command.peak_jvm_bytes)
        self.peak_bytes = max(self.peak_bytes, command.peak_bytes)
        return seconds

    @contextmanager
    def streaming(self, lake: str, figures: Figures) -> Iterator[LiveStages]:
        load = Load(self.home.kafka, self.deployment.kafka.topics[0])
        start = partial(self.command, lake, "stream")
        live = LiveStages(start, self.deployment, load, self.redis(lake), self.workload, figures)
        try:
            yield live
        finally:
            live.stop()

    def count_keys(self, lake: str) -> int:
        return sum(self.lake(lake).files("standings")["num_records"].to_pylist())

    def check_exact(self, lake: str) -> float:
        """Returns DuckDB's seconds for all boards."""
        boards = read_pinned(self.redis(lake), self.deployment)
        return duckdb_peer.check(self.lake(lake), boards, self._peer_boards(lake))

    def check_again(self, lake: str) -> None:
        """For a run at the mark of the last check, whose boards DuckDB has already."""
        boards = read_pinned(self.redis(lake), self.deployment)
        duckdb_peer.compare(boards, self._peer_boards(lake))

    def check_live(self, lake: str, live: LiveStages) -> None:
        """Stops the stream."""
        boards = live.hot_boards()
        live.stop()
        duckdb_peer.check(self.lake(lake), boards, self._peer_boards(lake))

    def _peer_boards(self, lake: str) -> Path:
        return self.home.folder / f"duckdb-{lake}.parquet"

    def _redis_url(self, lake: str) -> str:
        if lake not in self._lakes:
            self._lakes.append(lake)
        return f"{self.home.redis_url}/{self._lakes.index(lake)}"
