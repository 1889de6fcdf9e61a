"""Prints the figures beside their targets, and writes build/bench-http.json."""

import argparse
import json
import os
import resource
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import psutil
import pyarrow.parquet as pq

from benchmarks.http.subscribers import publishing, subscribed
from benchmarks.http.wrk import measure
from benchmarks.processes import Command
from hitparade.cli.runner import interrupt_on_signals
from hitparade.config.loader import CONF, load_deployment
from hitparade.core.clock import DAY, HOUR, format_instant, this_second
from hitparade.core.home import Home
from hitparade.devstack import servers
from hitparade.devstack.demo.chance import as_messages
from hitparade.devstack.demo.traffic import Traffic
from hitparade.devstack.startup import await_servers, start_servers
from hitparade.runtime.kafka import Broker
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys

_BUILD = Path("build").absolute()
_TOP_100 = "/v1/charts?chart=free&window=daily&k=100"
_BATCH = 1000
_SUBSCRIBERS = 1000
_SUBSCRIBED_BOARDS = (1, 20, 200)
_TOKEN = secrets.token_hex(16)
_TARGETS = {
    "read_per_s": "5,000 or more",
    "read_p99_ms": "20 or less",
    "ingest_p99_ms": "10 or less",
    "ingest_events_per_s": "20,000 or more",
    "refusal_s": "5 or less",
}
_open = build_opener(ProxyHandler({})).open


class Benchmark:
    def __init__(self, folder: Path, seconds: int) -> None:
        self.home = Home(folder)
        self._seconds = seconds
        self._config = folder / "appstore.yaml"
        self._environment = {"HITPARADE_HOME": str(folder), "HITPARADE_WRITE_TOKEN": _TOKEN}
        self._deployment = load_deployment("appstore")
        self._now = this_second()
        self._traffic = Traffic(1, 50_000, 5)
        self.figures: dict[str, float] = {}

    def prepare(self) -> None:
        """Two snapshots, so that entries have movement."""
        start_servers(self.home)
        await_servers(self.home, self._deployment)
        self._configure("kafka-python")
        pq.write_table(
            self._traffic.between(self._now - DAY, self._now), day := self.home.folder / "day.parquet"
        )
        runs = [
            ("batch", "hourly", "--as-of", format_instant(each)) for each in (self._now - HOUR, self._now)
        ]
        for words in [("load", str(day)), *runs]:
            Command(*words, config=self._config, environment=self._environment).wait()

    def reads(self) -> None:
        with connect(self.home.redis_url) as redis:
            keys = Keys(self._deployment.name)
            boards = [keys.parse_board(key) for key in sorted(redis.sscan_iter(keys.index))]
        everywhere = [
            f"/v1/charts?{urlencode({'chart': chart, 'window': window, 'country': a, 'category': b})}"
            for chart, (a, b) in dict.fromkeys((chart, tuple(values)) for chart, _, values in boards)
            for window in ("daily", "weekly", "all")
        ]
        with self._serving() as (url, process):
            body = _open(url + _TOP_100).read()
            assert len(json.loads(body)["top"]) == 100
            self._note_reads("read", url, [_TOP_100])
            self._note_reads("spread_read", url, everywhere)
            self.figures |= {"spread_boards": len(everywhere), "worker_mb": process.memory_info().rss / 1e6}
        (file := self.home.folder / "body.json").write_bytes(body)
        with self._running("benchmarks.http.bare", str(file)) as (url, _):
            self._note_reads("bare", url, ["/"])

    def reads_beside_subscribers(self) -> None:
        """The boards are published in the runs without subscribers too, so that only those differ."""
        keys = Keys(self._deployment.name)
        with connect(self.home.redis_url) as redis:
            sizes = {key: redis.hstrlen(key, "top") for key in redis.sscan_iter(keys.index)}
        largest = sorted(
            sizes, key=lambda key: (key != keys.board("free", "daily", ["all"] * 2), -sizes[key])
        )
        for count in _SUBSCRIBED_BOARDS:
            paths = [
                "/v1/charts/updates?k=50&"
                + urlencode({"chart": chart, "window": window, "country": a, "category": b})
                for chart, window, (a, b) in map(keys.parse_board, largest[:count])
            ]
            with self._serving() as (url, _), publishing(self.home.redis_url, keys, largest[:count]) as ticks:
                self._note_reads(f"alone_{count}", url, [_TOP_100])
                with subscribed(url, list(islice(cycle(paths), _SUBSCRIBERS))) as boards:
                    before = ticks.count
                    self._note_reads(f"beside_{count}", url, [_TOP_100])
                    due = (ticks.count - before + 1) * _SUBSCRIBERS
                    self.figures[f"beside_{count}_delivered"] = boards.count / due

    def ingest(self, producer: str, prefix: str) -> None:
        self._configure(producer)
        events = [
            text.decode() for _, text in as_messages(self._traffic.between(self._now - HOUR, self._now))
        ]
        batches = [",".join(events[n : n + _BATCH]) for n in range(0, len(events) - _BATCH, _BATCH)]
        before = self._messages()
        with self._serving() as (url, _):
            single = measure(url, [f"/v1/events {event}" for event in events], 4, self._seconds, _TOKEN)
            many = measure(
                url, [f"/v1/events:batch [{batch}]" for batch in batches], 4, self._seconds, _TOKEN
            )
            if self._messages() - before < single.requests + many.requests * _BATCH:
                raise SystemExit("Kafka has fewer events than were acknowledged")
            self.figures |= {
                f"{prefix}ingest_per_s": single.per_second,
                f"{prefix}ingest_p99_ms": single.p99_ms,
                f"{prefix}ingest_events_per_s": many.per_second * _BATCH,
                f"{prefix}refusal_s": self._refusal_seconds(url, events[0]),
            }

    def _refusal_seconds(self, url: str, event: str) -> float:
        """A frozen broker is the slow case: its connections stay open."""
        kafka = servers.find_process(self.home, "kafka")
        assert kafka
        kafka.suspend()
        started = time.monotonic()
        try:
            _open(Request(f"{url}/v1/events", event.encode(), {"Authorization": f"Bearer {_TOKEN}"}))
            raise SystemExit("An event was acknowledged while Kafka was frozen")
        except HTTPError as refusal:
            if refusal.code != 503:
                raise
            return time.monotonic() - started
        finally:
            kafka.resume()

    def _note_reads(self, name: str, url: str, requests: list[str]) -> None:
        outcome = measure(url, requests, 32, self._seconds)
        self.figures |= {f"{name}_per_s": outcome.per_second, f"{name}_p99_ms": outcome.p99_ms}

    def _messages(self) -> int:
        return sum(
            p.end_offset for p in Broker(self.home.kafka, self._deployment.kafka).existing_partitions()
        )

    def _configure(self, producer: str) -> None:
        self._config.write_text((CONF / "appstore.yaml").read_text() + f"service: {{producer: {producer}}}\n")

    @contextmanager
    def _serving(self) -> Iterator[tuple[str, psutil.Process]]:
        with self._running("hitparade", "serve", "--port", "0", "-c", str(self._config)) as (url, process):
            _open(f"{url}/healthz").close()
            yield url, process

    @contextmanager
    def _running(self, *words: str) -> Iterator[tuple[str, psutil.Process]]:
        command = [sys.executable, "-m", *words]
        variables = os.environ | self._environment
        with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                yield process.stdout.readline().strip().rstrip("/"), psutil.Process(process.pid)
            finally:
                process.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="of each measurement")
    options = parser.parse_args()
    if not shutil.which("wrk"):
        parser.error("it needs wrk, as from `apt install wrk`")
    for name in [name for name in os.environ if name.startswith("HITPARADE_") and name != "HITPARADE_CACHE"]:
        del os.environ[name]  # generated events must not reach a user's own servers
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(4 * _SUBSCRIBERS, most_files), most_files))
    interrupt_on_signals()
    _BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=_BUILD) as folder:
        benchmark = Benchmark(Path(folder), options.seconds)
        try:
            benchmark.prepare()
            benchmark.reads()
            benchmark.reads_beside_subscribers()
            benchmark.ingest("kafka-python", "")
            benchmark.ingest("confluent", "confluent_")
        finally:
            Command.stop_all()
            for server in servers.SERVERS:
                servers.stop(benchmark.home, server)
    figures = {name: round(value, 2) for name, value in benchmark.figures.items()}
    (_BUILD / "bench-http.json").write_text(json.dumps(figures, indent=2) + "\n")
    for name, value in figures.items():
        print(f"{name:<32}{value:>12,.2f}  {_TARGETS.get(name, '')}")


if __name__ == "__main__":
    main()
