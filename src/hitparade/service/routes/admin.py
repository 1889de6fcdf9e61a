"""Shows an admin the quarantine, and the events that are held for review."""

from starlette.requests import Request

from hitparade.core.formatting import seconds
from hitparade.lake.quarantine import rejects_by_reason
from hitparade.lake.review import held_events
from hitparade.service.bodies import HeldBody, HeldEventBody, ReasonBody, RejectsBody, own_members
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.parameters import PAGING, read_k, read_query
from hitparade.service.replies import Reply, reply

_MOST_HELD = 10_000
_K = {"k": PAGING["k"]}


class AdminRoutes:
    def __init__(self, lake: LakeReader) -> None:
        self._lake = lake

    def operations(self) -> list[Operation]:
        return [
            Operation("GET", "/v1/admin/quarantine", self._rejects, "admin", "Rejects by reason"),
            Operation("GET", "/v1/admin/review", self._held, "admin", "The oldest events that are held", _K),
        ]

    async def _held(self, request: Request) -> Reply[HeldBody]:
        k = min(read_k(read_query(request, _K).get("k")), _MOST_HELD)
        total, events = await self._lake.ask(lambda lake: held_events(lake, k))
        held: list[HeldEventBody] = [
            {**own_members(event), "event_id": event["event_id"], "ts": seconds(event["ts"])}
            for event in events
        ]
        return reply({"total": total, "events": held})

    async def _rejects(self, request: Request) -> Reply[RejectsBody]:
        read_query(request)
        reasons: list[ReasonBody] = [
            {
                "reason": each.reason,
                "count": each.count,
                "first_arrival": seconds(each.first_arrival),
                "last_arrival": seconds(each.last_arrival),
                "example": each.example,
                "example_source": each.example_source,
                "example_offset": each.example_offset,
            }
            for each in await self._lake.ask(rejects_by_reason)
        ]
        return reply({"reasons": reasons})
