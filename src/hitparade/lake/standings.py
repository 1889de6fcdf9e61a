"""The standings that a batch run leaves, and the events that it found not to count.

Both are written before the run is recorded, and read through that record. What a killed run has
written is therefore never seen, and the next run replaces it.
"""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.charts.duplicates import DELIVERY
from hitparade.charts.standings import Standings
from hitparade.lake.frames import read_table, table_writer
from hitparade.lake.runs import Run
from hitparade.lake.tables import Lake


def read_standings(spark: SparkSession, lake: Lake, run: Run) -> Standings:
    assert run.standings_version is not None
    rows = read_standings_rows(spark, lake, run.standings_version)
    return Standings(run.mark, rows, read_duplicates(spark, lake, run))


def read_duplicates(spark: SparkSession, lake: Lake, run: Run, after: int = 0) -> DataFrame:
    """Those known to that run, but not to the one that reached the position `after`."""
    is_known = (F.col("definition") == run.definition) & F.col("found_at").between(
        after + 1, run.mark.position
    )
    duplicates = read_table(spark, lake, "exclusions").where(is_known & F.col("chart").isNull())
    return duplicates.select("ts", *DELIVERY)


def read_standings_rows(spark: SparkSession, lake: Lake, version: int) -> DataFrame:
    return spark.read.format("delta").option("versionAsOf", version).load(lake.path("standings"))


def write_standings(rows: DataFrame, lake: Lake) -> int:
    """Returns the Delta version that holds them."""
    rows.write.format("delta").mode("overwrite").option("overwriteSchema", True).save(lake.path("standings"))
    return lake.open("standings").version()


def write_exclusions(
    duplicates: DataFrame, failures: DataFrame, lake: Lake, after: int, position: int
) -> None:
    """Stores what a run found in the log between two positions."""
    definition = lake.deployment.definition
    has_leftovers = int(lake.last_note("exclusions") or 0) > after
    if not has_leftovers and duplicates.isEmpty() and failures.isEmpty():
        return
    repeated = duplicates.select("ts", *DELIVERY, F.lit("duplicate").alias("reason"))
    rows = failures.unionByName(repeated, allowMissingColumns=True).withColumns(
        {"found_at": F.lit(position).cast("long"), "definition": F.lit(definition)}
    )
    writer = table_writer(rows, lake, "exclusions").mode("overwrite")
    writer.option("replaceWhere", f"definition = '{definition}' AND found_at > {after}")
    writer.option("userMetadata", position).save(lake.path("exclusions"))
