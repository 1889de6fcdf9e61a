"""Reads `fields`, `columns`, `unique` and `people`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, NamedTuple, TypeAlias, get_args

from pydantic import AfterValidator, BeforeValidator

from hitparade.config.catalog import NAME
from hitparade.config.document import YamlMapping, as_mapping
from hitparade.config.markers import ReadAs, choose, or_word, rule
from hitparade.config.model import BUILT_IN_FIELDS, SET_TYPES, Field, FieldType, column_key
from hitparade.config.section import Reading, ReadSoFar, Section, one_of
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
    types = info.context["types"]
    taken = {column_key(source) for name in renamed.keys() & types.keys() for source in renamed[name]}
    marks = info.context["marks"]

    def make(name: str, kind: FieldType) -> Field:
        if name not in renamed:
            return Field(name, kind, name, (column_key(name),), mark=marks.get(name))
        source = " + ".join(renamed[name])
        # The field's own name works too, unless that column belongs to another field.
        own = () if column_key(name) in taken else (column_key(name),)
        parts = renamed[name] if len(renamed[name]) > 1 else ()
        return Field(name, kind, source, (column_key(source), *own), parts, marks.get(name))

    info.context["name_column"] = make(NAME, "string")
    return {name: make(name, kind) for name, kind in types.items()}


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


class _Declaration(NamedTuple):
    type: FieldType
    mark: str | None = None


_TYPE_WORDS: Mapping[str, FieldType] = {
    "time" if kind == "timestamp" else kind: kind for kind in get_args(FieldType)
}


@dataclass(frozen=True)
class SetKeys(Section):
    """A set whose text is split has either `labels` or `strings`."""

    labels: Text | None = None
    """The field is a set of labels, and its text is split at this mark."""
    strings: Text | None = None
    """The field is a set of strings, and its text is split at this mark."""

    def settle(self, written: YamlMapping, earlier: ReadSoFar) -> _Declaration:
        kind = one_of(written, SET_TYPES)
        return _Declaration(kind, getattr(self, kind))


def _read_type(word: str) -> _Declaration:
    return _Declaration(_TYPE_WORDS[choose("field type", word, _TYPE_WORDS)])


def _note_types(declared: Mapping[str, _Declaration], info: Reading) -> dict[str, FieldType]:
    info.context["marks"] = {name: each.mark for name, each in declared.items()}
    return {**BUILT_IN_FIELDS, **{name: each.type for name, each in declared.items()}}


def field_of_type(wanted: str, *types: FieldType) -> ReadAs:
    """Marks the name of a field that has one of these types, which `wanted` puts into words."""

    def read(name: str, info: Reading) -> str:
        if info.context["types"][name] not in types:
            raise ValueError(f"expected {wanted}, which '{name}' is not")
        return name

    return ReadAs(FieldName, read)


_Declared: TypeAlias = Annotated[_Declaration, or_word(SetKeys, _read_type, {"enum": list(_TYPE_WORDS)})]
FieldName: TypeAlias = Annotated[str, name_from("field", lambda info: info.context["types"])]
SingleText: TypeAlias = Annotated[str, field_of_type("a string or label field", "string", "label")]

FieldTypes: TypeAlias = Annotated[
    Mapping[str, FieldType], ReadAs(Keyed[Text, _Declared], _note_types), BeforeValidator(_check_names)
]
_Columns: TypeAlias = Annotated[Listed[Text], rule(bool, "a value is missing")]
_Mapped: TypeAlias = Annotated[str, name_from("field", lambda info: dict(info.context["types"], name=None))]
SourceColumns: TypeAlias = Annotated[Mapping[str, Field], ReadAs(Keyed[_Mapped, _Columns], _make_fields)]
FieldNames: TypeAlias = Annotated[tuple[str, ...], names_from("field", lambda info: info.context["types"])]
UniqueFields: TypeAlias = Annotated[FieldNames, AfterValidator(_check_unique)]
People: TypeAlias = Annotated[FieldNames, AfterValidator(_read_people)]


@dataclass(frozen=True)
class FillDownKeys(Section):
    within: FieldName
    """Rows belong together if they have the same value in this field, such as an order's number."""
    fields: Annotated[FieldNames, rule(bool, "list one field or more, such as [status, ts]")]
    """An empty cell of these fields takes the last value above it, among the rows that belong together."""
