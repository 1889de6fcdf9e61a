"""Takes scores, and serves any player's rank on a board that keeps every item."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from functools import partial
from typing import Any, TypeVar, cast

from starlette.requests import Request

from hitparade.client.leaderboards import MOST_BESIDE, MOST_FRIENDS, MOST_LEADERS, Questions
from hitparade.client.records import lookup_fields
from hitparade.client.results import Leaderboard, PlayerRank
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment, Field
from hitparade.core.errors import ParameterError, UnknownNameError
from hitparade.service.bodies import AcceptedBody, Schema, ScoredBody
from hitparade.service.effects import WAIT, Effects, Sent
from hitparade.service.examples import example_values
from hitparade.service.operation import Handler, Operation
from hitparade.service.paging import cache_control
from hitparade.service.parameters import (
    FROM_RANK,
    PAGING,
    SEARCH,
    BoardParameters,
    read_count,
    read_flag,
    read_k,
    read_query,
    read_repeated,
    read_search,
)
from hitparade.service.posted_events import NamedSchema, event_schema
from hitparade.service.renaming import Renaming, other_fields
from hitparade.service.replies import Body, RefusalError, Reply, reply
from hitparade.service.routes.events import EventRoutes, accepted
from hitparade.serving.addresses import Address
from hitparade.serving.finals.periods import period_at
from hitparade.serving.links import Plan

_Result = TypeVar("_Result", Leaderboard, PlayerRank)

_PATH = "/v1/leaderboards/{chart}"
_DEFAULT_W = 5
_MOST_SEARCHES = 32
_SMALLEST_STEP = Decimal("1e-6")  # A score is stored with six decimals.
_REQUIRED = ("player", "score")
_PLAYER: Schema = {"type": "string", "minLength": 1}
_OWN: Mapping[str, Mapping[str, Schema]] = {
    "top": {"k": PAGING["k"], "from_rank": FROM_RANK, "search": SEARCH},
    "rank": {"player": _PLAYER},
    "around": {
        "player": _PLAYER,
        "w": {"type": "integer", "minimum": 0, "maximum": MOST_BESIDE, "default": _DEFAULT_W},
    },
    "friends": {"player": _PLAYER, "friend": {"type": "array", "items": _PLAYER, "maxItems": MOST_FRIENDS}},
}


class LeaderboardRoutes:
    def __init__(
        self, deployment: Deployment, source: AsyncSource, events: EventRoutes, effects: Effects
    ) -> None:
        self._deployment = deployment
        self._source = source
        self._events = events
        self._effects = effects
        self._reading: dict[tuple[str, bytes], asyncio.Task[tuple[Body[Leaderboard], bool]]] = {}
        self._searching = asyncio.Lock()  # One at a time leaves the worker room for its other requests.
        self._searches = 0
        self._charts = {name: chart for name, chart in deployment.charts.items() if chart.every_item}
        self._board = BoardParameters(deployment)
        season: Schema = {"type": "string", "description": "A past one: its name or first day, or `previous`"}
        board = {"window": self._board.schemas["window"], **self._board.dimensions}
        self._queries = {name: {**board, "season": season, **own} for name, own in _OWN.items()}
        self._of_score = {"wait": WAIT, **board}

    def operations(self) -> list[Operation]:
        if not self._charts:
            return []
        in_path = {"chart": {"type": "string", "enum": list(self._charts)}}
        values = [
            each for each in map(self._deployment.value_field, self._deployment.charts.values()) if each
        ]
        # One body describes the scores of every chart, so its `score` is any number.
        members = self._score_members(Field("score", "decimal", "score", ()), values)
        example = example_values(self._deployment, next(iter(self._charts.values()))) | {"score": 100}
        schema = event_schema(members, example, _REQUIRED) | {"additionalProperties": False}
        posted = partial(Operation, body=NamedSchema("Score", schema), status=202, effect=ScoredBody)
        reads: dict[str, tuple[Handler, str]] = {
            "top": (self._top, "The first players"),
            "rank": (self._rank, "A player's rank and percentile"),
            "around": (self._around, "The players either side of one"),
            "friends": (self._friends, "A player among friends"),
        }
        route = partial(Operation, in_path=in_path)
        return [
            posted(
                "POST", f"{_PATH}/scores", self._score, "write", "One score", self._of_score, in_path=in_path
            ),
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
        given = read_query(request, self._of_score)
        waits = read_flag("wait", self._board.take(given, "wait", chart))
        if given and not waits:
            raise ParameterError("these say which rank to wait for: add wait=true", next(iter(given)))
        address = self._address(chart, given) if waits else None
        posted: dict[str, Any] = {}

        def noted(body: dict[str, Any]) -> dict[str, Any]:
            posted.update(body)
            return body

        renaming = Renaming(self._score_members(value, [value]), _REQUIRED, completed=noted)
        sent = await self._events.send_one(request, renaming, waits=waits)
        rank = await self._effects.of(sent, partial(self._rank_after, sent, address)) if address else None
        if rank and _may_include(rank.score, posted["score"], self._charts[chart].measure):
            return reply(cast(ScoredBody, {"event_id": sent.event.event_id, **lookup_fields(rank)}))
        return accepted(sent)

    def _rank_after(self, sent: Sent, address: Address) -> Plan[PlayerRank | None]:
        """A late score is ranked in the season that it lands in."""
        window = self._deployment.windows[address.window]
        season = (
            period_at(window, sent.event.ts + 1, self._deployment.timezone).name
            if window.has_finals
            else None
        )
        return Questions(self._source.leaderboards, address, season).rank(sent.event.item_id)

    async def _top(self, request: Request) -> Reply[Leaderboard]:
        """The pages of all who watch a board ask at one moment, so they share the read that is under way."""
        key = request.path_params["chart"], request.scope["query_string"]
        if (reading := self._reading.get(key)) is None:
            reading = self._reading[key] = asyncio.create_task(self._read_top(request))
            reading.add_done_callback(lambda _: self._reading.pop(key))
        return self._reply(request, *await asyncio.shield(reading))

    async def _read_top(self, request: Request) -> tuple[Body[Leaderboard], bool]:
        given, _, questions = self._read(request, "top")
        k = min(read_k(given.get("k")), MOST_LEADERS)
        take = partial(self._board.take, given, chart=self._chart(request))
        first = read_k(take("from_rank"), 1, "from_rank")
        if not (search := read_search(take("search"))):
            return await self._ask(lambda: questions.leaders(k, first))
        if first > 1:
            raise ParameterError("give from_rank or search, and not both", "from_rank")
        if self._searches >= _MOST_SEARCHES:
            raise RefusalError(503, "too many searches are waiting")
        self._searches += 1
        try:
            async with self._searching:
                return await self._ask(lambda: questions.search(search, k))
        finally:
            self._searches -= 1

    async def _rank(self, request: Request) -> Reply[PlayerRank]:
        given, _, questions = self._read(request, "rank")
        player = given.get("player", "")
        return self._reply(request, *await self._ask(lambda: questions.rank(player)))

    async def _around(self, request: Request) -> Reply[Leaderboard]:
        given, _, questions = self._read(request, "around")
        w = read_count("w", given.get("w"), _DEFAULT_W)
        player = given.get("player", "")
        return self._reply(request, *await self._ask(lambda: questions.around(player, w)))

    async def _friends(self, request: Request) -> Reply[Leaderboard]:
        given, friends, questions = self._read(request, "friends")
        return self._reply(
            request, *await self._ask(lambda: questions.friends(given.get("player", ""), friends))
        )

    def _chart(self, request: Request) -> str:
        if (chart := request.path_params["chart"]) not in self._charts:
            raise UnknownNameError("chart", chart, self._charts)
        return str(chart)

    def _read(self, request: Request, route: str) -> tuple[dict[str, str], list[str], Questions]:
        chart = self._chart(request)
        given, friends = read_repeated(request.scope["query_string"], self._queries[route], "friend")
        season = given.pop("season", None) or None
        return given, friends, Questions(self._source.leaderboards, self._address(chart, given), season)

    def _address(self, chart: str, given: Mapping[str, str]) -> Address:
        window = given.get("window") or self._charts[chart].windows[0].name
        return self._board.address({**given, "chart": chart, "window": window})

    async def _ask(self, plan: Callable[[], Plan[_Result | None]]) -> tuple[Body[_Result], bool]:
        """Returns the body, and whether it is stale."""
        if (found := await self._source.ask(plan)) is None:
            raise RefusalError(404, "the player is not on this board", field="player")
        return Body.of_lookup(found, self._deployment.fields["item_id"].member), found.stale

    def _reply(self, request: Request, body: Body[_Result], is_stale: bool) -> Reply[_Result]:
        return body.reply(request, cache_control(self._deployment, is_stale))


def _may_include(standing: Decimal, posted: object, measure: str) -> bool:
    """Says whether a player with that score can have this one counted. One that is held for review is not."""
    try:
        gap = standing - Decimal(str(posted))
    except InvalidOperation:
        return True
    is_better = {"max": gap > 0, "min": gap < 0, "last": False, "sum": True}[measure]
    return is_better or abs(gap) < _SMALLEST_STEP
