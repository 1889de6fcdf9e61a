"""Serves the current and the final boards, and describes the deployment's charts."""

from functools import lru_cache, partial

from starlette.requests import Request

from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.service.bodies import (
    BoardBody,
    BoardUpdateBody,
    DimensionsBody,
    ManifestBody,
)
from hitparade.service.description import describe
from hitparade.service.dimension_values import MOST_VALUES, DimensionValues
from hitparade.service.finals import PERIOD_SCHEMA, read_final
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.paging import PageQuery, Pager, cache_control
from hitparade.service.parameters import (
    BOARD_REQUIRED,
    FROM_RANK,
    PAGING,
    SEARCH,
    BoardParameters,
    read_k,
    read_query,
    read_repeated,
    read_search,
)
from hitparade.service.replies import Body, EventStream, Reply
from hitparade.service.subscriptions import LivePage, Subscriptions
from hitparade.serving.finals.periods import PERIOD, no_periods


class ChartRoutes:
    def __init__(
        self,
        deployment: Deployment,
        source: AsyncSource,
        lake: LakeReader,
        pager: Pager,
        subscriptions: Subscriptions,
    ) -> None:
        self._deployment = deployment
        self._source = source
        self._lake = lake
        self._pager = pager
        self._subscriptions = subscriptions
        self._board = BoardParameters(deployment)
        self._values = DimensionValues(source, self._board.manifest)
        schemas = self._board.schemas
        # A dimension's own schema wins over a parameter of the same name.
        self._of_updates = {**schemas, "k": PAGING["k"], "from_rank": FROM_RANK, "search": SEARCH, **schemas}
        self._of_page = {**self._of_updates, **PAGING, PERIOD: PERIOD_SCHEMA, **schemas}
        self._page_query = lru_cache(maxsize=2000)(self._read_page_query)
        self._described = Body.of(
            ManifestBody(
                name=deployment.name,
                **describe(deployment, deployment.charts.values()),
                has_feed=deployment.service.popular is not None,
            )
        )

    def operations(self) -> list[Operation]:
        chart = {"chart": self._board.schemas["chart"]}
        get = partial(Operation, "GET")
        updates = "A page of one board, whenever it is published"
        return [
            get("/v1/charts", self._chart, "read", "A page of one board", self._of_page, BOARD_REQUIRED),
            get("/v1/charts/updates", self._updates, "read", updates, self._of_updates, BOARD_REQUIRED),
            get("/v1/manifest", self._manifest, "read", "The charts and windows"),
            get("/v1/dimensions", self._dimensions, "read", "A chart's dimension values", chart, ["chart"]),
        ]

    async def _chart(self, request: Request) -> Reply[BoardBody]:
        query, period = self._page_query(request.scope["query_string"])
        read = self._source.read if period is None else partial(read_final, self._source, self._lake, period)
        body, is_stale = await self._pager.page(query, read, self._source.hidden)
        return body.reply(request, cache_control(self._deployment, is_stale))

    async def _updates(self, request: Request) -> EventStream[BoardUpdateBody]:
        read_query(request, self._of_updates)
        query, _ = self._page_query(request.scope["query_string"])

        async def read() -> LivePage:
            return self._pager.reading(query, await self._source.read(query.address))

        return self._subscriptions.open(request, query, read)

    def _read_page_query(self, query: bytes) -> tuple[PageQuery, str | None]:
        given, _ = read_repeated(query, self._of_page)
        take = partial(self._board.take, given, chart=self._board.chart(given))
        period = take(PERIOD)
        first = read_k(take("from_rank"), 1, "from_rank")
        search = read_search(take("search"))
        address = self._board.address(given)
        page = PageQuery(address, read_k(given.get("k")), given.get("cursor"), first=first, search=search)
        if period is None:
            return page, None
        if not self._deployment.windows[address.window].has_finals:
            raise no_periods(address.window)
        return page._replace(when=f"period {period}"), period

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
