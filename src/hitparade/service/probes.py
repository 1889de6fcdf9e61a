"""Asks a server or the lake once for all callers, so that they cannot load it."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from hitparade.core.errors import HitparadeError
from hitparade.service.replies import RefusalError
from hitparade.service.troubles import report

_Answer = TypeVar("_Answer")


class SharedProbe(Generic[_Answer]):
    def __init__(self, ask: Callable[[], Awaitable[_Answer]], within_s: float = 2, kept_s: float = 1) -> None:
        self._ask = ask
        self._within_s = within_s
        self._kept_s = kept_s
        self._task: asyncio.Task[_Answer | None] | None = None
        self._answered_at = 0.0

    async def answer(self) -> _Answer | None:
        """Returns None if the question fails, or is not answered in time. A late answer serves the next."""
        if self._task is None or (self._task.done() and time.monotonic() > self._answered_at + self._kept_s):
            self._task = asyncio.create_task(self._attempt())
        await asyncio.wait([task := self._task], timeout=self._within_s)
        return task.result() if task.done() else None

    async def _attempt(self) -> _Answer | None:
        try:
            return await self._ask()
        except (HitparadeError, RefusalError) as error:
            report(str(error))
            return None
        finally:
            self._answered_at = time.monotonic()
