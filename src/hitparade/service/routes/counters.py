"""Counters: changed by events, and read from Redis or else through the lake."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from starlette.requests import Request
from starlette.responses import Response

from hitparade.client.counters import MOST_COUNTERS, Count, from_lake, from_redis, read_ids
from hitparade.client.records import lookup_fields
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment
from hitparade.core.clock import SECOND, now
from hitparade.core.errors import CounterOverflowError, ParameterError, UnavailableError
from hitparade.core.formatting import exact_json
from hitparade.events.clean import EXPECTED
from hitparade.events.values import as_integer
from hitparade.lake.counters import counter_hours
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation, Schema
from hitparade.service.paging import cache_control
from hitparade.service.parameters import TIME, read_query, read_repeated, read_time
from hitparade.service.renaming import Renaming
from hitparade.service.replies import Body, RefusalError
from hitparade.service.routes.events import EventRoutes
from hitparade.serving.addresses import read_id

_PATH = "/v1/counters/{id}"
_RANGE = {"from": TIME, "to": TIME}
_IDS: Schema = {"type": "array", "items": {"type": "string", "minLength": 1}, "maxItems": MOST_COUNTERS}


class CounterRoutes:
    def __init__(
        self, deployment: Deployment, source: AsyncSource, lake: LakeReader, events: EventRoutes
    ) -> None:
        self._deployment = deployment
        self._source = source
        self._lake = lake
        self._events = events

    def operations(self) -> list[Operation]:
        if not self._deployment.counters:
            return []
        changes = {"increment": (self._increment, "Add to"), "decrement": (self._decrement, "Take from")}
        return [
            *(
                Operation(
                    *("POST", f"{_PATH}/{name}", handler, "write", f"{verb} a counter", "Accepted"),
                    body="Change",
                    needs_body=False,
                    status=202,
                )
                for name, (handler, verb) in changes.items()
            ),
            Operation(
                *("GET", "/v1/counters", self._many, "read", "Many counters", "Counters"),
                query={"id": _IDS},
                required=("id",),
            ),
            Operation(
                *(
                    "GET",
                    f"{_PATH}/history",
                    self._history,
                    "read",
                    "A counter, hour by hour",
                    "CounterHistory",
                ),
                query=_RANGE,
            ),
            Operation("GET", _PATH, self._one, "read", "A counter", "Counter"),
        ]

    async def _increment(self, request: Request) -> Response:
        return await self._change(request, 1)

    async def _decrement(self, request: Request) -> Response:
        return await self._change(request, -1)

    async def _change(self, request: Request, sign: int) -> Response:
        assert self._deployment.counters
        fields = self._deployment.fields
        amount = self._deployment.counters[2]
        names = {name: field for name, field in fields.items() if name not in ("item_id", amount.name)}

        def completed(given: dict[str, Any]) -> dict[str, Any]:
            count = _whole(given.get("count"))
            return given | {"id": request.path_params["id"], "count": str(sign * count)}

        renaming = Renaming(names | {"count": amount}, implied={"id": fields["item_id"]}, completed=completed)
        return await self._events.take_one(request, renaming)

    async def _one(self, request: Request, suffix: str = "") -> Response:
        read_query(request.scope["query_string"], ())
        (count,) = await self._counts([read_id(request.path_params["id"] + suffix, "id")])
        try:
            return self._reply(request, lookup_fields(count.checked()), count.is_stale)
        except (CounterOverflowError, ParameterError) as error:
            raise RefusalError(404 if count.value is None else 409, str(error), field="id") from None

    async def _many(self, request: Request) -> Response:
        _, ids = read_repeated(request.scope["query_string"], ["id"], "id")
        counts = await self._counts(read_ids(ids))
        content = {"counters": [_or_error(count) for count in counts]}
        return self._reply(request, content, any(count.is_stale for count in counts))

    async def _history(self, request: Request) -> Response:
        if not request.scope["raw_path"].endswith(b"/history"):  # the slash was encoded, so it is the id's
            return await self._one(request, "/history")
        item = read_id(request.path_params["id"], "id")
        given = read_query(request.scope["query_string"], _RANGE)
        first, last = (read_time(n, given[n], self._deployment) if given.get(n) else None for n in _RANGE)
        try:
            hours = await self._lake.ask(lambda lake: counter_hours(lake, item, first, last, now()))
        except CounterOverflowError as error:
            raise RefusalError(409, str(error), field="id") from None
        points = [{"hour": hour // SECOND, "value": value, "change": change} for hour, value, change in hours]
        return self._reply(request, {"id": item, "points": points}, is_stale=False)

    async def _counts(self, ids: Sequence[str]) -> list[Count]:
        found: dict[str, Count] = {}
        with suppress(UnavailableError):
            found = await self._source.ask(lambda: from_redis(self._source.leaderboards, ids))
        if not found.keys() >= set(ids):
            found = await self._lake.ask(lambda lake: from_lake(lake, ids, found))
        return [found[each] for each in ids]

    def _reply(self, request: Request, content: object, is_stale: bool) -> Response:
        return Body(exact_json(content).encode()).reply(request, cache_control(self._deployment, is_stale))


def _whole(count: object) -> int:
    """A number with a fraction arrives as its text."""
    if count is None:
        return 1
    text = str(count).strip() if type(count) in (int, str) else ""
    if not text[-1:].isdigit() or (whole := as_integer(text)) is None:
        raise RefusalError(422, f"count is not {EXPECTED['integer']}", field="count")
    return whole


def _or_error(count: Count) -> dict[str, Any]:
    try:
        return lookup_fields(count.checked())
    except (CounterOverflowError, ParameterError) as error:
        return {"id": count.id, "value": None, "error": str(error)}
