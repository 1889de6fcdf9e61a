"""Turns a catalog file into typed rows. It is read as event files are, and taken whole or not at all."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from hitparade.config.catalog import NAME, as_catalog
from hitparade.config.model import Deployment, column_key
from hitparade.core.console import counted, warn
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder
from hitparade.events.files.staging import Staged, stage
from hitparade.ingest.clean import typed
from hitparade.ingest.from_files import read_staged
from hitparade.ranking.pinning import Pins
from hitparade.schemas.events import LONGEST_KEY


@contextmanager
def stage_catalog(file: str, deployment: Deployment, tables: Folder | None = None) -> Iterator[Staged]:
    catalog = as_catalog(deployment)
    valid = ", ".join(name for name in catalog.fields if name != "item_id")
    keys = {
        part for field in catalog.sources.values() for key in field.keys for part in (key, key.split(".")[0])
    }
    with stage([file], catalog, tables) as staged:
        if staged.fields == {"item_id"}:
            raise InputError(f"{file}: beside the item ids, a catalog needs one or more of: {valid}")
        if unread := sorted(name for name in staged.columns if column_key(name) not in {*keys, ""}):
            warn(f"{file}: passed over {', '.join(unread)}. A catalog may have: {valid}")
        yield staged


@contextmanager
def receive_catalog(spark: SparkSession, staged: Staged, deployment: Deployment) -> Iterator[DataFrame]:
    """Yields a row for each item, with the columns that the file has. Of an item's rows, the last wins."""
    catalog = as_catalog(deployment)
    too_long = F.when(F.length(NAME) > LONGEST_KEY, f"name is longer than {LONGEST_KEY:,} characters")
    rows = typed(read_staged(spark, staged), catalog).withColumn("_reason", F.coalesce("_reason", too_long))
    rejects = rows.where(F.col("_reason").isNotNull())
    if first := rejects.orderBy("log_sequence").select("log_source", "log_offset", "_reason").take(1):
        source, line, reason = first[0]
        raise InputError(
            f"{source.removeprefix('file:')}:{line}: {reason}. "
            f"{counted(rejects.count(), 'row')} of the catalog cannot be read, so none of it is used."
        )
    age = F.row_number().over(Window.partitionBy("item_id").orderBy(F.desc("log_sequence")))
    with Pins() as pins:
        columns = [name for name in catalog.fields if name in staged.fields]
        items = pins.add(rows.withColumn("_age", age).where(F.col("_age") == 1).select(columns))
        if repeats := staged.rows - items.count():
            warn(f"the catalog names an item again in {counted(repeats, 'row')}; the last one wins")
        yield items
