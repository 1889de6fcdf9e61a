"""A new field that reads the same column as an earlier one has that one's values for its history."""

from collections.abc import Mapping
from typing import Any

from hitparade.config.model import Deployment, Field, column_key
from hitparade.schemas.tables import DECLARED_TYPE, FORMER_NAMES, READ_FROM

# From the stored type to the new one. In these cases the stored value gives what the column would have.
_WIDENINGS = {
    ("integer", "decimal"),
    ("string", "label"),
    ("string", "strings"),
    ("string", "labels"),
    ("label", "labels"),
    ("strings", "labels"),
}


def former_names(stored: Mapping[str, Mapping[str, Any]], deployment: Deployment) -> dict[str, list[str]]:
    """Returns each field's former names, the latest first. `stored` has the metadata of the log's columns.

    A field's first append stores them with its column, so later changes to `columns` do not matter.
    """
    by_key = {name.lower(): metadata for name, metadata in stored.items()}
    found = {}
    for name, field in deployment.fields.items():
        if name.lower() in by_key:
            # An earlier definition restates its closed periods, with the events that came after the rename.
            later = [new for new in stored if name in _noted(stored[new]) and new not in deployment.fields]
            found[name] = list(dict.fromkeys([*_noted(by_key[name.lower()]), *later]))
        elif olds := [old for old in stored if _is_forerunner(old, stored[old], field, deployment)]:
            found[name] = [olds[-1], *_noted(stored[olds[-1]])]
    return {name: olds for name, olds in found.items() if olds}


def _noted(metadata: Mapping[str, Any]) -> list[str]:
    return str(metadata.get(FORMER_NAMES, "")).split()


def _is_forerunner(old: str, metadata: Mapping[str, Any], field: Field, deployment: Deployment) -> bool:
    kind = metadata.get(DECLARED_TYPE)
    if kind != field.type and (kind, field.type) not in _WIDENINGS:
        return False
    if declared := next((f for f in deployment.fields.values() if f.name.lower() == old.lower()), None):
        sources = [declared.source]
    else:
        sources = [old, str(metadata.get("comment", "")).removeprefix(READ_FROM)]
    return column_key(field.source) in map(column_key, sources)
