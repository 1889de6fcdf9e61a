"""One deployment through the real commands: a history, a batch run, and a filled topic for the stream."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
import yaml
from redis import Redis

from benchmarks.figures import BUILD
from benchmarks.load import Load, Messages
from benchmarks.processes import Command
from hitparade.cli.runner import interrupt_on_signals
from hitparade.config.loader import CONF, load_deployment
from hitparade.core.clock import Instant, format_instant
from hitparade.core.home import Home
from hitparade.devstack import servers
from hitparade.devstack.startup import await_servers, start_servers

_PARTS = 10
_WARM_UP_S = 45


@contextmanager
def own_servers() -> Iterator[Home]:
    for name in [name for name in os.environ if name.startswith("HITPARADE_") and name != "HITPARADE_CACHE"]:
        del os.environ[name]  # generated events must not reach a user's own servers
    interrupt_on_signals()
    BUILD.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
        home = Home(Path(folder))
        try:
            start_servers(home)
            yield home
        finally:
            Command.stop_all()
            for server in servers.SERVERS:
                servers.stop(home, server)


def as_messages(events: pa.Table, key: str) -> Messages:
    return zip(events[key].to_pylist(), map(msgspec.json.encode, events.to_pylist()), strict=True)


def preset(name: str, called: str) -> dict[str, Any]:
    return dict(yaml.safe_load((CONF / f"{name}.yaml").read_text()), name=called)


class Deployed:
    def __init__(self, home: Home, definition: dict[str, Any]) -> None:
        self.home = home
        self._config = home.folder / f"{definition['name']}.yaml"
        spark = {"spark.network.timeout": "3600s"}  # the stream gets suspended
        self._config.write_text(yaml.safe_dump(definition | {"spark": spark}))
        self.deployment = load_deployment(str(self._config))
        await_servers(home, self.deployment)
        self.load = Load(home.kafka, self.deployment.kafka.topics[0])
        self._stream: Command

    def start_from(self, history: pa.Table, as_of: Instant) -> float:
        """Returns the seconds of the hourly job."""
        pq.write_table(history, file := self._config.with_suffix(".parquet"))
        self._run("load", str(file)).wait()
        return self._run("batch", "hourly", "--as-of", format_instant(as_of)).wait()

    @contextmanager
    def streaming(self) -> Iterator[Command]:
        """From its first tick. Redis is emptied afterwards."""
        self._stream = self._run("stream")
        try:
            self._stream.run_until(lambda: bool(self._stream.ticks))
            yield self._stream
        finally:
            self._stream.stop()
        with Redis.from_url(self.home.redis_url, socket_timeout=None) as redis:
            redis.flushall()

    def drain(
        self, traffic: Callable[[Instant, Instant], pa.Table], start: Instant, end: Instant, key: str
    ) -> float:
        """Events a second, from the moment that the suspended stream resumes."""
        self._stream.run_until(lambda: self._stream.events >= self.load.sent)
        times = (start + (end - start) * part // _PARTS for part in range(_PARTS + 1))
        parts = (as_messages(traffic(a, b), key) for a, b in pairwise(times))
        rate, _ = self._stream.drain(lambda: self.load.send(parts))
        return rate

    def delays(
        self, between: Callable[[Instant, Instant], Messages], count: Callable[[], int], seconds: int
    ) -> list[float]:
        """Returns how long each probe took to show. Each call of `between` makes one, and `count` reads them."""
        sent: list[float] = []
        seen: list[float] = []

        def timed(start: Instant, end: Instant) -> Messages:
            sent.append(time.monotonic())
            return between(start, end)

        def has_seen_enough() -> bool:
            shown = count()
            seen.extend([time.monotonic()] * (shown - len(seen)))
            return bool(seen) and sent[len(seen) - 1] > sent[0] + _WARM_UP_S + seconds

        with self.load.steady(timed):
            self._stream.run_until(has_seen_enough)
        return [end - start for start, end in zip(sent, seen, strict=False) if start > sent[0] + _WARM_UP_S]

    def load_catalog(self, items: pa.Table) -> None:
        pq.write_table(items, file := self._config.with_suffix(".catalog.parquet"))
        self._run("catalog", "load", str(file)).wait()

    def _run(self, *words: str) -> Command:
        return Command(*words, config=self._config, environment={"HITPARADE_HOME": str(self.home.folder)})
