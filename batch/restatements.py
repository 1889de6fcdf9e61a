"""Keeps what was first published: the rows of a snapshot that a rerun changes move to `restatements`."""

from collections.abc import Collection

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.config.windows import Fading
from hitparade.core.clock import Instant, now
from hitparade.lake.frames import as_rows_of, delta_writer, save
from hitparade.ranking.columns import at, switch
from hitparade.ranking.listing import board_columns

_ROUNDING = 2e-6
"""A fading score is a sum of doubles, so its last digit depends on their order."""

_OF_THE_RUN = ("previous_rank", "revision", "log_position")


def are_alike(old: DataFrame, new: DataFrame) -> bool:
    """Says whether a rerun changes no row. It compares sums of 64-bit hashes, which spares three joins."""
    # Spark's hash passes over a null, which could so stand in any column.
    parts = [part for name in new.columns if name not in _OF_THE_RUN for part in (name, F.isnull(name))]
    hashed = F.xxhash64(*parts)
    sums = F.count("*"), F.sum(F.shiftright(hashed, 32)), F.sum(hashed.bitwiseAND(2**32 - 1))
    return old.agg(*sums).collect() == new.agg(*sums).collect()


def restate(
    job: Job, old: DataFrame, new: DataFrame, as_of: Instant, published: Collection[str]
) -> DataFrame:
    """Stores the rows that leave, and returns those to write. `published` are the windows that `old` covers.

    A row that has not changed is returned as it was, with its revision and log position.
    """
    key = [*board_columns(job.deployment), "rank", "item_id", "definition"]
    fading = [name for name, window in job.deployment.windows.items() if isinstance(window.kind, Fading)]
    tolerance = F.when(F.col("new.window").isin(fading), _ROUNDING).otherwise(0)
    is_same = [*_equal("old", "new", key), F.abs(F.col("old.score") - F.col("new.score")) <= tolerance]
    old = old.withColumn("revision", F.coalesce("revision", F.lit(1)))
    old = old.alias("old")
    new = new.alias("new")

    earlier = job.read("restatements").where(F.col("as_of") == at(as_of))
    revisions = old.select("window", "revision").union(earlier.select("window", "revision"))
    last = dict(map(tuple, revisions.groupBy("window").agg(F.max("revision")).collect()))

    leaving = old.join(new, is_same, "left_anti").alias("leaving")
    # A run that died after this write would store them twice.
    leaving = leaving.join(
        earlier.alias("earlier"), _equal("leaving", "earlier", [*key, "revision"]), "left_anti"
    )
    if not leaving.isEmpty():
        save(
            delta_writer(leaving.withColumn("restated_at", at(now()))).mode("append"),
            job.lake,
            "restatements",
        )

    revision = switch((F.col("new.window") == window, (last.get(window) or 1) + 1) for window in published)
    kept = {
        "score": F.coalesce("old.score", "new.score"),
        "log_position": F.coalesce("old.log_position", "new.log_position"),
        "revision": F.coalesce("old.revision", F.when(F.col("old.rank").isNull(), revision), F.lit(1)),
    }
    rows = new.join(old, is_same, "left").select(
        *(kept.get(n, F.col(f"new.{n}")).alias(n) for n in new.columns)
    )
    return as_rows_of(rows, job.lake, "snapshots")


def _equal(left: str, right: str, names: list[str]) -> list[Column]:
    return [F.col(f"{left}.{name}").eqNullSafe(F.col(f"{right}.{name}")) for name in names]
