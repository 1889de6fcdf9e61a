"""Describes the bodies that hold events, from the fields by which the cleaner reads them.

They are not Structs, since the cleaner decodes them, and a Struct's member cannot have a quote or a backslash
in its name as a column can.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from hitparade.config.model import Field, FieldType
from hitparade.schemas.events import LARGEST_SET
from hitparade.service.bodies import Schema

REFERENCE = "#/components/schemas/{name}"

_SET: Schema = {
    "oneOf": [{"type": "array", "items": {"type": "string"}}, {"type": "string"}],
    "description": f"A list of up to {LARGEST_SET:,} values, or one alone",
}
_TS_DESCRIPTION = "ISO 8601 or an epoch time; left out, the time of arrival"
_VALUES: Mapping[FieldType, Schema] = {
    "string": {"type": "string"},
    "label": {"type": "string"},
    "integer": {"type": "integer", "example": 1},
    "decimal": {"type": "number", "example": 4.99},
    "boolean": {"type": "boolean", "example": True},
    "timestamp": {
        "oneOf": [{"type": "string"}, {"type": "number"}],
        "description": "ISO 8601 or an epoch time",
        "example": "2025-06-10T12:00:00Z",
    },
    "strings": _SET,
    "labels": _SET,
}


@dataclass(frozen=True, eq=False)
class NamedSchema:
    name: str
    schema: Schema

    @property
    def reference(self) -> Schema:
        return {"$ref": REFERENCE.format(name=self.name)}


def event_schema(
    members: Mapping[str, Field], required: Collection[str] = (), each: str | None = None
) -> Schema:
    """Returns the schema of an object with these members. A dotted name stands for nested objects."""
    event: Schema = {"type": "object", "properties": {}}
    for path, field in members.items():
        *outer, last = path.split(".")
        holder = event
        for name in outer:
            holder = holder["properties"].setdefault(name, {"type": "object"})
            holder.setdefault("properties", {})
        holder["properties"][last] = _value_schema(field)
        if path in required:
            holder.setdefault("required", []).append(last)
    listed = event
    for name in each.split(".") if each else ():
        listed = listed.get("properties", {}).get(name, {})
    if each and listed:
        element = dict(listed)
        listed.clear()
        listed.update(type="array", items=element)
    return event


def _value_schema(field: Field) -> Schema:
    schema = dict(_VALUES[field.type])
    if field.name == "ts":
        schema["description"] = _TS_DESCRIPTION
    if field.mark:
        schema["description"] += f". Text is split at '{field.mark}'"
    return schema
