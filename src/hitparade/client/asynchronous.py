"""The client for asyncio."""

from typing import Self

from hitparade.client import questions
from hitparade.client.links import AsyncLink
from hitparade.client.results import Board, Chart, Rank
from hitparade.client.sources import AsyncSource


class AsyncClient:
    """As `Client`, for the tasks of one event loop. Reads at the same moment share a round trip."""

    def __init__(
        self, name: str, url: str | None = None, *, read_url: str | None = None, timeout: float = 1
    ) -> None:
        urls = questions.redis_urls(url, read_url)
        self._source = AsyncSource(AsyncLink, name, *urls, timeout, questions.MEMORY)

    async def charts(self) -> list[Chart]:
        return await self._source.ask(lambda: questions.charts(self._source.memory))

    async def top(self, chart: str, window: str, /, k: int | None = 100, **dimensions: object) -> Board:
        keys, memory = self._source.keys, self._source.memory
        where = await self._source.ask(lambda: questions.address(keys, memory, chart, window, dimensions))
        return questions.board(where, await self._source.read(where), k)

    async def ranks(self, item_id: str, /, **dimensions: object) -> list[Rank]:
        keys, memory = self._source.keys, self._source.memory
        boards, ranks = await self._source.ask(lambda: questions.ranks(keys, memory, item_id, dimensions))
        for board in boards:
            self._source.report(board)
        return ranks

    async def close(self) -> None:
        await self._source.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
