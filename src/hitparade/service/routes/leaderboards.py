"""Takes scores, and serves any player's rank on a board that keeps every item."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from starlette.requests import Request

from hitparade.client.leaderboards import MOST_BESIDE, MOST_FRIENDS, MOST_LEADERS, Questions
from hitparade.client.results import Leaderboard, PlayerRank
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment, Field
from hitparade.core.errors import UnknownNameError
from hitparade.service.bodies import AcceptedBody, Schema
from hitparade.service.operation import Handler, Operation
from hitparade.service.paging import cache_control
from hitparade.service.parameters import PAGING, BoardParameters, read_count, read_k, read_repeated
from hitparade.service.posted_events import NamedSchema, event_schema
from hitparade.service.renaming import Renaming, other_fields
from hitparade.service.replies import Body, RefusalError, Reply
from hitparade.service.routes.events import EventRoutes
from hitparade.serving.links import Plan

_Result = TypeVar("_Result", Leaderboard, PlayerRank)

_PATH = "/v1/leaderboards/{chart}"
_DEFAULT_W = 5
_REQUIRED = ("player", "score")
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
        if not self._charts:
            return []
        in_path = {"chart": {"type": "string", "enum": list(self._charts)}}
        values = [
            each for each in map(self._deployment.value_field, self._deployment.charts.values()) if each
        ]
        # One body describes the scores of every chart, so its `score` is any number.
        members = self._score_members(Field("score", "decimal", "score", ()), values)
        score = NamedSchema("Score", event_schema(members, _REQUIRED) | {"additionalProperties": False})
        reads: dict[str, tuple[Handler, str]] = {
            "top": (self._top, "The first players"),
            "rank": (self._rank, "A player's rank and percentile"),
            "around": (self._around, "The players either side of one"),
            "friends": (self._friends, "A player among friends"),
        }
        route = partial(Operation, in_path=in_path)
        return [
            route("POST", f"{_PATH}/scores", self._score, "write", "One score", body=score, status=202),
            *(
                route("GET", f"{_PATH}/{name}", handler, "read", summary, self._queries[name], ["player"])
                for name, (handler, summary) in reads.items()
            ),
        ]

    def _score_members(self, score: Field, left_out: Sequence[Field]) -> dict[str, Field]:
        player = self._deployment.fields["item_id"]
        return other_fields(self._deployment, left_out) | {"player": player, "score": score}

    async def _score(self, request: Request) -> Reply[AcceptedBody]:
        chart = self._chart(request)
        if (value := self._deployment.value_field(self._charts[chart])) is None:
            raise RefusalError(
                409, f"the value of {chart} is not one field: send its events to POST /v1/events"
            )
        return await self._events.take_one(request, Renaming(self._score_members(value, [value]), _REQUIRED))

    async def _top(self, request: Request) -> Reply[Leaderboard]:
        given, _, questions = self._read(request, "top")
        k = min(read_k(given.get("k")), MOST_LEADERS)
        return await self._answer(request, lambda: questions.leaders(k))

    async def _rank(self, request: Request) -> Reply[PlayerRank]:
        given, _, questions = self._read(request, "rank")
        return await self._answer(request, lambda: questions.rank(given.get("player", "")))

    async def _around(self, request: Request) -> Reply[Leaderboard]:
        given, _, questions = self._read(request, "around")
        w = read_count("w", given.get("w"), _DEFAULT_W)
        return await self._answer(request, lambda: questions.around(given.get("player", ""), w))

    async def _friends(self, request: Request) -> Reply[Leaderboard]:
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

    async def _answer(self, request: Request, plan: Callable[[], Plan[_Result | None]]) -> Reply[_Result]:
        if (found := await self._source.ask(plan)) is None:
            raise RefusalError(404, "the player is not on this board", field="player")
        body = Body.of_lookup(found, self._deployment.fields["item_id"].member)
        return body.reply(request, cache_control(self._deployment, found.stale))
