"""Defines a route, and does what every call of one needs: the check of access, errors and timing."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args, get_origin, get_type_hints

from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from hitparade.core.errors import HitparadeError
from hitparade.service.access import Access, Role
from hitparade.service.bodies import Schema
from hitparade.service.metrics import REQUEST_SECONDS
from hitparade.service.posted_events import NamedSchema
from hitparade.service.refusals import refusal_of
from hitparade.service.replies import EventStream, RefusalError

Handler: TypeAlias = Callable[[Request], Awaitable[Response]]


class _AnyText(PathConvertor):
    """Matches slashes and line breaks too, which an id may hold once the server has decoded the path."""

    regex = "(?s:.+)"


register_url_convertor("text", _AnyText())


@dataclass(frozen=True)
class Operation:
    method: Literal["GET", "POST"]
    path: str
    handler: Handler
    role: Role | None
    summary: str
    query: Mapping[str, Schema] = field(default_factory=dict)
    required: Sequence[str] = ()
    body: type | NamedSchema | None = None
    """Describes the request's body, if it has one."""
    status: int = 200
    needs_body: bool = True
    in_path: Mapping[str, Schema] = field(default_factory=dict)
    """Holds the schemas of the path's parameters that are not just any text."""
    effect: type | None = None
    """Describes the 200 of a write that has waited for its effect."""
    takes_link: bool = False
    """A member's link opens it, as well as the role's token."""

    @property
    def result(self) -> type | None:
        """Returns the type of the reply's body, as the handler declares it, or None if it is not JSON."""
        return next(iter(get_args(get_type_hints(self.handler)["return"])), None)

    @property
    def is_stream(self) -> bool:
        return get_origin(get_type_hints(self.handler)["return"]) is EventStream

    def route(self, access: Access) -> Route:
        async def endpoint(request: Request) -> Response:
            started = time.perf_counter()
            response = await self._answer(request, access)
            REQUEST_SECONDS.labels(self.path, response.status_code).observe(time.perf_counter() - started)
            return response

        return Route(self.path.replace("}", ":text}"), endpoint, methods=[self.method])

    async def _answer(self, request: Request, access: Access) -> Response:
        try:
            is_member = self.takes_link and access.links.carried_by(request)
            if self.role and not is_member and (denial := access.refusal(self.role, request)):
                return denial.reply()
            return await self.handler(request)
        except (RefusalError, HitparadeError) as error:
            return refusal_of(error).reply()
        except ClientDisconnect:
            return Response(None, 499)
