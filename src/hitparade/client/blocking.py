"""The client for code that may block."""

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
from hitparade.client.sources import BoardSource
from hitparade.core.errors import UnavailableError
from hitparade.serving.absence import UndefinedBoardError
from hitparade.serving.links import Link, Plan

_Result = TypeVar("_Result")


class Client:
    """Reads one deployment's boards. Threads may share it.

    `url` is a Redis server or any node of a Cluster; by default, the one that the commands use.
    `read_url` is a replica. `timeout` is in seconds. `deployment` is its file, with which counters can
    be read from the lake; a preset needs none.
    """

    def __init__(
        self,
        name: str,
        url: str | None = None,
        *,
        read_url: str | None = None,
        timeout: float = 1,
        deployment: str | PathLike[str] | None = None,
    ) -> None:
        self._source = BoardSource(
            Link, name, *questions.redis_urls(url, read_url), timeout, questions.MEMORY
        )
        self._lake = CounterLake(name, deployment)

    def charts(self) -> list[Chart]:
        return self._source.ask(lambda: questions.charts(self._source.memory))

    def top(self, chart: str, window: str, /, k: int | None = 100, **dimensions: object) -> Board:
        """A dimension that is left out is `all`. While Redis is down, a known board comes back stale."""
        try:
            return self._top(chart, window, k, dimensions)
        except UndefinedBoardError:  # the read has brought a new manifest, which says what is wrong
            return self._top(chart, window, k, dimensions)

    def ranks(self, item_id: str, /, **dimensions: object) -> list[Rank]:
        """Where the item is listed, in every chart that has these dimensions."""
        source = self._source
        boards, ranks = source.ask(lambda: questions.ranks(source.keys, source.memory, item_id, dimensions))
        for board in boards:
            source.report(board)
        return ranks

    def leaders(
        self, chart: str, window: str, /, k: int = 100, *, season: str | None = None, **dimensions: object
    ) -> Leaderboard:
        """As `top`, for a chart that keeps every item: with its kind of rank, and of a past `season` too."""
        return self._ask(lambda board: board.leaders(k), chart, window, season, dimensions)

    def rank(
        self, chart: str, window: str, player: str, /, *, season: str | None = None, **dimensions: object
    ) -> PlayerRank | None:
        """None if the player is not on the board."""
        return self._ask(lambda board: board.rank(player), chart, window, season, dimensions)

    def around(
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
        """The player, and up to `w` on either side. None if the player is not on the board."""
        return self._ask(lambda board: board.around(player, w), chart, window, season, dimensions)

    def friends(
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
        """The player and the friends who are on the board, ranked among themselves."""
        others = questions.listed(friends)
        return self._ask(lambda board: board.friends(player, others), chart, window, season, dimensions)

    def counter(self, counter_id: str, /) -> Counter:
        return (self.counters([counter_id]))[0]

    def counters(self, ids: Iterable[str], /) -> list[Counter]:
        """In their order. An unknown one is 0, and one that Redis cannot vouch for is read from the lake."""
        wanted = read_ids(questions.listed(ids))
        found = {}
        with suppress(UnavailableError):
            found = self._source.ask(lambda: from_redis(self._source.leaderboards, wanted))
        return self._lake.completed(wanted, found)

    def counter_history(
        self, counter_id: str, /, start: datetime | None = None, end: datetime | None = None
    ) -> list[CounterHour]:
        """From the lake. By default, of the last 24 hours."""
        return self._lake.history(counter_id, start, end)

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _top(self, chart: str, window: str, k: int | None, given: Mapping[str, object]) -> Board:
        source = self._source
        where = source.ask(lambda: questions.address(source.keys, source.memory, chart, window, given))
        return questions.board(where, source.read(where), k)

    def _ask(
        self,
        question: Callable[[Questions], Plan[_Result]],
        chart: str,
        window: str,
        season: str | None,
        given: Mapping[str, object],
    ) -> _Result:
        source = self._source
        asked = (chart, window, season, given)
        return source.ask(
            lambda: questions.of_leaderboard(source.leaderboards, source.memory, asked, question)
        )
