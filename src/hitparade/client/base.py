"""Holds what the blocking and the asynchronous client share, which is all but the waiting for Redis."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from os import PathLike
from typing import Generic, TypeVar

from hitparade.client.lake import ClientLake
from hitparade.client.leaderboards import Questions
from hitparade.client.memory import Fetched
from hitparade.client.results import Board, Chart, Entry, Rank
from hitparade.client.sources import AsyncSource, BoardSource
from hitparade.core.clock import SECOND, to_datetime
from hitparade.core.errors import InputError
from hitparade.core.home import Home
from hitparade.serving import scripts
from hitparade.serving.absence import UndefinedBoardError, find_lost
from hitparade.serving.addresses import Address, addresses_with, find_address, read_id
from hitparade.serving.finals.periods import PERIOD
from hitparade.serving.manifest import Manifest
from hitparade.serving.plans import Plan

MEMORY = 64_000_000
"""A client keeps about this many bytes of boards."""

_Result = TypeVar("_Result")
_Source = TypeVar("_Source", bound=BoardSource | AsyncSource)


class BaseClient(ABC, Generic[_Source]):
    """Makes the plans that a client runs."""

    def __init__(
        self,
        name: str,
        url: str | None = None,
        *,
        read_url: str | None = None,
        timeout: float = 1,
        deployment: str | PathLike[str] | None = None,
    ) -> None:
        if url is None:
            home = Home.from_environment()
            url = home.redis_url
            read_url = read_url or home.redis_read_url
        self._source: _Source = self._open_source(name, url, read_url, timeout)
        self._keys = self._source.keys
        self._memory = self._source.memory
        self._lake = ClientLake(name, deployment)

    @abstractmethod
    def _open_source(self, name: str, url: str, read_url: str | None, timeout: float) -> _Source: ...

    def _charts(self) -> Plan[list[Chart]]:
        shapes = (yield from self._memory.read_manifest()).charts
        return [Chart(name, s["measure"], s["by"], s["rollup"], s["windows"]) for name, s in shapes.items()]

    def _address(self, chart: str, window: str, given: Mapping[str, object]) -> Plan[Address]:
        """Asks Redis only if the manifest at hand does not have the board."""
        if manifest := self._memory.manifest:
            try:
                return find_address(self._keys, manifest, chart, window, _texts(given))
            except InputError:
                pass
        manifest = yield from self._memory.read_manifest()
        return find_address(self._keys, manifest, chart, window, _texts(given))

    def _address_and_period(
        self, chart: str, window: str, period: object, given: Mapping[str, object]
    ) -> Plan[tuple[Address, str | None]]:
        """On a chart with a dimension that is called `period`, the keyword is that dimension's."""
        if period is not None:
            shape = (self._memory.manifest or (yield from self._memory.read_manifest())).charts.get(chart)
            if shape and PERIOD in shape["by"]:
                given, period = {**given, PERIOD: period}, None
        return (yield from self._address(chart, window, given)), None if period is None else str(period)

    def _ranks(self, item_id: str, given: Mapping[str, object]) -> Plan[list[Rank]]:
        """Searches the boards inside Redis, which counts as a read of each."""
        keys = self._keys
        memory = self._memory
        manifest: Manifest = memory.manifest or (yield from memory.read_manifest())
        boards = addresses_with(keys, manifest, _texts(given))
        item = read_id(item_id)
        fields, hidden_tag, *replies = yield [
            ("HGETALL", keys.manifest),
            ("HGET", keys.amendments, "hidden_tag"),
            *(("EVAL_RO", scripts.RANK, 1, board.key, item) for board in boards),
            *(("EXISTS", board.key) for board in boards),
        ]
        if (yield from memory.note(fields, hidden_tag)).definition != manifest.definition:
            return (yield from self._ranks(item_id, given))
        exists = replies[len(boards) :]
        absent = [board.key for board, is_there in zip(boards, exists, strict=True) if not is_there]
        if errors := (yield from find_lost(keys, manifest, absent)):
            raise next(iter(errors.values()))
        for board in boards:
            self._source.report(board)
        return [
            Rank(board.chart, board.window, board.dimensions, int(found[0]), Decimal(found[1]))
            for board, found in zip(boards, replies, strict=False)
            if found and item not in memory.hidden
        ]

    def _on_leaderboard(
        self,
        question: Callable[[Questions], Plan[_Result]],
        chart: str,
        window: str,
        season: object,
        given: Mapping[str, object],
    ) -> Callable[[], Plan[_Result]]:
        """Returns a function that makes the plan, since a replica and the primary may each need one."""

        def attempt() -> Plan[_Result]:
            where = yield from self._address(chart, window, given)
            name = None if season is None else str(season)
            return (yield from question(Questions(self._source.leaderboards, where, name)))

        def plan() -> Plan[_Result]:
            try:
                return (yield from attempt())
            except UndefinedBoardError:  # The manifest at hand is outdated.
                yield from self._memory.read_manifest()
                return (yield from attempt())

        return plan


def public_board(where: Address, reading: Fetched, k: int | None) -> Board:
    if k is not None and k < 1:
        raise InputError(f"k must be 1 or more, not {k}")
    version = reading.board_version
    stamp = version.stamp
    top = [
        Entry(
            rank, item, Decimal(score), movement, previous, _decimal(count), name, *tenure, attributes or {}
        )
        for rank, item, score, movement, previous, count, name, attributes, tenure in version.lines(0, k)
    ]
    baseline = to_datetime(int(Decimal(version.compared_with) * SECOND)) if version.compared_with else None
    return Board(
        chart=where.chart,
        window=where.window,
        dimensions=where.dimensions,
        top=top,
        total=version.total,
        as_of=to_datetime(stamp.as_of),
        generated_at=to_datetime(stamp.generated_at),
        layer=stamp.layer,
        stale=reading.is_stale,
        version=stamp.version,
        compared_with=baseline,
        max_error=_decimal(version.max_error),
        period=version.period,
    )


def listed(ids: Iterable[str]) -> list[str]:
    if isinstance(ids, str):
        raise InputError(f"expected a list of ids, not the text '{ids}'")
    return list(ids)


def _decimal(text: str | None) -> Decimal | None:
    return None if text is None else Decimal(text)


def _texts(given: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in given.items() if value is not None}
