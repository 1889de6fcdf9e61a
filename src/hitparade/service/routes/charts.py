"""Serves the current and the final boards, and describes the deployment's charts."""

import asyncio
import re
from functools import lru_cache, partial

from msgspec import Raw
from starlette.requests import Request

from hitparade.client.memory import Fetched
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.config.windows import Window
from hitparade.core.clock import SECOND
from hitparade.core.errors import HitparadeError, UnavailableError
from hitparade.service.bodies import (
    BoardBody,
    ChartBody,
    DimensionsBody,
    ManifestBody,
    RankBody,
    RanksBody,
    Schema,
    own_members,
)
from hitparade.service.dimension_values import MOST_VALUES, DimensionValues
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.paging import PageQuery, Pager, cache_control, segment_members, tenure_members
from hitparade.service.parameters import (
    BOARD_REQUIRED,
    PAGING,
    BoardParameters,
    read_k,
    read_query,
    read_repeated,
)
from hitparade.service.replies import Body, Reply
from hitparade.serving.absence import UndefinedBoardError
from hitparade.serving.addresses import Address, addresses_with, read_id
from hitparade.serving.finals.archive import stored_final
from hitparade.serving.finals.periods import PERIOD, NoFinalError, no_periods

_PERIOD: Schema = {
    "type": "string",
    "description": "A final board: `previous`, or a period's name or first day",
}


class ChartRoutes:
    def __init__(self, deployment: Deployment, source: AsyncSource, lake: LakeReader, pager: Pager) -> None:
        self._deployment = deployment
        self._source = source
        self._lake = lake
        self._pager = pager
        self._board = BoardParameters(deployment)
        self._values = DimensionValues(source, self._board.manifest)
        self._page_parameters = {**self._board.schemas, **PAGING}
        self._page_parameters.setdefault(PERIOD, _PERIOD)
        self._page_query = lru_cache(maxsize=2000)(self._read_page_query)
        self._described = Body.of(_describe(deployment))

    def operations(self) -> list[Operation]:
        chart = {"chart": self._board.schemas["chart"]}
        page = self._page_parameters
        dimensions = self._board.dimensions
        return [
            Operation("GET", "/v1/charts", self._chart, "read", "A page of one board", page, BOARD_REQUIRED),
            Operation(
                "GET", "/v1/items/{item_id}/ranks", self._ranks, "read", "Where an item stands", dimensions
            ),
            Operation("GET", "/v1/manifest", self._manifest, "read", "The charts and windows"),
            Operation(
                "GET",
                "/v1/dimensions",
                self._dimensions,
                "read",
                "A chart's dimension values",
                chart,
                ["chart"],
            ),
        ]

    async def _chart(self, request: Request) -> Reply[BoardBody]:
        query, period = self._page_query(request.scope["query_string"])
        read = self._source.read if period is None else partial(self._final, period)
        body, is_stale = await self._pager.page(query, read, self._source.hidden)
        return body.reply(request, cache_control(self._deployment, is_stale))

    def _read_page_query(self, query: bytes) -> tuple[PageQuery, str | None]:
        given, _ = read_repeated(query, self._page_parameters)
        # On a chart with a dimension that is called `period`, the parameter is that dimension's.
        is_dimension = PERIOD in self._deployment.charts[self._board.chart(given)].by
        period = None if is_dimension else given.pop(PERIOD, None) or None
        page = PageQuery(self._board.address(given), read_k(given.get("k")), given.get("cursor"))
        if period is None:
            return page, None
        if not self._deployment.windows[page.address.window].has_finals:
            raise no_periods(page.address.window)
        return page._replace(when=f"period {period}"), period

    async def _final(self, period: str, address: Address) -> Fetched:
        try:
            return await self._source.ask(lambda: self._source.memory.fetch_final(address, period))
        except UndefinedBoardError:
            raise
        except (UnavailableError, NoFinalError) as error:
            refusal = error
        try:
            return Fetched(await self._lake.ask(lambda lake: stored_final(lake, address, period)))
        except HitparadeError as error:
            # A service that cannot reach the lake still knows from Redis that a period is open.
            stands = isinstance(refusal, NoFinalError) and not isinstance(error, NoFinalError)
            raise refusal if stands else error from None

    async def _ranks(self, request: Request) -> Reply[RanksBody]:
        item = read_id(request.path_params["item_id"])
        given = read_query(request, self._board.dimensions)
        boards = addresses_with(self._board.keys, self._board.manifest, given)
        readings = await asyncio.gather(*map(self._source.read, boards))
        ranks: list[RankBody] = [
            {
                **segment_members(board),
                "rank": line.rank,
                "score": Raw(line.score),
                "movement": line.movement,
                "previous_rank": line.previous_rank,
                **tenure_members(line, self._deployment.windows[board.window].has_finals),
                "stale": reading.is_stale,
                **own_members(board.dimensions),  # a dimension may be called `movement`
            }
            for board, reading in zip(boards, readings, strict=True)
            if (line := reading.board_version.find(item))
        ]
        control = cache_control(self._deployment, any(reading.is_stale for reading in readings))
        return Body.of(RanksBody(item_id=item, ranks=ranks)).reply(request, control)

    async def _manifest(self, request: Request) -> Reply[ManifestBody]:
        read_query(request)
        return self._described.reply(request, cache_control(self._deployment))

    async def _dimensions(self, request: Request) -> Reply[DimensionsBody]:
        chart = self._board.chart(read_query(request, ["chart"]))
        found = await self._values.of(chart)
        content: DimensionsBody = {
            "chart": chart,
            "dimensions": {name: values[:MOST_VALUES] for name, values in found.items()},
            "truncated": any(len(values) > MOST_VALUES for values in found.values()),
        }
        return Body.of(content).reply(request, cache_control(self._deployment))


def _describe(deployment: Deployment) -> ManifestBody:
    charts: list[ChartBody] = [
        {
            "name": chart.name,
            "measure": chart.measure,
            "by": chart.by,
            "rollup": chart.rollup,
            "windows": [{"name": w.name, "kind": _kind(w), "length": chart.length(w)} for w in chart.windows],
        }
        for chart in deployment.charts.values()
    ]
    return {
        "name": deployment.name,
        "title": deployment.service.title,
        "tick_seconds": deployment.stream.tick // SECOND,
        "charts": charts,
    }


def _kind(window: Window) -> str:
    """Returns the window's kind as the deployment file spells it."""
    return re.sub(r"(?<=.)(?=[A-Z])", "_", type(window.kind).__name__.removeprefix("Recurring")).lower()
