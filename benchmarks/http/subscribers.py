"""Holds subscriptions open, and publishes their boards anew each second as a busy stream would."""

import json
import selectors
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from threading import Event
from typing import cast
from urllib.parse import urlsplit

from hitparade.core.clock import HOUR, now
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Stamp, compact_json
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys
from hitparade.serving.owner import generation_of
from hitparade.serving.writer import Publication, content


@dataclass
class Tally:
    count: int = 0


@contextmanager
def publishing(url: str, keys: Keys, boards: Sequence[str]) -> Iterator[Tally]:
    """Each publication changes the first score of every board, so that subscribers are sent it whole."""
    with connect(url) as redis:
        generation = generation_of(Stamp.from_fields(cast(dict[str, str], redis.hgetall(keys.manifest))))
        tops = {key: json.loads(cast(str, redis.hget(key, "top"))) for key in boards}
    rests = {key: (top[0][1], compact_json(top[1:])[1:]) for key, top in tops.items()}
    tally = Tally()

    def publish(stopping: Event) -> None:
        while not stopping.wait(1 - now() % 10**6 / 10**6):
            stamp = Stamp.new("live", generation, Mark(time := now(), 1, 0), 0, HOUR)
            publication = Publication.begin(keys.deployment, stamp, url)
            publication.write(
                (key, content(f"[{compact_json([1, item, str(time)])},{rest}"))
                for key, (item, rest) in rests.items()
            )
            publication.end(len(boards))
            tally.count += 1

    with _in_background(publish):
        yield tally


@contextmanager
def subscribed(url: str, paths: Sequence[str]) -> Iterator[Tally]:
    """Opens a connection for each path, and counts the boards that arrive."""
    address = urlsplit(url)
    tally = Tally()
    with ExitStack() as stack:
        selector = stack.enter_context(selectors.DefaultSelector())
        for path in paths:
            link = stack.enter_context(socket.create_connection((address.hostname, address.port)))
            link.sendall(f"GET {path} HTTP/1.1\r\nHost: {address.netloc}\r\n\r\n".encode())
            selector.register(link, selectors.EVENT_READ, link)

        def read(stopping: Event) -> None:
            while not stopping.wait(0.05):  # It reads in bursts, so as to take little from wrk.
                for ready, _ in selector.select(0):
                    if not (received := ready.data.recv(1 << 20)):
                        raise SystemExit("A subscription was closed")
                    tally.count += received.count(b"event: board")

        with _in_background(read):
            yield tally


@contextmanager
def _in_background(work: Callable[[Event], None]) -> Iterator[None]:
    stopping = Event()
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work, stopping)
        try:
            yield
        finally:
            stopping.set()
        working.result()
