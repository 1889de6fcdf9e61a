"""The client for code that may block."""

from typing import Self

from hitparade.client import questions
from hitparade.client.links import Link
from hitparade.client.results import Board, Chart, Rank
from hitparade.client.sources import Source


class Client:
    """Reads one deployment's boards. Threads may share it.

    `url` is a Redis server or any node of a Cluster; by default, the one that the commands use.
    `read_url` is a replica. `timeout` is in seconds.
    """

    def __init__(
        self, name: str, url: str | None = None, *, read_url: str | None = None, timeout: float = 1
    ) -> None:
        self._source = Source(Link, name, *questions.redis_urls(url, read_url), timeout, questions.MEMORY)

    def charts(self) -> list[Chart]:
        return self._source.ask(lambda: questions.charts(self._source.memory))

    def top(self, chart: str, window: str, /, k: int | None = 100, **dimensions: object) -> Board:
        """A dimension that is left out is `all`. While Redis is down, a known board comes back stale."""
        source = self._source
        where = source.ask(lambda: questions.address(source.keys, source.memory, chart, window, dimensions))
        return questions.board(where, source.read(where), k)

    def ranks(self, item_id: str, /, **dimensions: object) -> list[Rank]:
        """Where the item is listed, in every chart that has these dimensions. It takes one round trip."""
        source = self._source
        boards, ranks = source.ask(lambda: questions.ranks(source.keys, source.memory, item_id, dimensions))
        for board in boards:
            source.report(board)
        return ranks

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
