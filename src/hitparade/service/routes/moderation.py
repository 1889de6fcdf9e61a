"""Hiding items and voiding events."""

from contextlib import suppress

import msgspec
from starlette.requests import Request
from starlette.responses import Response

from hitparade.core.clock import epoch_seconds
from hitparade.core.errors import ParameterError, UnknownNameError
from hitparade.core.home import Home
from hitparade.lake.moderation import FIELDS, read_moderation, record_decision
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.tables import Lake
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.parameters import read_query
from hitparade.service.reading import read_body
from hitparade.service.replies import number, reply
from hitparade.serving.addresses import read_id
from hitparade.serving.amendments import try_publishing

_PATH = "/v1/admin/moderation"
_LARGEST_BODY = 1_000_000


class ModerationRoutes:
    def __init__(self, lake: LakeReader, home: Home) -> None:
        self._lake = lake
        self._home = home

    def operations(self) -> list[Operation]:
        return [
            Operation("GET", _PATH, self._decisions, "admin", "Every decision", "Decisions"),
            Operation(
                "POST",
                _PATH,
                self._decide,
                "admin",
                "Hide or restore items; void or approve events",
                "Decided",
                body="Decision",
            ),
        ]

    async def _decisions(self, request: Request) -> Response:
        read_query(request.scope["query_string"], ())
        decisions = (await self._lake.ask(read_moderation)).decisions
        return reply(
            {
                "decisions": [
                    d._asdict() | {"decided_at": number(epoch_seconds(d.decided_at))} for d in decisions
                ]
            }
        )

    async def _decide(self, request: Request) -> Response:
        read_query(request.scope["query_string"], ())
        decision = _read_decision(await read_body(request, _LARGEST_BODY))

        def record(found: ReadOnlyLake) -> int:
            decided = record_decision(lake := Lake(found.folder, found.deployment), *decision)
            try_publishing(lake, self._home)
            return decided

        return reply({"decision": await self._lake.ask(record)})


def _read_decision(body: bytes) -> tuple[str, str, list[str], str, str]:
    given = None
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        given = msgspec.json.decode(body)
    if not isinstance(given, dict):
        raise ParameterError("the body must be a JSON object")
    for name in ("action", "who", "why"):
        if not isinstance(given.get(name), str):
            raise ParameterError(f"give {name}, as text", name)
    action, who, why = (given.pop(name) for name in ("action", "who", "why"))
    if action not in FIELDS:
        raise UnknownNameError("action", action, FIELDS)
    if len(given) != 1 or (field := next(iter(given))) not in FIELDS[action]:
        raise ParameterError(
            f"{action} takes {' or '.join(FIELDS[action])}, and nothing else", None, FIELDS[action]
        )
    ids = given[field] if isinstance(given[field], list) else [given[field]]
    if not all(type(each) in (str, int) for each in ids):
        raise ParameterError(f"{field} must be an id, or a list of ids", field)
    return action, field, [read_id(str(each), field) for each in ids], who, why
