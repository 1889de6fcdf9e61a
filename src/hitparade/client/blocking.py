"""Defines the client for code that may block."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Self

from hitparade.client.base import MEMORY, BaseClient, listed, public_board
from hitparade.client.counters import Count, checked_or_error, from_redis, read_ids
from hitparade.client.results import Board, Chart, Counter, CounterHour, Leaderboard, PlayerRank, Rank
from hitparade.client.sources import BoardSource
from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.serving.absence import UndefinedBoardError
from hitparade.serving.finals.periods import NoFinalError
from hitparade.serving.links import Link


class Client(BaseClient[BoardSource]):
    """Reads one deployment's boards, and may be shared by threads.

    `url` is a Redis server or any node of a Cluster, and defaults to the one that the commands use.
    `read_url` is a replica. `timeout` is in seconds. `deployment` is the deployment's file, with which
    counters and older finals can be read from the lake; a preset needs none.
    """

    def charts(self) -> list[Chart]:
        return self._source.ask(self._charts)

    def top(
        self, chart: str, window: str, /, k: int | None = 100, *, period: object = None, **dimensions: object
    ) -> Board:
        """Returns the first `k` entries of a board.

        A dimension that is left out is `all`. While Redis is down, a known board comes back stale.
        `period` asks for a final board: `previous`, or a period's name or first day.
        """
        try:
            return self._top(chart, window, k, period, dimensions)
        except UndefinedBoardError:  # The read has brought a new manifest, which says what is wrong.
            return self._top(chart, window, k, period, dimensions)

    def ranks(self, item_id: str, /, **dimensions: object) -> list[Rank]:
        """Returns the item's ranks in every chart that has these dimensions and lists it."""
        return self._source.ask(lambda: self._ranks(item_id, dimensions))

    def leaders(
        self, chart: str, window: str, /, k: int = 100, *, season: str | None = None, **dimensions: object
    ) -> Leaderboard:
        """Returns the first `k` players of a chart that keeps every item, in this or a past `season`."""
        plan = self._on_leaderboard(lambda on: on.leaders(k), chart, window, season, dimensions)
        return self._source.ask(plan)

    def rank(
        self, chart: str, window: str, player: str, /, *, season: str | None = None, **dimensions: object
    ) -> PlayerRank | None:
        """Returns the player's rank, or None if the player is not on the board."""
        plan = self._on_leaderboard(lambda on: on.rank(player), chart, window, season, dimensions)
        return self._source.ask(plan)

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
        """Returns the player and up to `w` on either side, or None if the player is not on the board."""
        plan = self._on_leaderboard(lambda on: on.around(player, w), chart, window, season, dimensions)
        return self._source.ask(plan)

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
        """Returns the player and the friends who are on the board, ranked among themselves."""
        others = listed(friends)
        plan = self._on_leaderboard(lambda on: on.friends(player, others), chart, window, season, dimensions)
        return self._source.ask(plan)

    def counter(self, counter_id: str, /) -> Counter:
        return self.counters([counter_id])[0]

    def counters(self, ids: Iterable[str], /) -> list[Counter]:
        """Returns the counters in the order of their ids.

        An unknown one is 0, and one that Redis cannot vouch for is read from the lake.
        """
        return [count.checked() for count in self._counts(ids)]

    def counters_or_errors(self, ids: Iterable[str], /) -> list[Counter | HitparadeError]:
        """Is `counters`, but a counter that has overflowed or is hidden has its error in its place."""
        return list(map(checked_or_error, self._counts(ids)))

    def counter_history(
        self, counter_id: str, /, start: datetime | None = None, end: datetime | None = None
    ) -> list[CounterHour]:
        """Reads a counter's hours from the lake. By default, they are the last 24."""
        return self._lake.history(counter_id, start, end)

    def close(self) -> None:
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _counts(self, ids: Iterable[str]) -> list[Count]:
        wanted = read_ids(listed(ids))
        found = {}
        with suppress(UnavailableError):
            found = self._source.ask(lambda: from_redis(self._source.leaderboards, wanted))
        return self._lake.completed(wanted, found)

    def _top(
        self, chart: str, window: str, k: int | None, period: object, given: Mapping[str, object]
    ) -> Board:
        where, asked = self._source.ask(lambda: self._address_and_period(chart, window, period, given))
        if asked is None:
            return public_board(where, self._source.read(where), k)
        try:
            final = self._source.ask(lambda: self._memory.fetch_final(where, asked))
        except UndefinedBoardError:
            raise
        except (UnavailableError, NoFinalError) as refusal:
            final = self._lake.final(where, asked, refusal)
        return public_board(where, final, k)

    def _open_source(self, name: str, url: str, read_url: str | None, timeout: float) -> BoardSource:
        return BoardSource(Link, name, url, read_url, timeout, MEMORY)
