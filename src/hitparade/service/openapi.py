"""Makes the OpenAPI document of one deployment from its routes, and from the types of their bodies."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import is_dataclass
from datetime import datetime
from typing import Any, get_args, get_type_hints, is_typeddict

from msgspec.json import schema, schema_components

from hitparade import __version__
from hitparade.client.results import Leaderboard, Player
from hitparade.config.model import Deployment
from hitparade.service import bodies
from hitparade.service.access import ROLES, Access
from hitparade.service.bodies import Schema
from hitparade.service.operation import Operation
from hitparade.service.posted_events import REFERENCE, NamedSchema
from hitparade.service.replies import EVENT_STREAM, JSON

_ANY_TEXT: Schema = {"type": "string", "minLength": 1}
_NULL: Schema = {"type": "null"}


def document(deployment: Deployment, operations: Sequence[Operation], access: Access) -> Schema:
    components, references = _components(deployment, operations)
    paths: dict[str, Schema] = {}
    for each in operations:
        paths.setdefault(each.path, {})[each.method.lower()] = _describe(each, access, references)
    roles: list[str] = [role for role in ROLES if any(each.role == role for each in operations)]
    roles += ["link"] if any(each.takes_link for each in operations) else []
    return {
        "openapi": "3.0.3",
        "info": {"title": f"{deployment.service.title}: hitparade", "version": __version__},
        "servers": [{"url": "."}],
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {role: {"type": "http", "scheme": "bearer"} for role in roles},
        },
    }


def _components(
    deployment: Deployment, operations: Sequence[Operation]
) -> tuple[Schema, dict[object, Schema]]:
    """Returns the schemas by name, and a reference to the schema of each body."""
    used = [
        *(body for each in operations for body in (each.body, each.result, each.effect)),
        bodies.ErrorBody,
    ]
    types = [body for body in used if isinstance(body, type)]
    pointers, schemas = schema_components(types, ref_template=REFERENCE)
    for reply in {reply for body in types for reply in _reply_types(body)}:
        _complete(schemas[reply.__name__], reply, deployment)
    components = {name.removesuffix("Body"): _in_dialect(each) for name, each in schemas.items()}
    components["Decision"]["example"] = {"action": "hide", "item_id": "item_1", "who": "me", "why": "a trial"}
    references: dict[object, Schema] = dict(zip(types, map(_in_dialect, pointers), strict=True))
    for body in used:
        if isinstance(body, NamedSchema):
            components[body.name] = body.schema
            references[body] = body.reference
    return components, references


def _describe(operation: Operation, access: Access, references: dict[object, Schema]) -> Schema:
    def content(body: object) -> Schema:
        return {JSON: {"schema": references[body]}}

    in_path = [
        {"name": name, "in": "path", "required": True, "schema": operation.in_path.get(name, _ANY_TEXT)}
        for name in re.findall(r"{(\w+)}", operation.path)
    ]
    in_query = [
        {"name": name, "in": "query", "required": name in operation.required, "schema": each}
        for name, each in operation.query.items()
    ]
    plain: Schema = {"text/plain": {}}
    error = content(bodies.ErrorBody)
    responses = {
        str(operation.status): {
            "description": operation.summary,
            "content": content(operation.result) if operation.result else plain,
        },
        "4XX": {"description": "The request is refused", "content": error},
        "503": {"description": "Try again after Retry-After seconds", "content": error},
    }
    if operation.effect:
        responses["200"] = {"description": "Its effect, with wait=true", "content": content(operation.effect)}
    if operation.is_stream:
        events = {EVENT_STREAM: {"schema": {"type": "string"}}}
        responses["200"] = {
            "description": "Server-sent events: `board`, `stamp` and `problem`",
            "content": events,
        }
    elif operation.method == "GET" and operation.role == "read":
        responses["304"] = {"description": "The ETag still holds"}
    if any(each.get("type") == "array" for each in operation.query.values()):
        responses["400"] = {
            "description": "The request is refused; in plain text if its address has over 65,535 bytes",
            "content": error | plain,
        }
    described: Schema = {
        "summary": operation.summary,
        "parameters": in_path + in_query,
        "responses": responses,
    }
    if operation.body:
        described["requestBody"] = {"required": operation.needs_body, "content": content(operation.body)}
    if operation.role and not access.is_open(operation.role):
        described["security"] = [{operation.role: []}, *([{"link": []}] if operation.takes_link else [])]
    return described


def _reply_types(hint: Any) -> Iterator[type]:
    """Yields every TypedDict and dataclass within a type."""
    parts = get_args(hint)
    if is_typeddict(hint) or is_dataclass(hint):
        yield hint
        parts = tuple(get_type_hints(hint).values())
    for part in parts:
        yield from _reply_types(part)


def _complete(component: Schema, body: type, deployment: Deployment) -> None:
    """Adds the deployment's own members to a reply, and describes a result as `lookup_fields` writes it."""
    members: dict[str, Schema] = {}
    for name, hint in get_type_hints(body).items():  # msgspec sorts the members of a TypedDict by name
        members[name] = component["properties"][name]
        if hint in (datetime, datetime | None):
            members[name] = schema(bodies.EpochSeconds if hint is datetime else bodies.EpochSeconds | None)
    dimensions = dict.fromkeys(deployment.dimensions, schema(str))
    if body is Leaderboard:
        del members["dimensions"]
        component["required"].remove("dimensions")
    if body in (bodies.BoardBody, bodies.BoardUpdateBody, bodies.RankBody):
        members |= dimensions
    elif body in (bodies.RankHistoryBody, bodies.StandingBody, bodies.PeriodsBody, Leaderboard):
        members = dimensions | members
    elif body in (bodies.ItemBody, bodies.EntryBody, Player):
        members.setdefault(deployment.fields["item_id"].member, schema(str))
    component["properties"] = members


def _in_dialect(original: Schema) -> Schema:
    """Rewrites msgspec's JSON Schema 2020-12 for OpenAPI 3.0, since Swagger UI 4 shows no later version."""
    result = {key: value for key, value in original.items() if key != "title" and value != []}
    if "$ref" in result:
        result["$ref"] = result["$ref"].removesuffix("Body")
    if result.get("format") == "decimal":  # replies write a Decimal as a number
        del result["format"]
        result["type"] = "number"
    if "enum" in result:  # all of the bodies' choices are texts
        result["type"] = "string"
    if "properties" in result:
        result["properties"] = {name: _in_dialect(each) for name, each in result["properties"].items()}
    for key in ("items", "additionalProperties"):
        if isinstance(result.get(key), dict):
            result[key] = _in_dialect(result[key])
    if options := result.pop("anyOf", None):
        others = [_in_dialect(each) for each in options if each != _NULL]
        result |= others[0] if len(others) == 1 else {"anyOf": others}
        if _NULL in options:
            result["nullable"] = True
            if "enum" in result:
                result["enum"] = [*result["enum"], None]
    return result
