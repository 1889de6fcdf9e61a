"""Events in."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TypeVar

from starlette.requests import Request
from starlette.responses import Response

from hitparade.clock import Instant, now
from hitparade.config.model import Deployment
from hitparade.ingest.admission import LARGEST_BODY, Admission, Admitted, BodyError, Refused
from hitparade.service.metrics import EVENTS
from hitparade.service.operation import Operation
from hitparade.service.outbox import Outbox
from hitparade.service.parameters import read_query
from hitparade.service.replies import RefusalError, reply

_Verdict = TypeVar("_Verdict")

_BODY_WITHIN_S = 30
_QUICK_BYTES = 50_000


async def read_body(request: Request, largest: int = LARGEST_BODY) -> bytes:
    too_large = f"the body is larger than {largest:,} bytes"
    if request.headers.get("content-encoding", "identity") != "identity":
        raise RefusalError(415, "send the body uncompressed")
    if int(request.headers.get("content-length", 0)) > largest:
        raise RefusalError(413, too_large)
    body = bytearray()
    try:
        async with asyncio.timeout(_BODY_WITHIN_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > largest:
                    raise RefusalError(413, too_large)
    except TimeoutError:
        raise RefusalError(408, f"the body took more than {_BODY_WITHIN_S} s to arrive") from None
    return bytes(body)


class EventRoutes:
    def __init__(self, deployment: Deployment, outbox: Outbox) -> None:
        self._is_avro, self._outbox = bool(deployment.kafka.avro), outbox
        self._admission = Admission(deployment)

    def operations(self) -> list[Operation]:
        return [
            Operation(
                *("POST", "/v1/events", self._one, "write", "One event", "Accepted"), body="Event", status=202
            ),
            Operation(
                *("POST", "/v1/events:batch", self._many, "write", "An array of events", "BatchAccepted"),
                body="Events",
                status=202,
            ),
        ]

    async def _one(self, request: Request) -> Response:
        verdict = await self._judge(request, self._admission.one)
        if isinstance(verdict, Refused):
            EVENTS.labels("refused").inc()
            raise RefusalError(verdict.status, verdict.reason, field=verdict.field)
        await self._deliver([verdict])
        return reply({"event_id": verdict.event_id}, 202)

    async def _many(self, request: Request) -> Response:
        verdicts = await self._judge(request, self._admission.many)
        admitted = [each for each in verdicts if isinstance(each, Admitted)]
        refused = [
            {"index": index, "field": each.field, "reason": each.reason}
            for index, each in enumerate(verdicts)
            if isinstance(each, Refused)
        ]
        EVENTS.labels("refused").inc(len(refused))
        if refused and not admitted:
            message = f"every event is refused, the first because: {refused[0]['reason']}"
            raise RefusalError(422, message, field=refused[0]["field"], refused=refused)
        if admitted:
            await self._deliver(admitted)
        ids = [each.event_id if isinstance(each, Admitted) else None for each in verdicts]
        return reply({"accepted": len(admitted), "event_ids": ids, "refused": refused}, 202)

    async def _judge(self, request: Request, admit: Callable[[bytes, Instant], _Verdict]) -> _Verdict:
        read_query(request.scope["query_string"], ())
        if self._is_avro:
            raise RefusalError(409, "this deployment's topics hold Avro: produce to Kafka directly")
        body = await read_body(request)
        try:
            return (
                admit(body, now())
                if len(body) < _QUICK_BYTES
                else await asyncio.to_thread(admit, body, now())
            )
        except BodyError as error:
            raise RefusalError(error.status, str(error)) from None

    async def _deliver(self, events: Sequence[Admitted]) -> None:
        try:
            await self._outbox.deliver(events)
        except RefusalError as refusal:
            EVENTS.labels("unavailable" if refusal.status == 503 else "refused").inc(len(events))
            raise
        EVENTS.labels("accepted").inc(len(events))
