"""What needs the admin token."""

from decimal import Decimal

from starlette.requests import Request
from starlette.responses import Response

from hitparade.core.clock import epoch_seconds
from hitparade.lake.quarantine import rejects_by_reason
from hitparade.lake.review import held_events
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.parameters import PAGING, read_k, read_query
from hitparade.service.replies import number, reply

_MOST_HELD = 10_000


class AdminRoutes:
    def __init__(self, lake: LakeReader) -> None:
        self._lake = lake

    def operations(self) -> list[Operation]:
        return [
            Operation("GET", "/v1/admin/quarantine", self._rejects, "admin", "Rejects by reason", "Rejects"),
            Operation(
                *("GET", "/v1/admin/review", self._held, "admin", "The oldest events that are held", "Held"),
                query={"k": PAGING["k"]},
            ),
        ]

    async def _held(self, request: Request) -> Response:
        k = min(read_k(read_query(request.scope["query_string"], ["k"]).get("k")), _MOST_HELD)
        total, events = await self._lake.ask(lambda lake: held_events(lake, k))
        held = [
            {name: number(value) if isinstance(value, Decimal) else value for name, value in event.items()}
            | {"ts": number(epoch_seconds(event["ts"]))}
            for event in events
        ]
        return reply({"total": total, "events": held})

    async def _rejects(self, request: Request) -> Response:
        read_query(request.scope["query_string"], ())
        reasons = [
            vars(each)
            | {name: number(epoch_seconds(vars(each)[name])) for name in ("first_arrival", "last_arrival")}
            for each in await self._lake.ask(rejects_by_reason)
        ]
        return reply({"reasons": reasons})
