"""Lists and records moderators' decisions, such as to hide an item or to void an event."""

from contextlib import suppress

import msgspec
from starlette.requests import Request

from hitparade.core.errors import ParameterError, UnknownNameError
from hitparade.core.formatting import seconds
from hitparade.core.home import Home
from hitparade.lake.moderation import FIELDS, read_moderation, record_decision
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.tables import Lake
from hitparade.service.bodies import DecidedBody, DecisionBody, DecisionsBody, PastDecisionBody
from hitparade.service.lake_reader import LakeReader
from hitparade.service.operation import Operation
from hitparade.service.parameters import read_query
from hitparade.service.reading import read_body
from hitparade.service.replies import Reply, reply
from hitparade.serving.addresses import read_id
from hitparade.serving.amendments import try_publishing

_PATH = "/v1/admin/moderation"
_LARGEST_BODY = 1_000_000


class ModerationRoutes:
    def __init__(self, lake: LakeReader, home: Home) -> None:
        self._lake = lake
        self._home = home

    def operations(self) -> list[Operation]:
        summary = "Hide or restore items; void or approve events"
        return [
            Operation("GET", _PATH, self._decisions, "admin", "Every decision"),
            Operation("POST", _PATH, self._decide, "admin", summary, body=DecisionBody),
        ]

    async def _decisions(self, request: Request) -> Reply[DecisionsBody]:
        read_query(request)
        decisions: list[PastDecisionBody] = [
            {
                "decision": each.decision,
                "decided_at": seconds(each.decided_at),
                "action": each.action,
                "field": each.field,
                "id": each.id,
                "who": each.who,
                "why": each.why,
            }
            for each in (await self._lake.ask(read_moderation)).decisions
        ]
        return reply({"decisions": decisions})

    async def _decide(self, request: Request) -> Reply[DecidedBody]:
        read_query(request)
        decision, field = _read_decision(await read_body(request, _LARGEST_BODY))
        named = getattr(decision, field)
        ids = [read_id(str(each), field) for each in (named if isinstance(named, list) else [named])]

        def record(found: ReadOnlyLake) -> int:
            lake = Lake(found.folder, found.deployment)
            number = record_decision(lake, decision.action, field, ids, decision.who, decision.why)
            # The service may have an older `show` than the jobs, so it leaves the catalog to them.
            try_publishing(lake, self._home, with_catalog=False)
            return number

        return reply({"decision": await self._lake.ask(record)})


def _read_decision(body: bytes) -> tuple[DecisionBody, str]:
    """Returns the decision and the name of its member that holds the ids.

    The checks before the conversion name the member at fault, which msgspec does only within a sentence.
    """
    given = None
    with suppress(msgspec.DecodeError, ValueError, RecursionError):
        given = msgspec.json.decode(body)
    if not isinstance(given, dict):
        raise ParameterError("the body must be a JSON object")
    texts = [each.name for each in msgspec.structs.fields(DecisionBody) if each.required]
    for name in texts:
        if not isinstance(given.get(name), str):
            raise ParameterError(f"give {name}, as text", name)
    if (action := given["action"]) not in FIELDS:
        raise UnknownNameError("action", action, FIELDS)
    valid = FIELDS[action]
    others = given.keys() - texts
    if len(others) != 1 or (field := others.pop()) not in valid:
        raise ParameterError(f"{action} takes {' or '.join(valid)}, and nothing else", None, valid)
    try:
        return msgspec.convert(given, DecisionBody), field
    except msgspec.ValidationError:
        raise ParameterError(f"{field} must be an id, or a list of ids", field) from None
