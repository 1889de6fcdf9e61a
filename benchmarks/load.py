"""Sends events to Kafka: all at once, or at a steady rate."""

import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from confluent_kafka import Producer

from hitparade.core.clock import Instant, now

Messages = Iterable[tuple[str, bytes]]
"""Keys and values."""

_EVERY_S = 0.1
_MOST_QUEUED = 1_000_000


class Load:
    def __init__(self, kafka: str, topic: str) -> None:
        settings = {"enable.idempotence": True, "linger.ms": 50, "compression.type": "lz4"}
        self._producer = Producer({"bootstrap.servers": kafka, "queue.buffering.max.messages": 0, **settings})
        self._topic = topic
        self.sent = 0

    def send(self, parts: Iterable[Messages]) -> int:
        """Returns the number of messages. The producer's threads deliver one part while the next is made."""
        produce = self._producer.produce
        topic = self._topic
        count = 0
        for part in parts:
            for key, value in part:
                produce(topic, value, key)
                count += 1
            self._producer.poll(0)
            while len(self._producer) > _MOST_QUEUED:
                self._producer.poll(0.05)
        self._producer.flush()
        self.sent += count
        return count

    @contextmanager
    def steady(self, between: Callable[[Instant, Instant], Messages]) -> Iterator[None]:
        """Ten times a second, sends the messages of the time since it last did."""
        stopping = Event()

        def keep_sending() -> None:
            until = now()
            while not stopping.wait(_EVERY_S - time.monotonic() % _EVERY_S):
                since = until
                until = now()
                self.send([between(since, until)])

        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(keep_sending)
            try:
                yield
            finally:
                stopping.set()
            sending.result()
