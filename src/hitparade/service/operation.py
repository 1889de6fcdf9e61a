"""Defines a route, and does what every call of one needs: the check of access, errors and timing."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias, get_args, get_type_hints

from starlette.convertors import PathConvertor, register_url_convertor
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from hitparade.core.errors import HitparadeError, ParameterError, UnknownNameError
from hitparade.service.access import Access, Role
from hitparade.service.bodies import DetailMembers, Schema
from hitparade.service.metrics import REQUEST_SECONDS
from hitparade.service.posted_events import NamedSchema
from hitparade.service.replies import RefusalError
from hitparade.service.troubles import report
from hitparade.serving.absence import LostError, UndefinedBoardError
from hitparade.serving.finals.periods import NoFinalError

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

    @property
    def result(self) -> type | None:
        """Returns the type of the reply's body, as the handler declares it, or None if it is not JSON."""
        return next(iter(get_args(get_type_hints(self.handler)["return"])), None)

    def route(self, access: Access) -> Route:
        async def endpoint(request: Request) -> Response:
            started = time.perf_counter()
            response = await self._answer(request, access)
            REQUEST_SECONDS.labels(self.path, response.status_code).observe(time.perf_counter() - started)
            return response

        return Route(self.path.replace("}", ":text}"), endpoint, methods=[self.method])

    async def _answer(self, request: Request, access: Access) -> Response:
        try:
            if self.role and (denial := access.refusal(self.role, request)):
                return denial.reply()
            return await self.handler(request)
        except RefusalError as refusal:
            return refusal.reply()
        except ParameterError as error:
            is_missing = isinstance(error, UnknownNameError) and error.field in ("chart", "window", "season")
            is_missing |= isinstance(error, NoFinalError)
            details: DetailMembers = {} if error.valid is None else {"valid": error.valid}
            return RefusalError(404 if is_missing else 400, str(error), error.field, **details).reply()
        except HitparadeError as error:
            report(str(error))
            # These two name no address, and tell a caller a lost board from one that is not defined.
            is_public = isinstance(error, LostError | UndefinedBoardError)
            message = "this is not available now: a store is down, or nothing is published yet"
            return RefusalError(503, str(error) if is_public else message).reply()
        except ClientDisconnect:
            return Response(None, 499)
