"""Describes the bodies that hold events, from the fields by which the cleaner reads them.

They are not Structs, since the cleaner decodes them, and a Struct's member cannot have a quote or a backslash
in its name as a column can.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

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
    "integer": {"type": "integer"},
    "decimal": {"type": "number"},
    "boolean": {"type": "boolean"},
    "timestamp": {
        "oneOf": [{"type": "string"}, {"type": "number"}],
        "description": "ISO 8601 or an epoch time",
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
    members: Mapping[str, Field],
    example: Mapping[str, object],
    required: Collection[str] = (),
    each: str | None = None,
) -> Schema:
    """Returns the schema of an object with these members. A dotted name stands for nested objects.

    `example` has values by the name of their field.
    """
    shown: dict[str, Any] = {}
    event: Schema = {"type": "object", "properties": {}, "example": shown}
    for path, field in members.items():
        *outer, last = path.split(".")
        holder = event
        for name in outer:
            holder = holder["properties"].setdefault(name, {"type": "object"})
            holder.setdefault("properties", {})
        holder["properties"][last] = _value_schema(field)
        if field.name in example:
            _within(shown, outer)[last] = example[field.name]
        if path in required:
            holder.setdefault("required", []).append(last)
    listed = event
    for name in each.split(".") if each else ():
        listed = listed.get("properties", {}).get(name, {})
    if each and listed:
        element = dict(listed)
        listed.clear()
        listed.update(type="array", items=element)
        *outer, last = each.split(".")
        _within(shown, outer)[last] = [_within(shown, [*outer, last])]
    return event


def _within(record: dict[str, Any], path: Sequence[str]) -> dict[str, Any]:
    for name in path:
        record = record.setdefault(name, {})
    return record


def _value_schema(field: Field) -> Schema:
    schema = dict(_VALUES[field.type])
    if field.name == "ts":
        schema["description"] = _TS_DESCRIPTION
    if field.mark:
        schema["description"] += f". Text is split at '{field.mark}'"
    return schema
