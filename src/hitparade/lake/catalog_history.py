"""Keeps the catalog's earlier values, for the periods that closed under them.

Delta's old versions would not do: each is a whole copy, and an erasure has to delete them.
"""

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from hitparade.config.catalog import NAME
from hitparade.lake.frames import delta_writer, read_table, save
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import HISTORY_SINCE, Lake
from hitparade.ranking.catalog import charted_attributes
from hitparade.ranking.stored_values import as_text, stored_types

_TABLE = "catalog_history"


def record_replaced(lake: Lake, stored: DataFrame, rows: DataFrame) -> None:
    """Saves the values that `rows` are about to replace. They are kept as text, since a type may change."""
    version = lake.open("catalog").version()
    names = {name.lower(): name for name in (*stored.columns, *rows.columns) if name not in ("item_id", NAME)}
    if not (version and names):
        return

    def attributes(catalog: DataFrame) -> list[Column]:
        types = stored_types(catalog)
        nothing = F.lit(None).cast("string")
        return [
            (as_text(F.col(n), types[key]) if key in types else nothing).alias(n) for key, n in names.items()
        ]

    old, new = (catalog.select("item_id", *attributes(catalog)) for catalog in (stored, rows))
    replaced = changed_items(old, new).distinct().join(old, "item_id", "left")
    replaced = replaced.withColumn("replaced_version", F.lit(version).cast("long"))
    writer = delta_writer(replaced).mode("overwrite").option("replaceWhere", f"replaced_version = {version}")
    save(writer, lake, _TABLE)


def changed_items(old: DataFrame, new: DataFrame) -> DataFrame:
    """Returns the `item_id` of each row that only one of two catalogs with the same columns has."""
    counted = old.union(new).groupBy(old.columns).agg(F.count("*").alias("_versions"))
    return counted.where(F.col("_versions") == 1).select("item_id")


def is_remembered(lake: ReadableLake, version: int) -> bool:
    """Tells whether that version of the catalog can be restored. Release 0.1.0 kept no history."""
    return not version or version >= int(lake.open(_TABLE).metadata().configuration[HISTORY_SINCE])


def attributes_at(spark: SparkSession, lake: ReadableLake, version: int) -> DataFrame:
    """Returns the attributes that the charts use, as that version of the catalog had them.

    The catalog is read first, so the history is never behind it.
    """
    current = read_table(spark, lake, "catalog", lake.open("catalog").version())
    later = read_table(spark, lake, _TABLE).where(F.col("replaced_version") >= version)
    place = F.row_number().over(Window.partitionBy("item_id").orderBy("replaced_version"))
    replaced = later.withColumn("_place", place).where(F.col("_place") == 1)
    unchanged = current.join(later, "item_id", "left_anti")
    return charted_attributes(replaced, lake.deployment).union(charted_attributes(unchanged, lake.deployment))
