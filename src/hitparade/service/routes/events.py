"""Takes posted events, and sends the valid ones to Kafka."""

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

from starlette.requests import Request

from hitparade.config.model import Deployment
from hitparade.core.clock import Instant, now
from hitparade.events.http.bodies import LARGEST_BODY, LONGEST_BATCH, BodyError, single_event
from hitparade.service.admission import Admission, Admitted, Refused
from hitparade.service.bodies import AcceptedBody, BatchAcceptedBody, RefusedBody
from hitparade.service.buffer import Claim
from hitparade.service.effects import Sent
from hitparade.service.examples import example_values
from hitparade.service.gathering import Gathering
from hitparade.service.metrics import EVENTS
from hitparade.service.operation import Operation
from hitparade.service.outbox import Acknowledgement, Outbox, deadline_from_now
from hitparade.service.parameters import read_query
from hitparade.service.posted_events import NamedSchema, event_schema
from hitparade.service.reading import read_body
from hitparade.service.renaming import Renaming
from hitparade.service.replies import RefusalError, Reply, reply

_Verdicts: TypeAlias = list[Admitted | Refused]
_Admit: TypeAlias = Callable[[bytes, Instant], _Verdicts]
_AdmitSmall: TypeAlias = Callable[[bytes], Awaitable[_Verdicts]]

_TOO_LARGE = Refused(None, "larger than the Kafka topic allows", 413)
_QUICK_BYTES = 50_000


def accepted(sent: Sent) -> Reply[AcceptedBody]:
    return reply({"event_id": sent.event.event_id}, 202)


class EventRoutes:
    def __init__(self, deployment: Deployment, outbox: Outbox) -> None:
        self._deployment = deployment
        self._outbox = outbox
        self._admission = Admission(deployment)
        self._thread = ThreadPoolExecutor(1, "admission")
        self._gathering = Gathering(self._admission)

    def operations(self) -> list[Operation]:
        fields = self._deployment.fields
        members = {each.source: each for field in fields.values() for each in field.part_sources or [field]}
        example = example_values(self._deployment, next(iter(self._deployment.charts.values())))
        schema = event_schema(members, example, [fields["item_id"].source], self._deployment.each)
        event = NamedSchema("Event", schema)
        events = NamedSchema("Events", {"type": "array", "items": event.reference, "maxItems": LONGEST_BATCH})
        return [
            Operation("POST", "/v1/events", self._one, "write", "One event", body=event, status=202),
            Operation(
                "POST", "/v1/events:batch", self._many, "write", "An array of events", body=events, status=202
            ),
        ]

    async def send_one(
        self, request: Request, renaming: Renaming | None = None, *, waits: bool = False
    ) -> Sent:
        def admit(body: bytes, arrival: Instant) -> _Verdicts:
            return [self._admission.one(renaming.event(body) if renaming else body, arrival)]

        async def admit_small(body: bytes) -> _Verdicts:
            return [await self._gathering.judge(single_event(renaming.event(body) if renaming else body))]

        (verdict,), delivery = await self._take(request, admit, admit_small, waits=waits)
        if isinstance(verdict, Refused):
            verdict = renaming.refusal(verdict) if renaming else verdict
            raise RefusalError(verdict.status, verdict.reason, field=verdict.field)
        return Sent(verdict, delivery.position)

    async def _one(self, request: Request) -> Reply[AcceptedBody]:
        read_query(request)
        return accepted(await self.send_one(request))

    async def _many(self, request: Request) -> Reply[BatchAcceptedBody]:
        read_query(request)
        verdicts, _ = await self._take(request, self._admission.many)
        refused: list[RefusedBody] = [
            {"index": index, "field": each.field, "reason": each.reason}
            for index, each in enumerate(verdicts)
            if isinstance(each, Refused)
        ]
        if refused and len(refused) == len(verdicts):
            message = f"every event is refused, the first because: {refused[0]['reason']}"
            raise RefusalError(422, message, field=refused[0]["field"], refused=refused)
        ids = [each.event_id if isinstance(each, Admitted) else None for each in verdicts]
        return reply({"accepted": len(verdicts) - len(refused), "event_ids": ids, "refused": refused}, 202)

    async def _take(
        self, request: Request, admit: _Admit, admit_small: _AdmitSmall | None = None, *, waits: bool = False
    ) -> tuple[_Verdicts, Acknowledgement]:
        """Returns a verdict for each event of the body, once Kafka has the admitted ones."""
        if self._deployment.source:
            raise RefusalError(409, "this deployment reads a table or a folder: add the events there")
        if self._deployment.kafka.has_schemas:
            held = self._deployment.kafka.format.title()
            raise RefusalError(409, f"this deployment's topics hold {held}: produce to Kafka directly")
        with Claim(self._outbox.buffer) as claim:
            body = await read_body(request, LARGEST_BODY, claim.grow)
            deadline = deadline_from_now()
            verdicts = await self._judge(body, admit, admit_small, deadline)
            admitted = [each for each in verdicts if isinstance(each, Admitted)]
            try:
                delivery = (
                    await self._outbox.deliver(admitted, claim, deadline, waits=waits)
                    if admitted
                    else Acknowledgement()
                )
            except RefusalError:
                EVENTS.labels("unavailable").inc(len(admitted))
                raise
        too_large = delivery.too_large
        EVENTS.labels("accepted").inc(len(admitted) - len(too_large))
        EVENTS.labels("refused").inc(len(verdicts) - len(admitted) + len(too_large))
        if too_large:
            verdicts = [_TOO_LARGE if each in too_large else each for each in verdicts]
        return verdicts, delivery

    async def _judge(
        self, body: bytes, admit: _Admit, admit_small: _AdmitSmall | None, deadline: float
    ) -> _Verdicts:
        try:
            if len(body) < _QUICK_BYTES:
                return await admit_small(body) if admit_small else admit(body, now())
            async with asyncio.timeout_at(deadline):
                return await asyncio.get_running_loop().run_in_executor(self._thread, admit, body, now())
        except BodyError as error:
            raise RefusalError(error.status, str(error)) from None
        except TimeoutError:
            raise RefusalError(503, "this worker is too busy: send the events again") from None
