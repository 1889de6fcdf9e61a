"""Defines the client for asyncio."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Self

from hitparade.client.base import MEMORY, BaseClient, listed, public_board
from hitparade.client.counters import Count, checked_or_error, from_redis, read_ids
from hitparade.client.results import Board, Chart, Counter, CounterHour, Leaderboard, PlayerRank, Rank
from hitparade.client.sources import AsyncSource
from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.serving.absence import UndefinedBoardError
from hitparade.serving.finals.periods import NoFinalError
from hitparade.serving.links import AsyncLink


class AsyncClient(BaseClient[AsyncSource]):
    """Does what `Client` does, for the tasks of one event loop. Simultaneous reads share a round trip."""

    async def charts(self) -> list[Chart]:
        return await self._source.ask(self._charts)

    async def top(
        self, chart: str, window: str, /, k: int | None = 100, *, period: object = None, **dimensions: object
    ) -> Board:
        try:
            return await self._top(chart, window, k, period, dimensions)
        except UndefinedBoardError:  # The read has brought a new manifest, which says what is wrong.
            return await self._top(chart, window, k, period, dimensions)

    async def ranks(self, item_id: str, /, **dimensions: object) -> list[Rank]:
        return await self._source.ask(lambda: self._ranks(item_id, dimensions))

    async def leaders(
        self, chart: str, window: str, /, k: int = 100, *, season: str | None = None, **dimensions: object
    ) -> Leaderboard:
        plan = self._on_leaderboard(lambda on: on.leaders(k), chart, window, season, dimensions)
        return await self._source.ask(plan)

    async def rank(
        self, chart: str, window: str, player: str, /, *, season: str | None = None, **dimensions: object
    ) -> PlayerRank | None:
        plan = self._on_leaderboard(lambda on: on.rank(player), chart, window, season, dimensions)
        return await self._source.ask(plan)

    async def around(
        self,
        chart: str,
        window: str,
        player: str,
        /,
        w: int = 5,
        *,
        season: str | None = None,
        **dimensions: object,
    ) -> Leaderboard | None:
        plan = self._on_leaderboard(lambda on: on.around(player, w), chart, window, season, dimensions)
        return await self._source.ask(plan)

    async def friends(
        self,
        chart: str,
        window: str,
        player: str,
        friends: Iterable[str],
        /,
        *,
        season: str | None = None,
        **dimensions: object,
    ) -> Leaderboard:
        others = listed(friends)
        plan = self._on_leaderboard(lambda on: on.friends(player, others), chart, window, season, dimensions)
        return await self._source.ask(plan)

    async def counter(self, counter_id: str, /) -> Counter:
        return (await self.counters([counter_id]))[0]

    async def counters(self, ids: Iterable[str], /) -> list[Counter]:
        return [count.checked() for count in await self._counts(ids)]

    async def counters_or_errors(self, ids: Iterable[str], /) -> list[Counter | HitparadeError]:
        return list(map(checked_or_error, await self._counts(ids)))

    async def counter_history(
        self, counter_id: str, /, start: datetime | None = None, end: datetime | None = None
    ) -> list[CounterHour]:
        return await asyncio.to_thread(self._lake.history, counter_id, start, end)

    async def close(self) -> None:
        await self._source.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _counts(self, ids: Iterable[str]) -> list[Count]:
        wanted = read_ids(listed(ids))
        found = {}
        with suppress(UnavailableError):
            found = await self._source.ask(lambda: from_redis(self._source.leaderboards, wanted))
        if found.keys() >= set(wanted):
            return self._lake.completed(wanted, found)
        return await asyncio.to_thread(self._lake.completed, wanted, found)

    async def _top(
        self, chart: str, window: str, k: int | None, period: object, given: Mapping[str, object]
    ) -> Board:
        where, asked = await self._source.ask(lambda: self._address_and_period(chart, window, period, given))
        if asked is None:
            return public_board(where, await self._source.read(where), k)
        try:
            final = await self._source.ask(lambda: self._memory.fetch_final(where, asked))
        except UndefinedBoardError:
            raise
        except (UnavailableError, NoFinalError) as refusal:
            final = await asyncio.to_thread(self._lake.final, where, asked, refusal)
        return public_board(where, final, k)

    def _open_source(self, name: str, url: str, read_url: str | None, timeout: float) -> AsyncSource:
        return AsyncSource(AsyncLink, name, url, read_url, timeout, MEMORY)
