"""Reads `fields`, `columns`, `unique` and `people`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator

from hitparade.config.document import as_mapping
from hitparade.config.markers import Keyword, ReadAs, rule
from hitparade.config.model import BUILT_IN_FIELDS, Field, FieldType, column_key
from hitparade.config.section import Reading, Section
from hitparade.config.values import Keyed, Listed, Text, name_from, names_from

# These are parameters and output columns of the commands, the tables and the HTTP routes.
RESERVED = {
    "chart",
    "window",
    "rank",
    "score",
    "k",
    "top",
    "at",
    "cursor",
    "next_cursor",
    "as_of",
    "generated_at",
    "layer",
    "stale",
    "version",
    "previous_rank",
    "period_start",
    "is_final",
    "definition",
    "arrived_at",
    "log_position",
    "log_sequence",
    "log_source",
    "log_offset",
}


def _check_names(declared: object) -> object:
    seen = set()
    for name in as_mapping(declared):
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
            name.refuse(
                f"'{name}' cannot name a field: use letters, digits and _, starting with a letter, "
                "and give the source's name under `columns`"
            )
        if name.lower() in RESERVED:
            name.refuse(
                f"'{name}' is the name of a parameter or output column. Call the field something else, "
                f"such as my_{name}, and add `columns: {{my_{name}: {name}}}`"
            )
        if name.lower() in BUILT_IN_FIELDS:
            name.refuse(f"'{name}' is built in: remove it from `fields`")
        if name.lower() in seen:
            name.refuse(f"'{name}' differs from another field only in letter case")
        seen.add(name.lower())
    return declared


def _make_fields(renamed: Mapping[str, tuple[str, ...]], info: Reading) -> dict[str, Field]:
    taken = {column_key(source) for sources in renamed.values() for source in sources}

    def make(name: str, kind: FieldType) -> Field:
        if name not in renamed:
            return Field(name, kind, name, (column_key(name),))
        source = " + ".join(renamed[name])
        # The field's own name works too, unless that column belongs to another field.
        own = () if column_key(name) in taken else (column_key(name),)
        parts = renamed[name] if len(renamed[name]) > 1 else ()
        return Field(name, kind, source, (column_key(source), *own), parts)

    return {name: make(name, kind) for name, kind in info.context["types"].items()}


def _check_unique(names: tuple[str, ...], info: Reading) -> tuple[str, ...]:
    for name in names:
        if name == "event_id" or info.context["types"][name] not in ("string", "label"):
            raise ValueError(f"an id is made of string and label fields other than event_id, not of '{name}'")
    return names


def _read_people(names: tuple[str, ...], info: Reading) -> tuple[str, ...]:
    """`user_id` always holds a person, so naming it changes nothing."""
    for name in names:
        if name == "event_id" or info.context["types"][name] not in ("string", "label", "integer"):
            raise ValueError(
                f"a person's id is in a string, label or integer field, and '{name}' cannot hold one"
            )
    return tuple(name for name in names if name != "user_id")


_Declared: TypeAlias = Annotated[
    Literal["string", "label", "integer", "decimal", "boolean"], Keyword("field type")
]
_FieldName: TypeAlias = Annotated[str, name_from("field", lambda info: info.context["types"])]

FieldTypes: TypeAlias = Annotated[
    Mapping[str, FieldType],
    ReadAs(Keyed[Text, _Declared], lambda declared: {**BUILT_IN_FIELDS, **declared}),
    BeforeValidator(_check_names),
]
_Columns: TypeAlias = Annotated[Listed[Text], rule(bool, "a value is missing")]
SourceColumns: TypeAlias = Annotated[Mapping[str, Field], ReadAs(Keyed[_FieldName, _Columns], _make_fields)]
FieldNames: TypeAlias = Annotated[tuple[str, ...], names_from("field", lambda info: info.context["types"])]
UniqueFields: TypeAlias = Annotated[FieldNames, AfterValidator(_check_unique)]
People: TypeAlias = Annotated[FieldNames, AfterValidator(_read_people)]


@dataclass(frozen=True)
class FillDownKeys(Section):
    within: _FieldName
    """Rows belong together if they have the same value in this field, such as an order's number."""
    fields: Annotated[FieldNames, rule(bool, "list one field or more, such as [status, ts]")]
    """An empty cell of these fields takes the last value above it, among the rows that belong together."""
