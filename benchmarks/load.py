"""Sends the traffic, and times probes from Kafka to a hot board."""

import json
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from decimal import Decimal
from threading import Event

import pyarrow as pa
from confluent_kafka import Producer
from redis import Redis

from benchmarks.workload import STEADY_RATE, Workload, as_json
from hitparade.boards.keys import Keys
from hitparade.clock import now

_TOPIC = "appstore.events"
_PROBE_REVENUE = 10**9  # one probe puts its app on top; its score then counts the probes


class Load:
    def __init__(self, kafka: str, redis: Redis, workload: Workload) -> None:
        settings = {"enable.idempotence": True, "linger.ms": 50, "compression.type": "lz4"}
        self._producer = Producer({"bootstrap.servers": kafka, **settings})
        self._redis, self._workload = redis, workload
        self._probes: list[float] = []
        self.delays: list[float] = []
        """For each probe so far seen, the seconds from sending it to reading it on the board."""
        self.sent = 0

    def send(self, tables: Iterable[pa.Table]) -> None:
        for table in tables:
            for key, value in zip(table["app_id"].to_pylist(), as_json(table).to_pylist(), strict=True):
                self._produce(key, value)
        self._producer.flush()

    @contextmanager
    def steady(self) -> Iterator[None]:
        """Sends at the steady rate, with a probe each second. At the end, waits until all probes are seen."""
        stopping = Event()
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(self._keep_sending, stopping)
            try:
                yield
            finally:
                stopping.set()
            sending.result()

    @property
    def probes(self) -> int:
        return len(self._probes)

    def watch(self) -> bool:
        """Notes the probes that have reached the board, and says whether all have."""
        board = Keys("appstore").board("grossing", "all", ["all", "all"])
        entry = self._redis.fcall_ro("hitparade_rank", 1, board, "probe")
        seen = int(Decimal(entry[1])) // _PROBE_REVENUE if isinstance(entry, list) else 0
        self.delays += [time.monotonic() - sent_at for sent_at in self._probes[len(self.delays) : seen]]
        return len(self.delays) == len(self._probes)

    def _keep_sending(self, stopping: Event) -> None:
        traffic, sent_until = self._workload.traffic(STEADY_RATE), now()
        while not stopping.wait(0.8):
            start, sent_until = sent_until, now()
            probe = {"event_id": f"probe{self.probes}", "app_id": "probe", "type": "purchase", "tier": "free"}
            self._probes.append(time.monotonic())
            self._produce("probe", json.dumps(probe | {"revenue": _PROBE_REVENUE, "ts": sent_until // 1000}))
            self.send([traffic.between(start, sent_until)])

    def _produce(self, key: str, value: str) -> None:
        while True:
            try:
                self._producer.produce(_TOPIC, value, key)
            except BufferError:
                self._producer.poll(0.05)
            else:
                self.sent += 1
                return
