"""Serves past boards and ranks from the lake's snapshots."""

from starlette.requests import Request

from hitparade.client.memory import Fetched
from hitparade.config.model import Deployment
from hitparade.core.clock import now
from hitparade.core.errors import ParameterError
from hitparade.lake.moderation import read_moderation
from hitparade.service.bodies import BoardBody, RankHistoryBody, Schema
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.paging import PageQuery, Pager, cache_control
from hitparade.service.parameters import (
    BOARD_REQUIRED,
    PAGING,
    TIME,
    BoardParameters,
    read_flag,
    read_k,
    read_query,
    read_time,
)
from hitparade.service.past import board_version_at, rank_history
from hitparade.service.replies import Body, Reply
from hitparade.serving.addresses import Address, read_id
from hitparade.serving.finals.periods import no_periods

_FINALS: Schema = {"type": "boolean", "default": False, "description": "Only the final board of each period"}


class HistoryRoutes:
    def __init__(self, deployment: Deployment, lake: LakeReader, pager: Pager) -> None:
        self._deployment = deployment
        self._lake = lake
        self._pager = pager
        self._board = BoardParameters(deployment)
        self._of_board = {**self._board.schemas, "at": TIME, **PAGING}
        self._of_item = {"since": TIME, "until": TIME, "finals": _FINALS, **self._board.schemas}

    def operations(self) -> list[Operation]:
        of_board = "The last snapshot at or before `at`"
        of_item = "An item's rank in each snapshot"
        item_path = "/v1/items/{item_id}/history"
        return [
            Operation("GET", "/v1/history", self._snapshot, "read", of_board, self._of_board, BOARD_REQUIRED),
            Operation("GET", item_path, self._item, "read", of_item, self._of_item, BOARD_REQUIRED),
        ]

    async def _snapshot(self, request: Request) -> Reply[BoardBody]:
        given = read_query(request, self._of_board)
        when = f"at {given.get('at')}"
        query = PageQuery(self._board.address(given), read_k(given.get("k")), given.get("cursor"), when)
        asked = read_time("at", given, self._deployment)
        at = now() if asked is None else asked

        async def read(address: Address) -> Fetched:
            return Fetched(await self._lake.ask(lambda lake: board_version_at(lake, address, at)))

        body, _ = await self._pager.page(query, read, self._hidden)
        return body.reply(request, cache_control(self._deployment))

    async def _hidden(self) -> frozenset[str]:
        return (await self._lake.ask(read_moderation)).hidden

    async def _item(self, request: Request) -> Reply[RankHistoryBody]:
        item = read_id(request.path_params["item_id"])
        given = read_query(request, self._of_item)
        address = self._board.address(given)
        # A dimension that is called `since`, `until` or `finals` takes that parameter.
        times = {name: text for name, text in given.items() if name not in self._board.dimensions}
        since = read_time("since", times, self._deployment)
        until = read_time("until", times, self._deployment)
        if since is not None and until is not None and since > until:
            raise ParameterError("since is after until", "since")
        finals = read_flag("finals", times.get("finals"))
        if finals and not self._deployment.windows[address.window].has_finals:
            raise no_periods(address.window, "finals")
        found = await self._lake.ask(
            lambda lake: rank_history(lake, address, item, since, until, finals=finals)
        )
        return Body.of(found).reply(request, cache_control(self._deployment))
