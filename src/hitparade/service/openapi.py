"""The OpenAPI document of one deployment, with its own charts, dimensions and fields."""

import re
from collections.abc import Sequence

from hitparade import __version__
from hitparade.config.model import Deployment
from hitparade.service.access import ROLES, Access
from hitparade.service.operation import Operation, Schema
from hitparade.service.replies import JSON
from hitparade.service.shapes import reference, shapes

_ANY_TEXT: Schema = {"type": "string", "minLength": 1}


def document(deployment: Deployment, operations: Sequence[Operation], access: Access) -> Schema:
    paths: dict[str, Schema] = {}
    for operation in operations:
        paths.setdefault(operation.path, {})[operation.method.lower()] = _describe(operation, access)
    roles = [role for role in ROLES if any(operation.role == role for operation in operations)]
    return {
        "openapi": "3.0.3",
        "info": {"title": f"{deployment.service.title}: hitparade", "version": __version__},
        "servers": [{"url": "."}],
        "paths": paths,
        "components": {
            "schemas": shapes(deployment),
            "securitySchemes": {role: {"type": "http", "scheme": "bearer"} for role in roles},
        },
    }


def _describe(operation: Operation, access: Access) -> Schema:
    in_path = [
        {"name": name, "in": "path", "required": True, "schema": operation.in_path.get(name, _ANY_TEXT)}
        for name in re.findall(r"{(\w+)}", operation.path)
    ]
    in_query = [
        {"name": name, "in": "query", "required": name in operation.required, "schema": schema}
        for name, schema in operation.query.items()
    ]
    content = _json(operation.result) if operation.result else {"content": {"text/plain": {}}}
    described: Schema = {
        "summary": operation.summary,
        "parameters": [*in_path, *in_query],
        "responses": {
            str(operation.status): {"description": operation.summary, **content},
            "304": {"description": "The ETag still holds"},
            "4XX": {"description": "The request is refused", **_json("Error")},
            "503": {"description": "Try again after Retry-After seconds", **_json("Error")},
        },
    }
    if any(schema.get("type") == "array" for schema in operation.query.values()):
        described["responses"]["400"] = {
            "description": "The request is refused; in plain text if its address has over 65,535 bytes",
            "content": _json("Error")["content"] | {"text/plain": {}},
        }
    if operation.body:
        described["requestBody"] = {"required": operation.needs_body, **_json(operation.body)}
    if operation.method == "POST" or operation.role != "read":
        del described["responses"]["304"]
    if operation.role and not access.is_open(operation.role):
        described["security"] = [{operation.role: []}]
    return described


def _json(name: str) -> Schema:
    return {"content": {JSON: {"schema": reference(name)}}}
