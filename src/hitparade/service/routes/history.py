"""Past boards, from the lake's snapshots."""

from starlette.requests import Request
from starlette.responses import Response

from hitparade.client.memory import Fetched
from hitparade.config.model import Deployment
from hitparade.core.clock import now
from hitparade.core.errors import ParameterError
from hitparade.lake.moderation import read_moderation
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.paging import PageQuery, Pager, cache_control
from hitparade.service.parameters import PAGING, TIME, BoardParameters, read_k, read_query, read_time
from hitparade.service.past import board_version_at, rank_history
from hitparade.service.replies import Body
from hitparade.serving.addresses import Address, read_id


class HistoryRoutes:
    def __init__(self, deployment: Deployment, lake: LakeReader, pager: Pager) -> None:
        self._deployment = deployment
        self._lake = lake
        self._pager = pager
        self._board = BoardParameters(deployment)
        self._of_board = {**self._board.schemas, "at": TIME, **PAGING}
        self._of_item = {"since": TIME, "until": TIME, **self._board.schemas}

    def operations(self) -> list[Operation]:
        return [
            Operation(
                *(
                    "GET",
                    "/v1/history",
                    self._snapshot,
                    "read",
                    "The last snapshot at or before `at`",
                    "Board",
                ),
                query=self._of_board,
                required=("chart", "window"),
            ),
            Operation(
                *(
                    "GET",
                    "/v1/items/{item_id}/history",
                    self._item,
                    "read",
                    "An item's rank in each snapshot",
                ),
                result="RankHistory",
                query=self._of_item,
                required=("chart", "window"),
            ),
        ]

    async def _snapshot(self, request: Request) -> Response:
        given = read_query(request.scope["query_string"], self._of_board)
        when = f"at {given.get('at')}"
        query = PageQuery(self._board.address(given), read_k(given.get("k")), given.get("cursor"), when)
        at = read_time("at", given["at"], self._deployment) if given.get("at") else now()

        async def read(address: Address) -> Fetched:
            return Fetched(await self._lake.ask(lambda lake: board_version_at(lake, address, at)))

        body, _ = await self._pager.page(query, read, self._hidden)
        return body.reply(request, cache_control(self._deployment))

    async def _hidden(self) -> frozenset[str]:
        return (await self._lake.ask(read_moderation)).hidden

    async def _item(self, request: Request) -> Response:
        item = read_id(request.path_params["item_id"])
        given = read_query(request.scope["query_string"], self._of_item)
        address = self._board.address(given)
        since, until = (
            read_time(name, given[name], self._deployment)
            if given.get(name) and name not in self._board.dimensions
            else None
            for name in ("since", "until")
        )
        if since is not None and until is not None and since > until:
            raise ParameterError("since is after until", "since")
        found = await self._lake.ask(lambda lake: rank_history(lake, address, item, since, until))
        segment = {"item_id": item, "chart": address.chart, "window": address.window, **address.dimensions}
        return Body.of(segment | found).reply(request, cache_control(self._deployment))
