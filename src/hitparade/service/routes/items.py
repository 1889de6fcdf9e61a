"""Says where one item stands: on one board, or on all that have some dimension values."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from msgspec import Raw
from starlette.requests import Request

from hitparade.client.leaderboards import Questions
from hitparade.client.memory import Fetched
from hitparade.client.results import PlayerRank
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.core.errors import ParameterError, UnavailableError
from hitparade.core.formatting import digits
from hitparade.service.bodies import (
    CatalogMembers,
    RankBody,
    RanksBody,
    Schema,
    StandingBody,
    TenureMembers,
    own_members,
)
from hitparade.service.finals import PERIOD_SCHEMA, read_final
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.paging import cache_control, catalog_members, segment_members, tenure_members
from hitparade.service.parameters import BOARD_REQUIRED, BoardParameters, read_flag, read_query
from hitparade.service.replies import Body, Reply, digits_or_null
from hitparade.serving.addresses import Address, addresses_with, read_id
from hitparade.serving.board_version import Line
from hitparade.serving.finals.periods import PERIOD, NoFinalError, no_periods
from hitparade.serving.listed_items import CatalogTags, read_attributes, read_names
from hitparade.serving.plans import Plan, one, together

_PATH = "/v1/items/{item_id}"
_DEEP: Schema = {
    "type": "boolean",
    "default": False,
    "description": "Look beyond the top on charts that keep every item",
}


class _AmongAll(NamedTuple):
    """Holds what a leaderboard says of an item."""

    rank: PlayerRank | None
    position: int | None
    score: str | None
    total: int
    is_stale: bool


class ItemRoutes:
    def __init__(self, deployment: Deployment, source: AsyncSource, lake: LakeReader) -> None:
        self._deployment = deployment
        self._source = source
        self._lake = lake
        self._board = BoardParameters(deployment)
        self._of_ranks = {"deep": _DEEP, **self._board.dimensions}
        self._of_standing = {**self._board.schemas, PERIOD: PERIOD_SCHEMA, **self._board.schemas}

    def operations(self) -> list[Operation]:
        on_one = "An item's name, and its rank on one board"
        return [
            Operation("GET", f"{_PATH}/ranks", self._ranks, "read", "Where an item stands", self._of_ranks),
            Operation(
                "GET", f"{_PATH}/standing", self._standing, "read", on_one, self._of_standing, BOARD_REQUIRED
            ),
        ]

    async def _ranks(self, request: Request) -> Reply[RanksBody]:
        item = read_id(request.path_params["item_id"])
        given = read_query(request, self._of_ranks)
        is_deep = "deep" not in self._board.dimensions and read_flag("deep", given.pop("deep", None))
        boards = addresses_with(self._board.keys, self._board.manifest, given)
        readings = await asyncio.gather(*map(self._source.read, boards))
        ranks: list[RankBody] = []
        for board, reading in zip(boards, readings, strict=True):
            line = reading.board_version.find(item)
            if is_deep and (found := await self._among_all(board, None, item)) and found.rank:
                line = line or Line(0, item, "", None, None, None, None)
                line = line._replace(rank=found.rank.rank, score=digits(found.rank.score))
            if line:
                ranks.append(self._rank(board, line, reading.is_stale))
        control = cache_control(self._deployment, any(reading.is_stale for reading in readings))
        return Body.of(RanksBody(item_id=item, ranks=ranks)).reply(request, control)

    def _rank(self, board: Address, line: Line, is_stale: bool) -> RankBody:
        return {
            **segment_members(board),
            "rank": line.rank,
            "score": Raw(line.score),
            "movement": line.movement,
            "previous_rank": line.previous_rank,
            **tenure_members(line, self._deployment.windows[board.window].has_finals),
            "stale": is_stale,
            **own_members(board.dimensions),  # a dimension may be called `movement`
        }

    async def _standing(self, request: Request) -> Reply[StandingBody]:
        item = read_id(request.path_params["item_id"])
        given = read_query(request, self._of_standing)
        period = self._board.take(given, PERIOD, self._board.chart(given))
        address = self._board.address(given)
        has_periods = self._deployment.windows[address.window].has_finals
        if period and not has_periods:
            raise no_periods(address.window)
        reading, found = await self._read(address, period, item)
        line = reading.board_version.find(item) if reading else None
        named = catalog_members(line.name, line.attributes) if line else await self._named(address, item)
        content: StandingBody = {
            **segment_members(address),
            "item_id": item,
            **named,
            "rank": line.rank if line else None,
            "from_rank": line.rank if line else None,
            "score": Raw(line.score) if line else None,
            "total": reading.board_version.total if reading else 0,
            "percentile": None,
            **(tenure_members(line, has_periods) if line else TenureMembers()),
            "stale": bool(reading and reading.is_stale),
        }
        if found:
            content["rank"] = found.rank.rank if found.rank else None
            content["from_rank"] = found.position
            content["score"] = digits_or_null(found.score)
            content["total"] = found.total
            content["percentile"] = found.rank.percentile if found.rank else None
            content["stale"] = found.is_stale
            if found.rank and found.rank.attributes:
                content["attributes"] = found.rank.attributes
        return Body.of(content).reply(request, cache_control(self._deployment, content["stale"]))

    async def _read(
        self, address: Address, period: str | None, item: str
    ) -> tuple[Fetched | None, _AmongAll | None]:
        """A past season is on its leaderboard before it has a final, and has that long after."""
        if period is None:
            return await self._source.read(address), await self._among_all(address, None, item)
        try:
            final = await read_final(self._source, self._lake, period, address)
        except (NoFinalError, UnavailableError):
            if found := await self._among_all(address, period, item):
                return None, found
            raise
        return final, await self._among_all(address, final.board_version.period, item)

    async def _among_all(self, address: Address, season: str | None, item: str) -> _AmongAll | None:
        """Returns None if Redis does not have every item of the board."""
        if not (every_item := self._deployment.charts[address.chart].every_item):
            return None
        questions = Questions(self._source.leaderboards, address, season)

        def plan() -> Plan[_AmongAll]:
            if rank := (yield from questions.rank(item)):
                position = (yield from questions.position(item)) if every_item.shares_ranks else rank.rank
                return _AmongAll(rank, position, digits(rank.score), rank.total, rank.stale)
            score, board = yield from together(questions.score(item), questions.leaders(1))
            return _AmongAll(None, None, None if score is None else digits(score), board.total, board.stale)

        with suppress(ParameterError, UnavailableError):
            return await self._source.ask(plan)
        return None

    async def _named(self, address: Address, item: str) -> CatalogMembers:
        keys = self._source.keys

        def plan() -> Plan[CatalogMembers]:
            tags = CatalogTags(*(yield from one("HMGET", keys.amendments, *CatalogTags._fields)))
            names, attributes = yield from together(
                read_names(keys, tags, [item]), read_attributes(keys, tags.shown_by(address.chart), [item])
            )
            return catalog_members(names.get(item), attributes.get(item))

        with suppress(UnavailableError):
            if item not in await self._source.hidden():
                return await self._source.ask(plan)
        return {}
