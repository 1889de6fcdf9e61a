"""Reads the standings of the events that retention has removed. Every recount starts from them."""

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.config.windows import AllTime
from hitparade.core.clock import Instant
from hitparade.lake.erased import standings_after
from hitparade.lake.frames import read_stored, read_table
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reading import ReadableLake
from hitparade.lake.seals import ORPHANS, Seal, read_seal, require_countable
from hitparade.ranking.aggregate import standings_columns
from hitparade.ranking.columns import on_charts, switch
from hitparade.ranking.duplicates import DELIVERY
from hitparade.ranking.narrowing import unbounded
from hitparade.ranking.sealed_counts import with_slow_counts
from hitparade.ranking.standings import Standings


def read_sealed(
    spark: SparkSession, lake: ReadableLake, deployment: Deployment, as_of: Instant
) -> Standings | None:
    """Returns the sealed standings, or None if the log is whole. It refuses boards that they cannot serve."""
    if (seal := read_seal(lake)) is None:
        return None
    require_countable(seal, deployment, as_of)
    stored = read_stored(spark, lake, "sealed", seal.version)
    stored = standings_after(stored, read_moderation(lake).erasing(), lake)
    exclusions = read_table(spark, lake, "exclusions")
    orphans = exclusions.where(F.col("definition") == ORPHANS).select("ts", *DELIVERY)
    return Standings(seal.mark, _as_standings_of(deployment, stored, seal), orphans)


def _as_standings_of(deployment: Deployment, stored: DataFrame, seal: Seal) -> DataFrame:
    types = standings_columns(deployment) | standings_columns(unbounded(deployment))
    picks = [chart for chart in deployment.charts.values() if not chart.is_summed]
    has = {name.lower() for name in stored.columns}
    rows = stored.where(on_charts(seal.charts.keys() & deployment.charts.keys())).select(
        *(name if name.lower() in has else F.lit(None).cast(kind).alias(name) for name, kind in types.items())
    )
    rows = with_slow_counts(rows, deployment)
    if not picks:
        return rows
    names = {c.name: [w.name for w in c.windows if isinstance(w.kind, AllTime)] for c in picks}
    windows = switch((on_charts([chart]), F.lit(own)) for chart, own in names.items() if own)
    return rows.withColumn("window", F.explode_outer(windows.cast("array<string>")))
