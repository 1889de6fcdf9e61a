"""What the catalog holds. Reading this much needs no Spark."""

from collections.abc import Iterator

import pyarrow as pa
from deltalake import QueryBuilder

from hitparade.config.catalog import used_attributes
from hitparade.lake.moderation import read_moderation
from hitparade.lake.tables import Lake
from hitparade.schemas.marks import Revision


def listed_attributes(lake: Lake) -> list[str]:
    """Those that some chart uses."""
    if not lake.identity("catalog"):
        return []
    stored = {field.name.lower() for field in lake.open("catalog").schema().fields}
    used = used_attributes(lake.deployment)
    return [name for name in used if stored.intersection(map(str.lower, lake.stored_names(name)))]


def current_revision(lake: Lake) -> Revision:
    version = lake.open("catalog").version() if listed_attributes(lake) else 0
    return Revision(version, read_moderation(lake).last_void)


def item_names(lake: Lake) -> Iterator[dict[str, str]]:
    """A few thousand at a time."""
    query = "SELECT item_id, name FROM catalog WHERE name IS NOT NULL"
    for batch in pa.RecordBatchReader.from_stream(
        QueryBuilder().register("catalog", lake.open("catalog")).execute(query)
    ):
        if len(batch):
            yield dict(zip(batch["item_id"].to_pylist(), batch["name"].to_pylist(), strict=True))
