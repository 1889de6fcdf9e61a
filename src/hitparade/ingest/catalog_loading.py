"""Merges a staged file of items into the catalog, in one commit."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.catalog import NAME
from hitparade.core.console import counted, note, progress
from hitparade.events.files.staging import Staged
from hitparade.ingest.from_catalog import receive_catalog
from hitparade.lake.catalog_history import record_replaced
from hitparade.lake.erased import storable
from hitparade.lake.frames import read_table
from hitparade.lake.tables import Lake


def load_catalog(spark: SparkSession, staged: Staged, lake: Lake, *, replaces: bool) -> None:
    with (
        progress(f"Loading {counted(staged.rows, 'row')}"),
        receive_catalog(spark, staged, lake.deployment) as items,
        lake.lock("catalog", "Another catalog load"),
    ):
        stored = read_table(spark, lake, "catalog")
        given = storable(items, lake)
        rows = _merged(stored.select("item_id", NAME).limit(0) if replaces else stored, given)
        rows = _with_former_names(rows, lake)
        record_replaced(lake, stored, rows)
        rows.write.format("delta").mode("overwrite").option("overwriteSchema", True).save(
            lake.path("catalog")
        )
        count = given.count()
    note(f"Loaded {counted(count, 'item')} into the catalog of {lake.deployment.name}.")


def _with_former_names(rows: DataFrame, lake: Lake) -> DataFrame:
    """Closed periods read a renamed attribute under its old name, so that gets the same values."""
    renamed = {name: olds for name, olds in lake.former_names.items() if name in rows.columns}
    fields = lake.deployment.fields
    return rows.withColumns(
        {o: F.col(name) for name, olds in renamed.items() for o in olds if o not in fields}
    )


def _merged(stored: DataFrame, items: DataFrame) -> DataFrame:
    """The file's columns replace those of its items, even with nothing. The rest stay."""
    given = [field for field in items.schema.fields if field.name != "item_id"]
    known = {name.lower() for name in stored.columns}
    both = stored.join(
        items.select("item_id", F.struct(*(f.name for f in given)).alias("_new")), "item_id", "full"
    )
    kept = {
        f.name: (F.col(f.name) if f.name.lower() in known else F.lit(None)).try_cast(f.dataType)
        for f in given
    }
    is_given = F.col("_new").isNotNull()
    return both.withColumns(
        {n: F.when(is_given, F.col("_new")[n]).otherwise(old) for n, old in kept.items()}
    ).drop("_new")
