"""Stores the standings that a batch run leaves, and the events that it found not to count.

Both are written before the run is recorded, and read through that record. What a killed run has
written is therefore never seen, and the next run replaces it.
"""

import pyarrow as pa
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.lake.arrow_files import overwrite_arrow, read_arrow
from hitparade.lake.data_files import Destination
from hitparade.lake.frames import read_stored, read_table, save, table_writer
from hitparade.lake.opening import open_table
from hitparade.lake.reading import ReadableLake
from hitparade.lake.runs import Run
from hitparade.lake.tables import Lake
from hitparade.ranking.duplicates import DELIVERY
from hitparade.ranking.limits import LIMITED, net
from hitparade.ranking.pinning import Pins
from hitparade.ranking.reasons import Reason
from hitparade.ranking.standings import Standings


def read_standings(spark: SparkSession, lake: ReadableLake, run: Run) -> Standings:
    assert run.standings_version is not None
    rows = read_standings_rows(spark, lake, run.standings_version)
    return Standings(run.mark, rows, read_duplicates(spark, lake, run), _read_limited(spark, lake, run))


def read_duplicates(spark: SparkSession, lake: ReadableLake, run: Run, after: int = 0) -> DataFrame:
    """Returns the duplicates that the run knows, less those of the run that reached the position `after`."""
    exclusions = read_table(spark, lake, "exclusions")
    return exclusions.where(_is_known_to(run, after) & F.col("chart").isNull()).select("ts", *DELIVERY)


def read_verdicts(spark: SparkSession, lake: ReadableLake, run: Run, after: int = 0) -> DataFrame:
    """Returns the verdicts on limits that runs after the position `after` made, up to that run."""
    return read_table(spark, lake, "limited").where(_is_known_to(run, after))


def _read_limited(spark: SparkSession, lake: ReadableLake, run: Run) -> DataFrame | None:
    if not lake.deployment.has_verdicts:
        return None
    return net(read_verdicts(spark, lake, run)).where("is_over").select(LIMITED)


def read_standings_rows(spark: SparkSession, lake: ReadableLake, version: int) -> DataFrame:
    table = open_table(lake.folder / "standings", version)
    files = Destination.of(lake.folder / "standings", pa.schema(table.schema().to_arrow()))
    in_arrow = read_arrow(spark, files, pa.table(table.get_add_actions())["path"].to_pylist())
    return in_arrow.twin_of(read_stored(spark, lake, "standings", version))


def write_standings(rows: DataFrame, lake: Lake) -> int:
    """Replaces the stored standings, and returns the Delta version that holds them."""
    overwrite_arrow(rows, lake, "standings")
    return lake.open("standings").version()


def write_exclusions(
    duplicates: DataFrame, failures: DataFrame, lake: Lake, after: int, position: int
) -> None:
    """Stores what a run found in the log between two positions."""
    repeated = duplicates.select("ts", *DELIVERY, F.lit(Reason.DUPLICATE.value).alias("reason"))
    with Pins() as pins:  # Finding the failures evaluates every event, and they are read twice.
        findings = pins.add(failures).unionByName(repeated, allowMissingColumns=True)
        write_findings(findings, lake, "exclusions", after, position)


def write_findings(findings: DataFrame, lake: Lake, table: str, after: int, position: int) -> None:
    definition = lake.deployment.definition
    has_leftovers = int(lake.last_note(table) or 0) > after
    if not has_leftovers and findings.isEmpty():
        return
    rows = findings.withColumns({"found_at": F.lit(position).cast("long"), "definition": F.lit(definition)})
    writer = table_writer(rows, lake, table).mode("overwrite")
    writer.option("replaceWhere", f"definition = '{definition}' AND found_at > {after}")
    save(writer.option("userMetadata", position), lake, table)


def _is_known_to(run: Run, after: int = 0) -> Column:
    return (F.col("definition") == run.definition) & F.col("found_at").between(after + 1, run.found_at)
