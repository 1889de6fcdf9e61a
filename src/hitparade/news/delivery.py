"""Delivers recorded news in order. A cursor moves only after its destination has taken the news."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from threading import Event

from hitparade.config.news import NewsSettings
from hitparade.core.home import Home
from hitparade.news.message import News
from hitparade.news.store import NewsStore
from hitparade.news.topic import produce_news
from hitparade.news.webhook import post_news

_MOST_AT_ONCE = 1000
_SAVE_EVERY_S = 5


@dataclass(frozen=True)
class Courier:
    store: NewsStore
    destination: str
    send: Callable[[Sequence[News]], Iterator[News]]
    """This yields a piece once that one and all before it have arrived."""

    def prepare(self) -> None:
        """Makes the topic, so that a consumer can subscribe before the first news."""
        list(self.send([]))

    def deliver(self, stopping: Event) -> None:
        """Returns when nothing is left, and raises at the first failure."""
        with self.store.lake.lock(f"news.{self.destination}"):
            while not stopping.is_set() and (news := self._waiting()):
                self._send_some(news, stopping)

    def _waiting(self) -> list[News]:
        with self.store.turn():
            cursor = self.store.state.get(("cursor", self.destination))
            return [] if cursor is None else self.store.after(cursor, _MOST_AT_ONCE)

    def _send_some(self, news: Sequence[News], stopping: Event) -> None:
        """It stops after a few seconds, so that a kill repeats little, and an erasure reaches the rest."""
        until = time.monotonic() + _SAVE_EVERY_S
        arrived = None
        try:
            for each in self.send(news):
                arrived = each.number
                if stopping.is_set() or time.monotonic() > until:
                    break
        finally:
            if arrived:
                with self.store.turn():
                    self.store.record({("cursor", self.destination): arrived})


def couriers(store: NewsStore, settings: NewsSettings, home: Home) -> Iterator[Courier]:
    if settings.topic:
        yield Courier(
            store, "topic", partial(produce_news, home, store.lake.deployment.kafka, settings.topic)
        )
    if settings.webhook:
        yield Courier(store, "webhook", partial(post_news, settings.webhook))
