"""A cursor names one version of a board, and that version is kept for as long as the cursor lasts."""

import asyncio
import hashlib
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias

from cachetools import TTLCache

from hitparade.client.memory import Fetched
from hitparade.client.sources import AsyncSource
from hitparade.config.service import ServiceSettings
from hitparade.core.clock import SECOND, now
from hitparade.core.errors import ParameterError, UnavailableError
from hitparade.service.replies import RefusalError
from hitparade.serving.addresses import Address
from hitparade.serving.board_version import BoardVersion
from hitparade.serving.links import one

Read: TypeAlias = Callable[[Address], Awaitable[Fetched]]

EXPIRED = "this cursor has expired: start again from the first page"
_CURSOR = re.compile(r"([0-9a-f]{8})-([0-9a-f]{16})-([0-9]{1,9})-([0-9]{1,12})-([01])")


class Cursor(NamedTuple):
    board: str
    tag: str
    offset: int
    expires: int
    """This is in epoch seconds."""
    is_recalled: bool

    @classmethod
    def to(cls, key: str, reading: Fetched, offset: int, expires: int) -> "Cursor":
        return cls(_digest(key), reading.board_version.tag, offset, expires, reading.is_recalled)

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


class KeptVersions:
    """Keeps the versions that cursors point to, in this worker and in Redis for the other workers."""

    def __init__(self, source: AsyncSource, settings: ServiceSettings) -> None:
        self._source = source
        self._life = settings.cursor_life // SECOND
        self._step = max(1, self._life // 3)
        lasting = self._life + self._step
        self._budget = settings.memory // 4
        self._own = TTLCache[tuple[str, str], BoardVersion](self._budget, lasting, getsizeof=lambda e: e.size)
        self._shared = TTLCache[tuple[str, str], tuple[int, int]](
            self._budget, lasting, getsizeof=lambda expiry_and_size: expiry_and_size[1]
        )
        self._writes: set[asyncio.Task[None]] = set()

    def expiry(self) -> int:
        """Returns when a new cursor expires. That moves in steps, so a page's ETag holds for a while."""
        return (now() // SECOND // self._step + 1) * self._step + self._life

    def keep(self, key: str, board_version: BoardVersion, expires: int) -> None:
        name = key, board_version.tag
        with suppress(ValueError):  # it is larger than the whole budget
            self._own[name] = board_version
        if (shared := self._shared.get(name)) and shared[0] >= expires:
            return
        packed = board_version.packed()
        if shared or self._shared.currsize + len(packed) <= self._budget:
            self._shared[name] = expires, len(packed)
            task = asyncio.create_task(self._share(self._source.keys.pinned(*name), packed, expires))
            self._writes.add(task)
            task.add_done_callback(self._writes.discard)

    async def resume(self, cursor: Cursor, address: Address, read: Read) -> Fetched:
        pinned = await self._find(address.key, cursor.tag)
        reading = Fetched(pinned, cursor.is_recalled) if pinned else await read(address)
        if reading.board_version.tag != cursor.tag:
            raise RefusalError(410, EXPIRED, field="cursor")
        return reading

    async def _find(self, key: str, tag: str) -> BoardVersion | None:
        if board_version := self._own.get((key, tag)):
            return board_version
        with suppress(UnavailableError):
            if packed := await self._source.primary.run(one("GET", self._source.keys.pinned(key, tag))):
                return BoardVersion.unpack(packed)
        return None

    async def _share(self, key: str, packed: str, expires: int) -> None:
        with suppress(UnavailableError):  # Redis may be down, or let this user only read
            await self._source.primary.run(one("SET", key, packed, "EX", expires - now() // SECOND + 1))


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()[:8]
