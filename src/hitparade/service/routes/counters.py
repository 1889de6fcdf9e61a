"""Changes counters by sending events, and reads them from Redis or else from the lake."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, cast

from starlette.requests import Request

from hitparade.client.counters import MOST_COUNTERS, Count, checked_or_error, from_lake, from_redis, read_ids
from hitparade.client.results import Counter
from hitparade.client.sources import AsyncSource
from hitparade.config.model import Deployment, Field
from hitparade.core.clock import now
from hitparade.core.errors import CounterOverflowError, HitparadeError, ParameterError, UnavailableError
from hitparade.core.formatting import seconds
from hitparade.events.clean import EXPECTED
from hitparade.events.values import as_integer
from hitparade.lake.counters import counter_hours
from hitparade.service.bodies import (
    AcceptedBody,
    CountedBody,
    CounterHistoryBody,
    CounterOrErrorBody,
    CounterPointBody,
    CountersBody,
    Schema,
)
from hitparade.service.effects import WAIT, Effects
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.paging import cache_control
from hitparade.service.parameters import TIME, read_flag, read_query, read_repeated, read_time
from hitparade.service.posted_events import NamedSchema, event_schema
from hitparade.service.renaming import Renaming, other_fields
from hitparade.service.replies import Body, RefusalError, Reply, reply
from hitparade.service.routes.events import EventRoutes, accepted
from hitparade.serving.addresses import read_id

_PATH = "/v1/counters/{id}"
_WAIT = {"wait": WAIT}
_RANGE = {"from": TIME, "to": TIME}
_IDS: Schema = {"type": "array", "items": {"type": "string", "minLength": 1}, "maxItems": MOST_COUNTERS}


class CounterRoutes:
    def __init__(
        self,
        deployment: Deployment,
        source: AsyncSource,
        lake: LakeReader,
        events: EventRoutes,
        effects: Effects,
    ) -> None:
        self._deployment = deployment
        self._source = source
        self._lake = lake
        self._events = events
        self._effects = effects
        self._members = _change_members(deployment)

    def operations(self) -> list[Operation]:
        if not self._deployment.counters:
            return []
        change: Schema = event_schema(self._members, {self._members["count"].name: 1}) | {
            "additionalProperties": False
        }
        change["properties"]["count"]["default"] = 1
        body = NamedSchema("Change", change)
        posted = partial(
            Operation,
            "POST",
            role="write",
            query=_WAIT,
            body=body,
            needs_body=False,
            status=202,
            effect=CountedBody,
        )
        return [
            posted(f"{_PATH}/increment", self._increment, summary="Add to a counter"),
            posted(f"{_PATH}/decrement", self._decrement, summary="Take from a counter"),
            Operation("GET", "/v1/counters", self._many, "read", "Many counters", {"id": _IDS}, ["id"]),
            Operation("GET", f"{_PATH}/history", self._history, "read", "A counter, hour by hour", _RANGE),
            Operation("GET", _PATH, self._one, "read", "A counter"),
        ]

    async def _increment(self, request: Request) -> Reply[AcceptedBody]:
        return await self._change(request, 1)

    async def _decrement(self, request: Request) -> Reply[AcceptedBody]:
        return await self._change(request, -1)

    async def _change(self, request: Request, sign: int) -> Reply[AcceptedBody]:
        def completed(given: dict[str, Any]) -> dict[str, Any]:
            count = _whole(given.get("count"))
            return given | {"id": request.path_params["id"], "count": str(sign * count)}

        implied = {"id": self._deployment.fields["item_id"]}
        waits = read_flag("wait", read_query(request, _WAIT).get("wait"))
        sent = await self._events.send_one(
            request, Renaming(self._members, (), implied, completed), waits=waits
        )
        item = sent.event.item_id
        read = partial(from_redis, self._source.leaderboards, [item])
        if waits and (found := await self._effects.of(sent, read)):
            return reply(CountedBody(event_id=sent.event.event_id, **_or_error(found[item])))
        return accepted(sent)

    async def _one(self, request: Request, suffix: str = "") -> Reply[Counter]:
        read_query(request)
        (count,) = await self._counts([read_id(request.path_params["id"] + suffix, "id")])
        try:
            body = Body.of_lookup(count.checked())
        except (CounterOverflowError, ParameterError) as error:
            raise RefusalError(404 if count.value is None else 409, str(error), field="id") from None
        return body.reply(request, cache_control(self._deployment, count.is_stale))

    async def _many(self, request: Request) -> Reply[CountersBody]:
        _, ids = read_repeated(request.scope["query_string"], ["id"], "id")
        counts = await self._counts(read_ids(ids))
        body = Body.of(CountersBody(counters=[_or_error(count) for count in counts]))
        return body.reply(request, cache_control(self._deployment, any(count.is_stale for count in counts)))

    async def _history(self, request: Request) -> Reply[CounterHistoryBody]:
        if not request.scope["raw_path"].endswith(b"/history"):  # the slash was encoded, so it is the id's
            return cast("Reply[Any]", await self._one(request, "/history"))
        item = read_id(request.path_params["id"], "id")
        given = read_query(request, _RANGE)
        first = read_time("from", given, self._deployment)
        last = read_time("to", given, self._deployment)
        try:
            hours = await self._lake.ask(lambda lake: counter_hours(lake, item, first, last, now()))
        except CounterOverflowError as error:
            raise RefusalError(409, str(error), field="id") from None
        points = [CounterPointBody(hour=seconds(hour), value=value, change=by) for hour, value, by in hours]
        body = Body.of(CounterHistoryBody(id=item, points=points))
        return body.reply(request, cache_control(self._deployment))

    async def _counts(self, ids: Sequence[str]) -> list[Count]:
        found: dict[str, Count] = {}
        with suppress(UnavailableError):
            found = await self._source.ask(lambda: from_redis(self._source.leaderboards, ids))
        if not found.keys() >= set(ids):
            found = await self._lake.ask(lambda lake: from_lake(lake, ids, found))
        return [found[each] for each in ids]


def _change_members(deployment: Deployment) -> dict[str, Field]:
    """Returns what the body of a change may hold: `count`, and any field but the id and the amount."""
    if not deployment.counters:
        return {}
    _, _, amount = deployment.counters
    return other_fields(deployment, [amount]) | {"count": amount}


def _whole(count: object) -> int:
    """Returns the `count` of a change, which is 1 if absent. A number with a fraction arrives as text."""
    if count is None:
        return 1
    text = str(count).strip() if type(count) in (int, str) else ""
    if not text[-1:].isdigit() or (whole := as_integer(text)) is None:
        raise RefusalError(422, f"count is not {EXPECTED['integer']}", field="count")
    return whole


def _or_error(count: Count) -> CounterOrErrorBody:
    if isinstance(error := checked_or_error(count), HitparadeError):
        return {"id": count.id, "value": None, "error": str(error)}
    as_of = seconds(count.as_of)
    return {
        "id": count.id,
        "value": count.value,
        "as_of": as_of,
        "stale": count.is_stale,
        "source": count.source,
    }
