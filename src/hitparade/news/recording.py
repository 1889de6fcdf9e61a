"""Looks for news, and records it for delivery."""

from hitparade.config.news import NewsSettings
from hitparade.core.clock import Instant
from hitparade.core.errors import UnavailableError
from hitparade.lake.moderation import read_moderation
from hitparade.news.boards import BoardWatcher
from hitparade.news.closings import find_closings
from hitparade.news.people import ErasedPeople
from hitparade.news.store import NewsState, NewsStore, of_kind
from hitparade.serving.connection import connect


class Recorder:
    def __init__(self, store: NewsStore, settings: NewsSettings, redis_url: str) -> None:
        self._store = store
        self._settings = settings
        self._url = redis_url
        self._boards = BoardWatcher(store.lake, settings)
        self._closings_read: tuple[str, bool] | None = None

    def record(self, since: Instant | None = None) -> None:
        """A watch that is new tells of the periods that close after `since`, or after the last batch run."""
        store = self._store
        with store.turn():
            store.record(self._cursors())
            # Erasures are read in the turn, so that no news of a person is recorded after theirs has begun.
            people = ErasedPeople(read_moderation(store.lake).kept_out, store.lake.deployment)
            try:
                with connect(self._url) as client:
                    found = self._boards.look(client, store.state, people)
            except UnavailableError:
                self._record_closings(since, people)  # Closings need no Redis.
                raise
            store.record(*found)
            self._record_closings(since, people)

    def _cursors(self) -> NewsState:
        """A new destination gets only the news from here on, and one that is gone is owed nothing."""
        store = self._store
        stored = of_kind(store.state, "cursor")
        wanted = {name: stored.get(name, store.last_number) for name in self._settings.destinations}
        return {("cursor", name): wanted.get(name) for name in stored | wanted}

    def _record_closings(self, since: Instant | None, people: ErasedPeople) -> None:
        store = self._store
        as_of = self._boards.as_of
        if (basis := (store.lake.identity("runs"), as_of is None)) != self._closings_read:
            changes, news = find_closings(store.lake, self._settings, store.state, since, as_of)
            store.record(changes, filter(None, map(people.taken_out_of, news)))
            self._closings_read = basis
