"""Reads `fields`, `columns`, `unique` and `people`."""

import re
from collections.abc import Mapping

from hitparade.config.model import BUILT_IN_FIELDS, Field, FieldType, column_key
from hitparade.config.node import Node

_TYPES: tuple[FieldType, ...] = ("string", "label", "integer", "decimal", "boolean")

# Parameters and output columns, of the commands, the tables and the HTTP routes.
RESERVED = {
    *("chart", "window", "rank", "score", "k", "top", "at", "cursor", "next_cursor"),
    *("as_of", "generated_at", "layer", "stale", "version"),
    *("previous_rank", "period_start", "is_final", "definition"),
    *("arrived_at", "log_position", "log_sequence", "log_source", "log_offset"),
}


def read_fields(declared: Node, columns: Node) -> dict[str, Field]:
    types = dict(BUILT_IN_FIELDS)
    for key, value in declared.pairs():
        name = key.text()
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            key.refuse(
                f"'{name}' cannot name a field: use letters, digits and _, starting with a letter, "
                "and give the source's name under `columns`"
            )
        if name.lower() in RESERVED:
            key.refuse(
                f"'{name}' is the name of a parameter or output column. Call the field something else, "
                f"such as my_{name}, and add `columns: {{my_{name}: {name}}}`"
            )
        if name.lower() in BUILT_IN_FIELDS:
            key.refuse(f"'{name}' is built in: remove it from `fields`")
        if name.lower() in map(str.lower, types):
            key.refuse(f"'{name}' differs from another field only in letter case")
        types[name] = value.choice("field type", _TYPES)

    renamed = {key.choice("field", types): value.text() for key, value in columns.pairs()}
    taken = {column_key(source) for source in renamed.values()}

    def keys(name: str) -> tuple[str, ...]:
        if name not in renamed:
            return (column_key(name),)
        # The field's own name works too, unless that column belongs to another field.
        own = () if column_key(name) in taken else (column_key(name),)
        return (column_key(renamed[name]), *own)

    return {name: Field(name, kind, renamed.get(name, name), keys(name)) for name, kind in types.items()}


def read_unique(node: Node, fields: Mapping[str, Field]) -> tuple[str, ...]:
    names = node.choices("field", fields)
    for name in names:
        if name == "event_id" or fields[name].type not in ("string", "label"):
            node.refuse(f"an id is made of string and label fields other than event_id, not of '{name}'")
    return names


def read_people(node: Node, fields: Mapping[str, Field]) -> tuple[str, ...]:
    """`user_id` always holds a person, so naming it changes nothing."""
    names = node.choices("field", fields)
    for name in names:
        if name == "event_id" or fields[name].type not in ("string", "label", "integer"):
            node.refuse(f"a person's id is in a string, label or integer field, and '{name}' cannot hold one")
    return tuple(name for name in names if name != "user_id")
