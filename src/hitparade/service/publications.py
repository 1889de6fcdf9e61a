"""Notices that boards were published, for the subscribers and the writes that wait.

One look at Redis serves all who wait in a worker, and there is none while nobody does. Looking needs no
right beyond reading, and works alike on one server, a replica and a Cluster.
"""

import asyncio
import json
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from hitparade.client.sources import AsyncSource
from hitparade.core.clock import Instant
from hitparade.core.errors import HitparadeError
from hitparade.serving.board import Stamp, position_of
from hitparade.serving.leaderboards.layout import head_key
from hitparade.serving.listed_items import CatalogTags
from hitparade.serving.plans import Plan, one

_LOOK_EVERY_S = 0.1
_STAMP = ("version", "layer", "as_of", "generated_at", "fresh_until")


class PublicationMarks(NamedTuple):
    marks: object = None
    """Some of these change whenever a board may have."""
    offsets: Mapping[str, int] = {}
    as_of: Instant = 0
    """The leaderboards count the events that are before both the `offsets` and this time."""


class PublicationWatch:
    def __init__(self, source: AsyncSource) -> None:
        self.latest = PublicationMarks()
        self.is_closed = False
        self._source = source
        self._change = asyncio.Event()
        self._waiting = 0
        self._looking: asyncio.Task[None] | None = None

    async def wait_past(self, seen: PublicationMarks, seconds: float) -> None:
        """Returns once `latest` is another than `seen`, or the time is up."""
        if self.latest is not seen or self.is_closed:
            return
        self._waiting += 1
        if self._looking is None or self._looking.done():
            self._looking = asyncio.create_task(self._look())
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._change.wait()
        finally:
            self._waiting -= 1

    def close(self) -> None:
        self.is_closed = True
        self._change.set()

    async def _look(self) -> None:
        while self._waiting and not self.is_closed:
            found = PublicationMarks()
            with suppress(HitparadeError):
                found = await self._source.ask(self._read)
            if found != self.latest and not self.is_closed:
                self.latest = found
                self._change.set()
                self._change = asyncio.Event()
            await asyncio.sleep(_LOOK_EVERY_S)

    def _read(self) -> Plan[PublicationMarks]:
        """The stream writes the leaderboards, its last publication and the offsets. This reads in reverse."""
        keys = self._source.keys
        offsets = yield from one("GET", keys.offsets)
        marks = yield [
            ("HMGET", keys.last_publication("live"), "version", "generated_at"),
            ("HMGET", keys.last_publication("exact"), "version", "generated_at"),
            ("HMGET", keys.amendments, "hidden_tag", *CatalogTags._fields),
        ]
        head = yield from one("HMGET", head_key(keys.deployment), *_STAMP)
        tick = marks[0][0]
        if not (offsets and tick and all(head)):
            return PublicationMarks(marks)
        stamp = Stamp.from_fields(dict(zip(_STAMP, head, strict=True)))
        # A batch run's leaderboards may outrank a tick's by their time, and yet lack its last events.
        has_tick = position_of(stamp.version) >= position_of(tick)
        return (
            PublicationMarks(marks, json.loads(offsets), stamp.as_of) if has_tick else PublicationMarks(marks)
        )
