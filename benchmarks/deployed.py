"""One deployment through the real commands: a history, a batch run, and a filled topic for the stream."""

import json
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from confluent_kafka import Producer
from redis import Redis

from benchmarks.processes import Command
from hitparade.clock import Instant, format_instant
from hitparade.config.loader import CONF, load_deployment
from hitparade.home import Home
from hitparade.jobs.local_stack import await_servers, start_servers
from hitparade.jobs.runner import interrupt_on_signals
from hitparade.stack import servers

_BUILD = Path("build").absolute()
_PARTS = 10


@contextmanager
def own_servers() -> Iterator[Home]:
    for name in [name for name in os.environ if name.startswith("HITPARADE_") and name != "HITPARADE_CACHE"]:
        del os.environ[name]  # generated events must not reach a user's own servers
    interrupt_on_signals()
    _BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=_BUILD) as folder:
        home = Home(Path(folder))
        try:
            start_servers(home)
            yield home
        finally:
            Command.stop_all()
            for server in servers.SERVERS:
                servers.stop(home, server)


def report(figures: Mapping[str, float], file: str) -> None:
    rounded = {name: round(float(value), 2) for name, value in figures.items()}
    (_BUILD / file).write_text(json.dumps(rounded, indent=2) + "\n")
    for name, value in rounded.items():
        print(f"{name:<32}{value:>16,.2f}")


def preset(name: str, called: str) -> dict[str, Any]:
    return dict(yaml.safe_load((CONF / f"{name}.yaml").read_text()), name=called)


class Deployed:
    def __init__(self, home: Home, definition: dict[str, Any]) -> None:
        self.home, self._config = home, home.folder / f"{definition['name']}.yaml"
        spark = {"spark.network.timeout": "3600s"}  # the stream gets suspended
        self._config.write_text(yaml.safe_dump(definition | {"spark": spark}))
        self.deployment = load_deployment(str(self._config))
        await_servers(home, self.deployment)
        settings = {"linger.ms": 50, "compression.type": "lz4", "queue.buffering.max.messages": 0}
        self._producer = Producer({"bootstrap.servers": home.kafka, **settings})
        self._stream: Command

    def start_from(self, history: pa.Table, as_of: Instant) -> float:
        """Returns the seconds of the hourly job."""
        pq.write_table(history, file := self._config.with_suffix(".parquet"))
        self._run("load", str(file)).wait()
        return self._run("batch", "hourly", "--as-of", format_instant(as_of)).wait()

    @contextmanager
    def streaming(self) -> Iterator[None]:
        """From its first tick. Redis is emptied afterwards."""
        self._stream = self._run("stream")
        try:
            self._wait(lambda: bool(self._stream.ticks))
            yield
        finally:
            self._stream.stop()
        with Redis.from_url(self.home.redis_url, socket_timeout=None) as redis:
            redis.flushall()

    def drain(
        self, traffic: Callable[[Instant, Instant], pa.Table], start: Instant, end: Instant, key: str
    ) -> float:
        """Events a second, from the moment that the suspended stream resumes."""
        ticks, times = (
            self._stream.ticks,
            (start + (end - start) * part // _PARTS for part in range(_PARTS + 1)),
        )
        with self._stream.paused():
            before, sent = (
                len(ticks),
                sum(self.send(traffic(a, b).to_pylist(), key) for a, b in pairwise(times)),
            )
        started = time.monotonic()
        self._wait(lambda: sum(tick.events for tick in ticks[before:]) >= sent)
        return sent / (ticks[-1].ended - started)

    def send(self, events: Iterable[dict[str, Any]], key: str) -> int:
        count = 0
        for event in events:
            self._producer.produce(self.deployment.kafka.topics[0], msgspec.json.encode(event), event[key])
            count += 1
        self._producer.flush()
        return count

    def require_stream(self) -> None:
        if not self._stream.is_running():
            raise SystemExit("the stream has stopped")

    def _run(self, *words: str) -> Command:
        return Command(*words, config=self._config, environment={"HITPARADE_HOME": str(self.home.folder)})

    def _wait(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self.require_stream()
            time.sleep(0.25)
