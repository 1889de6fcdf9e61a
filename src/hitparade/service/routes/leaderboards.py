"""Scores in, and any player's place on a board that keeps every item."""

from collections.abc import Callable, Mapping
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from hitparade.client.leaderboards import MOST_BESIDE, MOST_FRIENDS, MOST_LEADERS, Questions
from hitparade.client.records import lookup_fields
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.core.errors import UnknownNameError
from hitparade.core.formatting import exact_json
from hitparade.service.operation import Operation, Schema
from hitparade.service.paging import cache_control
from hitparade.service.parameters import PAGING, BoardParameters, read_count, read_k, read_repeated
from hitparade.service.renaming import Renaming
from hitparade.service.replies import Body, RefusalError
from hitparade.service.routes.events import EventRoutes
from hitparade.serving.links import Plan

_PATH = "/v1/leaderboards/{chart}"
_DEFAULT_W = 5
_PLAYER: Schema = {"type": "string", "minLength": 1}
_OWN: Mapping[str, Mapping[str, Schema]] = {
    "top": {"k": PAGING["k"]},
    "rank": {"player": _PLAYER},
    "around": {
        "player": _PLAYER,
        "w": {"type": "integer", "minimum": 0, "maximum": MOST_BESIDE, "default": _DEFAULT_W},
    },
    "friends": {"player": _PLAYER, "friend": {"type": "array", "items": _PLAYER, "maxItems": MOST_FRIENDS}},
}


class LeaderboardRoutes:
    def __init__(self, deployment: Deployment, source: AsyncSource, events: EventRoutes) -> None:
        self._deployment = deployment
        self._source = source
        self._events = events
        self._charts = {name: chart for name, chart in deployment.charts.items() if chart.every_item}
        self._board = BoardParameters(deployment)
        season: Schema = {"type": "string", "description": "A past one: its name or first day, or `previous`"}
        shared = {"window": self._board.schemas["window"], **self._board.dimensions, "season": season}
        self._queries = {name: {**shared, **own} for name, own in _OWN.items()}

    def operations(self) -> list[Operation]:
        chart = {"chart": {"type": "string", "enum": list(self._charts)}}
        reads = {
            "top": (self._top, "The first players", "Leaderboard"),
            "rank": (self._rank, "A player's rank and percentile", "PlayerRank"),
            "around": (self._around, "The players either side of one", "Leaderboard"),
            "friends": (self._friends, "A player among friends", "Leaderboard"),
        }
        operations = [
            Operation(
                *("GET", f"{_PATH}/{name}", handler, "read", summary, result),
                query=self._queries[name],
                required=("player",),
                in_path=chart,
            )
            for name, (handler, summary, result) in reads.items()
        ]
        scores = Operation(
            *("POST", f"{_PATH}/scores", self._score, "write", "One score", "Accepted"),
            body="Score",
            status=202,
            in_path=chart,
        )
        return [scores, *operations] if self._charts else []

    async def _score(self, request: Request) -> Response:
        chart = self._chart(request)
        fields = self._deployment.fields
        if (value := self._deployment.value_field(self._charts[chart])) is None:
            raise RefusalError(
                409, f"the value of {chart} is not one field: send its events to POST /v1/events"
            )
        names = {name: field for name, field in fields.items() if name not in ("item_id", value.name)}
        names |= {"player": fields["item_id"], "score": value}
        return await self._events.take_one(request, Renaming(names, required=("player", "score")))

    async def _top(self, request: Request) -> Response:
        given, _, questions = self._read(request, "top")
        k = min(read_k(given.get("k")), MOST_LEADERS)
        return await self._answer(request, lambda: questions.leaders(k))

    async def _rank(self, request: Request) -> Response:
        given, _, questions = self._read(request, "rank")
        return await self._answer(request, lambda: questions.rank(given.get("player", "")))

    async def _around(self, request: Request) -> Response:
        given, _, questions = self._read(request, "around")
        w = read_count("w", given.get("w"), _DEFAULT_W)
        return await self._answer(request, lambda: questions.around(given.get("player", ""), w))

    async def _friends(self, request: Request) -> Response:
        given, friends, questions = self._read(request, "friends")
        return await self._answer(request, lambda: questions.friends(given.get("player", ""), friends))

    def _chart(self, request: Request) -> str:
        if (chart := request.path_params["chart"]) not in self._charts:
            raise UnknownNameError("chart", chart, self._charts)
        return str(chart)

    def _read(self, request: Request, route: str) -> tuple[dict[str, str], list[str], Questions]:
        chart = self._chart(request)
        given, friends = read_repeated(request.scope["query_string"], self._queries[route], "friend")
        window = given.get("window") or self._charts[chart].windows[0].name
        season = given.pop("season", None) or None
        address = self._board.address(given | {"chart": chart, "window": window})
        return given, friends, Questions(self._source.leaderboards, address, season)

    async def _answer(self, request: Request, plan: Callable[[], Plan[Any]]) -> Response:
        if (found := await self._source.ask(plan)) is None:
            raise RefusalError(404, "the player is not on this board", field="player")
        content = lookup_fields(found, self._deployment.fields["item_id"].source)
        return Body(exact_json(content).encode()).reply(request, cache_control(self._deployment, found.stale))
