"""Reads the catalog of items without Spark."""

from collections.abc import Iterator

from hitparade.config.catalog import used_attributes
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reading import ReadableLake
from hitparade.schemas.marks import Revision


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


def item_names(lake: ReadableLake) -> Iterator[dict[str, str]]:
    """Yields the items' names by id, a few thousand at a time."""
    query = "SELECT item_id, name FROM catalog WHERE name IS NOT NULL"
    for batch in lake.scan_columns("catalog", query):
        if len(batch):
            yield dict(zip(batch["item_id"].to_pylist(), batch["name"].to_pylist(), strict=True))
