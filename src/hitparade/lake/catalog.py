"""Reads the catalog of items without Spark."""

from collections.abc import Collection, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Any

from hitparade.config.catalog import attributes, used_attributes
from hitparade.config.model import FieldType
from hitparade.core.clock import to_instant
from hitparade.core.formatting import seconds
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reading import ReadableLake
from hitparade.lake.sql import sql_among, sql_name
from hitparade.schemas.marks import Revision

_ITEMS_PER_BATCH = 5000


def listed_attributes(lake: ReadableLake) -> list[str]:
    """Returns the attributes that the catalog has and that some chart uses."""
    if not lake.identity("catalog"):
        return []
    stored = set(lake.columns("catalog"))
    used = used_attributes(lake.deployment)
    return [name for name in used if stored.intersection(map(str.lower, lake.stored_names(name)))]


def current_revision(lake: ReadableLake) -> Revision:
    version = lake.open("catalog").version() if listed_attributes(lake) else 0
    return Revision(version, read_moderation(lake).last_void)


def item_names(lake: ReadableLake, items: Collection[str] | None = None) -> Iterator[dict[str, str]]:
    """Yields the names of these items, or of all, by id, a few thousand at a time."""
    query = f"SELECT item_id, name FROM catalog WHERE name IS NOT NULL AND {_among(items)}"
    for batch in lake.scan_columns("catalog", query):
        if len(batch):
            yield dict(zip(batch["item_id"].to_pylist(), batch["name"].to_pylist(), strict=True))


def item_attributes(
    lake: ReadableLake, names: Sequence[str], items: Collection[str] | None = None
) -> Iterator[dict[str, dict[str, Any]]]:
    """Yields these attributes as `item_names` yields names. What the catalog lacks is left out."""
    fields = lake.deployment.fields
    stored = lake.columns("catalog")
    sources = {
        name: [stored[each.lower()] for each in lake.stored_names(name) if each.lower() in stored]
        for name in names
        if name in attributes(fields)
    }
    if not (columns := dict.fromkeys(column for own in sources.values() for column in own)):
        return

    def values(row: dict[str, Any]) -> dict[str, Any]:
        found = {name: [row[each] for each in own if row[each] is not None] for name, own in sources.items()}
        return {name: _as_json(own[0], fields[name].type) for name, own in found.items() if own}

    query = f"SELECT item_id, {', '.join(map(sql_name, columns))} FROM catalog WHERE {_among(items)}"
    listed = ((row["item_id"], own) for row in lake.scan("catalog", query) if (own := values(row)))
    while batch := dict(islice(listed, _ITEMS_PER_BATCH)):
        yield batch


def _among(items: Collection[str] | None) -> str:
    return "true" if items is None else sql_among("item_id", items)


def _as_json(value: Any, kind: FieldType) -> Any:
    """A label that was stored as a string, under a former name, still has its capitals."""
    if isinstance(value, datetime):
        return seconds(to_instant(value))
    return value.lower() if kind == "label" and isinstance(value, str) else value
