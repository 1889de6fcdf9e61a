"""A cursor names one version of a board, and that version is kept for as long as the cursor lasts."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from cachetools import TTLCache

from hitparade.boards.addresses import Address
from hitparade.boards.edition import Edition
from hitparade.client.links import one
from hitparade.client.memory import Reading
from hitparade.client.sources import AsyncSource
from hitparade.clock import SECOND, now
from hitparade.config.service import ServiceSettings
from hitparade.errors import ParameterError, UnavailableError
from hitparade.service.replies import RefusalError

Read: TypeAlias = Callable[[Address], Awaitable[Reading]]

EXPIRED = "this cursor has expired: start again from the first page"
_CURSOR = re.compile(r"([0-9a-f]{8})-([0-9a-f]{16})-([0-9]{1,9})-([0-9]{1,12})-([01])")


class Cursor(NamedTuple):
    board: str
    tag: str
    offset: int
    expires: int
    """Epoch seconds."""
    is_recalled: bool

    @classmethod
    def to(cls, key: str, reading: Reading, offset: int, expires: int) -> "Cursor":
        return cls(_digest(key), reading.edition.tag, offset, expires, reading.is_recalled)

    @classmethod
    def read(cls, text: str, key: str) -> "Cursor":
        if not (match := _CURSOR.fullmatch(text)):
            raise ParameterError("this is not a cursor: pass `next_cursor` as it came", "cursor")
        if match[1] != _digest(key):
            raise ParameterError("this cursor is of another board: keep the other parameters", "cursor")
        if int(match[4]) * SECOND < now():
            raise RefusalError(410, EXPIRED, field="cursor")
        return cls(match[1], match[2], int(match[3]), int(match[4]), match[5] == "1")

    def __str__(self) -> str:
        return f"{self.board}-{self.tag}-{self.offset}-{self.expires}-{self.is_recalled:d}"


class Pins:
    """The editions that cursors point to: in this worker, and in Redis for the other workers."""

    def __init__(self, source: AsyncSource, settings: ServiceSettings) -> None:
        self._source, self._life = source, settings.cursor_life // SECOND
        self._step = max(1, self._life // 3)
        lasting, self._budget = self._life + self._step, settings.memory // 4
        self._own = TTLCache[tuple[str, str], Edition](self._budget, lasting, getsizeof=lambda e: e.size)
        self._shared = TTLCache[tuple[str, str], tuple[int, int]](
            self._budget, lasting, getsizeof=lambda expiry_and_size: expiry_and_size[1]
        )
        self._writes: set[asyncio.Task[None]] = set()

    def expiry(self) -> int:
        """It moves in steps, so that a page and its ETag stay the same for a while."""
        return (now() // SECOND // self._step + 1) * self._step + self._life

    def keep(self, key: str, edition: Edition, expires: int) -> None:
        name = key, edition.tag
        with suppress(ValueError):  # larger than the whole budget
            self._own[name] = edition
        if (shared := self._shared.get(name)) and shared[0] >= expires:
            return
        packed = edition.packed()
        if shared or self._shared.currsize + len(packed) <= self._budget:
            self._shared[name] = expires, len(packed)
            task = asyncio.create_task(self._share(self._source.keys.pinned(*name), packed, expires))
            self._writes.add(task)
            task.add_done_callback(self._writes.discard)

    async def resume(self, cursor: Cursor, address: Address, read: Read) -> Reading:
        pinned = await self._find(address.key, cursor.tag)
        reading = Reading(pinned, cursor.is_recalled) if pinned else await read(address)
        if reading.edition.tag != cursor.tag:
            raise RefusalError(410, EXPIRED, field="cursor")
        return reading

    async def _find(self, key: str, tag: str) -> Edition | None:
        if edition := self._own.get((key, tag)):
            return edition
        with suppress(UnavailableError):
            if packed := await self._source.primary.run(one("GET", self._source.keys.pinned(key, tag))):
                return Edition.unpack(packed)
        return None

    async def _share(self, key: str, packed: str, expires: int) -> None:
        with suppress(UnavailableError):  # also a user who may only read
            await self._source.primary.run(one("SET", key, packed, "EX", expires - now() // SECOND + 1))


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:8]
