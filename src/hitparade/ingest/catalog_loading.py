"""Merges a staged file of items into the catalog, in one commit."""

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.catalog import NAME, as_catalog
from hitparade.config.model import SET_TYPES, Deployment
from hitparade.core.console import counted, note, progress
from hitparade.events.files.staging import Staged
from hitparade.ingest.from_catalog import receive_catalog
from hitparade.lake.catalog_history import record_replaced
from hitparade.lake.erased import storable
from hitparade.lake.frames import read_table, save
from hitparade.lake.tables import Lake
from hitparade.ranking.stored_values import as_single, stored_field, stored_types


def load_catalog(spark: SparkSession, staged: Staged, lake: Lake, *, replaces: bool) -> None:
    with (
        progress(f"Loading {counted(staged.rows, 'row')}"),
        receive_catalog(spark, staged, lake.deployment) as items,
        lake.lock("catalog", "Another catalog load"),
    ):
        stored = read_table(spark, lake, "catalog")
        given = storable(items, lake)
        rows = _merged(
            stored.select("item_id", NAME).limit(0) if replaces else stored, given, lake.deployment
        )
        rows = _with_former_names(rows, lake)
        record_replaced(lake, stored, rows)
        save(rows.write.format("delta").mode("overwrite").option("overwriteSchema", True), lake, "catalog")
        count = given.count()
    note(f"Loaded {counted(count, 'item')} into the catalog of {lake.deployment.name}.")


def _with_former_names(rows: DataFrame, lake: Lake) -> DataFrame:
    """Closed periods read a renamed attribute under its old name, so that gets the same values."""
    renamed = {name: olds for name, olds in lake.former_names.items() if name in rows.columns}
    fields = lake.deployment.fields
    logged = lake.logged_fields()

    def value(name: str, old: str) -> Column:
        was_set = logged.get(old.lower()) in SET_TYPES
        return F.col(name) if was_set else as_single(F.col(name), rows.schema[name].dataType)

    return rows.withColumns(
        {o: value(name, o) for name, olds in renamed.items() for o in olds if o not in fields}
    )


def _merged(stored: DataFrame, items: DataFrame, deployment: Deployment) -> DataFrame:
    """The file's columns replace those of its items, even with nothing. The rest stay."""
    fields = as_catalog(deployment).fields
    given = [fields[name] for name in items.columns if name != "item_id"]
    types = stored_types(stored)
    both = stored.join(
        items.select("item_id", F.struct(*(f.name for f in given)).alias("_new")), "item_id", "full"
    )
    kept = {field.name: stored_field(types, field) for field in given}
    is_given = F.col("_new").isNotNull()
    return both.withColumns(
        {n: F.when(is_given, F.col("_new")[n]).otherwise(old) for n, old in kept.items()}
    ).drop("_new")
