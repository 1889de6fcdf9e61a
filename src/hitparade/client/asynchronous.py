"""The client for asyncio."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from os import PathLike
from typing import Self, TypeVar

from hitparade.client import questions
from hitparade.client.counters import from_redis, read_ids
from hitparade.client.lake import CounterLake
from hitparade.client.leaderboards import Questions
from hitparade.client.results import Board, Chart, Counter, CounterHour, Leaderboard, PlayerRank, Rank
from hitparade.client.sources import AsyncSource
from hitparade.core.errors import UnavailableError
from hitparade.serving.absence import UndefinedBoardError
from hitparade.serving.links import AsyncLink, Plan

_Result = TypeVar("_Result")


class AsyncClient:
    """As `Client`, for the tasks of one event loop. Reads at the same moment share a round trip."""

    def __init__(
        self,
        name: str,
        url: str | None = None,
        *,
        read_url: str | None = None,
        timeout: float = 1,
        deployment: str | PathLike[str] | None = None,
    ) -> None:
        urls = questions.redis_urls(url, read_url)
        self._source = AsyncSource(AsyncLink, name, *urls, timeout, questions.MEMORY)
        self._lake = CounterLake(name, deployment)

    async def charts(self) -> list[Chart]:
        return await self._source.ask(lambda: questions.charts(self._source.memory))

    async def top(self, chart: str, window: str, /, k: int | None = 100, **dimensions: object) -> Board:
        try:
            return await self._top(chart, window, k, dimensions)
        except UndefinedBoardError:  # the read has brought a new manifest, which says what is wrong
            return await self._top(chart, window, k, dimensions)

    async def ranks(self, item_id: str, /, **dimensions: object) -> list[Rank]:
        keys = self._source.keys
        memory = self._source.memory
        boards, ranks = await self._source.ask(lambda: questions.ranks(keys, memory, item_id, dimensions))
        for board in boards:
            self._source.report(board)
        return ranks

    async def leaders(
        self, chart: str, window: str, /, k: int = 100, *, season: str | None = None, **dimensions: object
    ) -> Leaderboard:
        return await self._ask(lambda board: board.leaders(k), chart, window, season, dimensions)

    async def rank(
        self, chart: str, window: str, player: str, /, *, season: str | None = None, **dimensions: object
    ) -> PlayerRank | None:
        return await self._ask(lambda board: board.rank(player), chart, window, season, dimensions)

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
        return await self._ask(lambda board: board.around(player, w), chart, window, season, dimensions)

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
        others = questions.listed(friends)
        return await self._ask(lambda board: board.friends(player, others), chart, window, season, dimensions)

    async def counter(self, counter_id: str, /) -> Counter:
        return (await self.counters([counter_id]))[0]

    async def counters(self, ids: Iterable[str], /) -> list[Counter]:
        wanted = read_ids(questions.listed(ids))
        found = {}
        with suppress(UnavailableError):
            found = await self._source.ask(lambda: from_redis(self._source.leaderboards, wanted))
        if found.keys() >= set(wanted):
            return self._lake.completed(wanted, found)
        return await asyncio.to_thread(self._lake.completed, wanted, found)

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

    async def _top(self, chart: str, window: str, k: int | None, given: Mapping[str, object]) -> Board:
        source = self._source
        where = await source.ask(lambda: questions.address(source.keys, source.memory, chart, window, given))
        return questions.board(where, await source.read(where), k)

    async def _ask(
        self,
        question: Callable[[Questions], Plan[_Result]],
        chart: str,
        window: str,
        season: str | None,
        given: Mapping[str, object],
    ) -> _Result:
        source = self._source
        asked = (chart, window, season, given)
        return await source.ask(
            lambda: questions.of_leaderboard(source.leaderboards, source.memory, asked, question)
        )
