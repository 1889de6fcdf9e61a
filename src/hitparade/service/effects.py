"""Waits until the leaderboards count an event, and then reads what it has changed."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeVar

from hitparade.client.sources import AsyncSource
from hitparade.core.clock import SECOND, Duration
from hitparade.core.errors import HitparadeError
from hitparade.service.admission import Admitted
from hitparade.service.bodies import Schema
from hitparade.service.publications import PublicationMarks, PublicationWatch
from hitparade.serving.plans import Plan

_Effect = TypeVar("_Effect")

WAIT: Schema = {
    "type": "boolean",
    "default": False,
    "description": "Answer with the effect once the event counts, or with 202 if that takes too long",
}


class Sent(NamedTuple):
    event: Admitted
    position: tuple[str, int] | None

    def is_counted_by(self, seen: PublicationMarks) -> bool:
        """A tick may have read the event, and still be as of a time before the event's own."""
        assert self.position
        source, offset = self.position
        return seen.offsets.get(source, 0) > offset and seen.as_of > self.event.ts


class Effects:
    def __init__(self, source: AsyncSource, publications: PublicationWatch, longest_wait: Duration) -> None:
        self._source = source
        self._publications = publications
        self._seconds = longest_wait / SECOND

    async def of(self, sent: Sent, plan: Callable[[], Plan[_Effect]]) -> _Effect | None:
        """Returns None if the effect is not known in time. It never raises, since the event was taken."""
        watch = self._publications
        with suppress(TimeoutError, HitparadeError):
            async with asyncio.timeout(self._seconds):
                while not sent.is_counted_by(seen := watch.latest):
                    if watch.is_closed:
                        return None
                    await watch.wait_past(seen, self._seconds)
                return await self._source.primary.run(plan())  # A replica may be behind.
        return None
