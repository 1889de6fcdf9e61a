"""Finds how the boards would differ under another definition.

Both sides are recounted from the same events, so only the definitions differ.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import ALL, Deployment
from hitparade.config.windows import Fading, Window
from hitparade.core.clock import Instant
from hitparade.lake.catalog import current_revision
from hitparade.lake.log import read_head
from hitparade.lake.moderation import read_moderation
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.revisions import read_log, rules_at
from hitparade.lake.sealed import read_sealed
from hitparade.lake.seals import Seal, counting, read_seal
from hitparade.ranking.aggregate import failures
from hitparade.ranking.columns import any_of, between
from hitparade.ranking.duplicates import without
from hitparade.ranking.narrowing import with_windows
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import entries, rank
from hitparade.ranking.standings import all_duplicates, all_excluded, recount
from hitparade.runtime.spark.session import use_deployment


class RankChange(NamedTuple):
    chart: str
    window: str
    dimensions: dict[str, str]
    item_id: str
    rank: int | None
    other_rank: int | None
    score: Decimal | None
    other_score: Decimal | None


class WindowSummary(NamedTuple):
    """Counts the boards of one chart and window, and the entries that differ on them."""

    chart: str
    window: str
    boards: int = 0
    changed_boards: int = 0
    entered: int = 0
    left: int = 0
    moved: int = 0
    rescored: int = 0
    """These entries have another score but the same rank."""


@dataclass(frozen=True)
class Definitions:
    """Holds the two definitions, cut down to the charts and windows in which they differ."""

    current: Deployment
    other: Deployment

    @classmethod
    def of(cls, current: Deployment, other: Deployment) -> "Definitions":
        def meaning(deployment: Deployment, chart: Chart, window: Window) -> tuple[object, ...]:
            # An expression such as hour(ts) depends on the time zone too.
            alone = replace(chart, windows=(replace(window, top=None),), top=chart.length(window))
            overrides = frozenset(filter(chart.uses, deployment.catalog_overrides))
            return deployment.timezone, deployment.duplicates, alone, overrides

        def without_those_of(own: Deployment, rival: Deployment) -> Deployment:
            known = {meaning(rival, chart, w) for chart in rival.charts.values() for w in chart.windows}
            return with_windows(own, lambda c: [w for w in c.windows if meaning(own, c, w) not in known])

        return cls(without_those_of(current, other), without_those_of(other, current))

    @property
    def charts(self) -> list[Chart]:
        return [*self.current.charts.values(), *self.other.charts.values()]

    def starts_from(self, seal: Seal) -> bool:
        """Tells whether the sealed standings serve both sides. They lack another half-life's sums."""
        fades = any(isinstance(window.kind, Fading) for window in self.other.windows.values())
        return not fades and all(seal.charts.get(chart.name) == counting(chart) for chart in self.charts)

    @property
    def pairs(self) -> list[tuple[str, str]]:
        return list(
            dict.fromkeys((chart.name, window.name) for chart in self.charts for window in chart.windows)
        )

    def dimensions(self, chart: str | None = None) -> list[str]:
        """Returns the dimensions that the chart, or any chart, has on either side. Case is ignored."""
        spelling = {name.lower(): name for each in reversed(self.charts) for name in each.by}
        chosen = (each for each in self.charts if chart in (None, each.name))
        return list(dict.fromkeys(spelling[name.lower()] for each in chosen for name in each.by))


@dataclass(frozen=True)
class Comparison:
    plan: Definitions
    rows: DataFrame
    """There is a row for each board and item that either side lists."""
    failed: list[tuple[str, str, int]]
    """Lists the chart, the reason and the number of the events on which the other definition fails."""

    def summaries(self) -> list[WindowSummary]:
        is_new = F.isnull("rank")
        is_gone = F.isnull("_other_rank")
        has_moved = F.col("rank") != F.col("_other_rank")
        kinds = [is_new, is_gone, has_moved, ~has_moved & F.col("_differs")]
        boards = self.rows.groupBy("chart", "window", *self.plan.dimensions()).agg(
            F.bool_or("_differs").alias("_differs"),
            *(F.count_if(k).alias(f"_{i}") for i, k in enumerate(kinds)),
        )
        totals = boards.groupBy("chart", "window").agg(
            F.count("*"), F.count_if("_differs"), *(F.sum(f"_{i}") for i in range(len(kinds)))
        )
        found = {(row[0], row[1]): WindowSummary(*row) for row in totals.collect()}
        return [found.get(pair, WindowSummary(*pair)) for pair in self.plan.pairs]

    def changes(self) -> Iterator[RankChange]:
        """Yields the broadest boards first, and the highest entries. They reach the driver part by part."""
        names = self.plan.dimensions()
        pairs = F.lit([" ".join(pair) for pair in self.plan.pairs])
        ordered = self.rows.where("_differs").orderBy(
            sum(((F.col(name) != ALL).cast("integer") for name in names), F.length("chart") * 0),
            F.array_position(pairs, F.concat_ws(" ", "chart", "window")),
            *names,
            F.least("rank", "_other_rank"),
            F.asc_nulls_last("_other_rank"),
        )
        by = {chart: self.plan.dimensions(chart) for chart, _ in self.plan.pairs}
        for row in ordered.toLocalIterator():
            numbers = (row[name] for name in ("item_id", "rank", "_other_rank", "score", "_other_score"))
            yield RankChange(row["chart"], row["window"], {d: row[d] for d in by[row["chart"]]}, *numbers)


@contextmanager
def compare(
    spark: SparkSession, lake: ReadOnlyLake, plan: Definitions, as_of: Instant, depth: int | None
) -> Iterator[Comparison]:
    """Recounts the boards under both definitions. With a `depth`, it compares only that many ranks."""
    mark = read_head(spark, lake).at(as_of)
    names = plan.dimensions()
    key = ["chart", "window", *names, "item_id"]
    sides = []
    duplicates = {}
    failed = []
    uses_seal = (seal := read_seal(lake)) is not None and plan.starts_from(seal)
    with Pins() as cleanup:
        for deployment in (plan.current, plan.other):
            if not deployment.charts:
                continue
            use_deployment(spark, deployment)
            view = ReadOnlyLake(lake.folder, deployment)
            log = read_log(spark, view, revision := current_revision(view))
            log = log.where(F.col("log_position") <= mark.position)
            sealed_for = deployment if uses_seal else replace(deployment, charts={})
            sealed = read_sealed(spark, lake, sealed_for, as_of)
            if deployment.duplicates not in duplicates:
                duplicates[deployment.duplicates] = cleanup.adopt(all_duplicates(log, deployment, sealed))
            found = duplicates[deployment.duplicates]
            excluded = all_excluded(log, found, deployment, cleanup)
            standings = recount(log, excluded, mark, deployment, sealed if uses_seal else None)
            rules = rules_at(spark, view, revision, as_of)
            boards = rank(standings, deployment, hidden=read_moderation(lake).hidden, rules=rules)
            listed = entries(boards, deployment)
            own = {name.lower() for name in deployment.dimensions}
            # A chart that lacks a dimension counts all of its values, so its board is compared with `all`.
            segments = {d: F.coalesce(d, F.lit(ALL)) if d.lower() in own else F.lit(ALL) for d in names}
            listed = listed.withColumns(segments).select(*key, "rank", "score")
            # It is pinned, since the other side may set another time zone.
            sides.append(cleanup.add(listed.where(F.col("rank") <= depth) if depth else listed))
            if deployment is plan.other:
                starts = {window.earliest_start(as_of) for window in deployment.windows.values()}
                counted = without(log.where(any_of(between(start, as_of) for start in starts)), found)
                by_reason = failures(counted, deployment).groupBy("chart", "reason").count()
                failed = sorted(map(tuple, by_reason.collect()))
        current = sides[0] if plan.current.charts else sides[0].limit(0)
        other = sides[-1] if plan.other.charts else sides[-1].limit(0)
        rows = current.join(other.toDF(*key, "_other_rank", "_other_score"), key, "full")
        has_same_rank = F.col("rank").eqNullSafe(F.col("_other_rank"))
        has_same_score = F.col("score").eqNullSafe(F.col("_other_score"))
        yield Comparison(plan, rows.withColumn("_differs", ~(has_same_rank & has_same_score)), failed)
