"""Sends boards as server-sent events. The subscribers to one page share its reading and rendering."""

import asyncio
import resource
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Hashable
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from starlette.requests import Request

from hitparade.core.errors import HitparadeError
from hitparade.service.bodies import StampMembers
from hitparade.service.publications import PublicationWatch
from hitparade.service.refusals import refusal_of
from hitparade.service.replies import EventStream, RefusalError, encode
from hitparade.serving.plans import in_batches

# A board goes stale, and a permission ends, with no publication. A read also keeps the board hot.
_READ_EVERY_S = 2
_SIGN_OF_LIFE_S = 10
_MOST_OF_A_VIEWER = 5
_WOKEN_PER_TURN = 8  # Requests are answered between turns, so that a thousand sends do not hold them up.
_HEADERS = {"cache-control": "private, no-store, no-transform", "x-accel-buffering": "no"}


class LivePage(NamedTuple):
    entries: object
    """Two readings that are equal in this differ only in their stamps."""
    stamp: StampMembers
    render: Callable[[], object]


_Read: TypeAlias = Callable[[], Awaitable[LivePage]]


class _Update(NamedTuple):
    entries: object
    whole: Callable[[], bytes]
    """It renders the event when that is first needed, which on a quiet board is seldom."""
    stamp: bytes
    """This is sent in place of `whole` to a subscriber who has the entries."""
    is_last: bool = False


class _Audience:
    def __init__(self, follow: Callable[["_Audience"], Coroutine[None, None, None]]) -> None:
        self.update: _Update | None = None
        self.bells: set[asyncio.Event] = set()
        self.task = asyncio.create_task(follow(self))
        self.task.add_done_callback(lambda _: self.end())

    def end(self) -> None:
        self.task.cancel()
        if not (self.update and self.update.is_last):
            self.update = _Update(object(), bytes, b"", is_last=True)
        for bell in self.bells:
            bell.set()

    async def wake(self) -> None:
        for bells in in_batches(list(self.bells), _WOKEN_PER_TURN):
            for bell in bells:
                bell.set()
            await asyncio.sleep(0)


class Subscriptions:
    def __init__(self, publications: PublicationWatch, most: int) -> None:
        self._publications = publications
        # Subscribers must leave connections for the other requests.
        self._most = min(most, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)
        self._by_viewer = Counter[str | None]()
        self._audiences: dict[Hashable, _Audience] = {}
        self._turn = asyncio.Lock()

    def open(
        self, request: Request, key: Hashable, read: _Read, rest_s: float = 0, viewer: str | None = None
    ) -> EventStream[Any]:
        """`key` says which subscribers see the same. `rest_s` is the least time between two readings.

        `viewer` is that of a member's link, who may have only a few subscriptions.
        """
        if self._is_full(viewer):
            raise RefusalError(503, "this worker takes no more subscribers: poll, or try again")
        events = () if request.method == "HEAD" else self._events(key, read, rest_s, viewer)
        return EventStream(events, 200, _HEADERS)

    def end_all(self) -> None:
        """Subscribers then connect again, and are judged by the routes of that time."""
        while self._audiences:
            self._audiences.popitem()[1].end()

    def _is_full(self, viewer: str | None) -> bool:
        has_most = viewer is not None and self._by_viewer[viewer] >= _MOST_OF_A_VIEWER
        return has_most or self._by_viewer.total() >= self._most or self._publications.is_closed

    async def _events(
        self, key: Hashable, read: _Read, rest_s: float, viewer: str | None
    ) -> AsyncIterator[bytes]:
        """A slow subscriber skips to the latest update, so nothing piles up for it."""
        if self._is_full(viewer):  # Others were let in at the same moment.
            return
        if (audience := self._audiences.get(key)) is None:
            audience = self._audiences[key] = _Audience(partial(self._follow, read, rest_s))
        audience.bells.add(bell := asyncio.Event())
        self._by_viewer[viewer] += 1
        sent: _Update | None = None
        try:
            yield b"retry: 2000\n\n"
            while not (sent and sent.is_last):
                if audience.update is sent:
                    await bell.wait()
                bell.clear()
                update = audience.update
                if update is None or update is sent:
                    yield b":\n\n"
                else:
                    yield update.stamp if sent and sent.entries is update.entries else update.whole()
                sent = update
        finally:
            self._by_viewer[viewer] -= 1
            if not self._by_viewer[viewer]:
                del self._by_viewer[viewer]
            audience.bells.remove(bell)
            if not audience.bells and self._audiences.get(key) is audience:
                self._audiences.pop(key).end()

    async def _follow(self, read: _Read, rest_s: float, audience: _Audience) -> None:
        woken_at = time.monotonic()
        while not self._publications.is_closed:
            seen = self._publications.latest
            update = await self._next_update(read, audience.update)
            if update is not audience.update or time.monotonic() > woken_at + _SIGN_OF_LIFE_S:
                audience.update = update
                woken_at = time.monotonic()
                async with self._turn:
                    await audience.wake()
            if update.is_last:
                return
            await asyncio.sleep(rest_s)
            await self._publications.wait_past(seen, _READ_EVERY_S - rest_s)

    async def _next_update(self, read: _Read, old: _Update | None) -> _Update:
        """Returns `old` itself if nothing has changed."""
        try:
            reading = await read()
        except (RefusalError, HitparadeError) as error:
            refusal = refusal_of(error)
            problem = _event("problem", {**refusal.content, "status": refusal.status})
            if old and old.entries == problem:
                return old
            return _Update(problem, lambda: problem, problem, is_last=refusal.status < 500)
        stamp = _event("stamp", reading.stamp)
        entries = old.entries if old and old.entries == reading.entries else reading.entries
        if old and old.entries is entries and old.stamp == stamp:
            return old
        return _Update(entries, cache(lambda: _event("board", reading.render())), stamp)


def _event(name: str, content: object) -> bytes:
    return b"event: %s\ndata: %s\n\n" % (name.encode(), encode(content))
