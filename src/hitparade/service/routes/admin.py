"""What needs the admin token."""

from starlette.requests import Request
from starlette.responses import Response

from hitparade.clock import epoch_seconds
from hitparade.lake.quarantine import rejects_by_reason
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.parameters import read_query
from hitparade.service.replies import number, reply


class AdminRoutes:
    def __init__(self, lake: LakeReader) -> None:
        self._lake = lake

    def operations(self) -> list[Operation]:
        return [
            Operation("GET", "/v1/admin/quarantine", self._rejects, "admin", "Rejects by reason", "Rejects"),
        ]

    async def _rejects(self, request: Request) -> Response:
        read_query(request.scope["query_string"], ())
        reasons = [
            vars(each)
            | {name: number(epoch_seconds(vars(each)[name])) for name in ("first_arrival", "last_arrival")}
            for each in await self._lake.ask(rejects_by_reason)
        ]
        return reply({"reasons": reasons})
