"""The log since a seam: which of its deliveries count, and what they add to the seam's standings."""

from collections.abc import Collection
from copy import copy
from pathlib import Path

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.charts.aggregate import sum_changes, sum_parts
from hitparade.charts.columns import on_charts
from hitparade.charts.duplicates import DELIVERY, dated_near
from hitparade.charts.pinning import pin, release
from hitparade.charts.standings import Standings, changed_events, new_duplicates
from hitparade.charts.terms import covered_by, deployment_terms
from hitparade.config.model import ALL, Deployment, Place
from hitparade.schemas.marks import Mark
from hitparade.streaming.recent_ids import RecentIds


class Tail:
    """For `sum` charts only: an event that has counted and turns out to be a copy is subtracted."""

    def __init__(self, seam: Standings, folder: Path, deployment: Deployment) -> None:
        self._seam, self._deployment, self.mark = seam, deployment, seam.mark
        self._duplicates = pin(seam.duplicates.withColumn("_found_after", F.lit(-1).cast("long")))
        self._cores = seam.rows.sparkSession.sparkContext.defaultParallelism
        self._ids = RecentIds(folder, self._cores, deployment)

    def advance(self, log: DataFrame, mark: Mark, thorough: bool) -> None:
        """The first call is `thorough`."""
        log = log.where(F.col("log_position") <= mark.position)
        if mark.position > self.mark.position:
            self._add(
                new_duplicates(self.mark, self._duplicates, log, self._deployment, thorough)
                if thorough
                else self._ids.new_duplicates(self.mark, mark, self._duplicates, log)
            )
        if thorough:
            self._ids.remember(log, mark)
        self.mark = mark

    def changes(self, log: DataFrame, old: Mark) -> DataFrame:
        """Rows that add up to the difference between the standings at `old` and those now."""
        return self._since(log, None, old)

    def parts(self, log: DataFrame, places: Collection[Place] | None = None) -> DataFrame:
        """Rows that add up to the standings now: of these places at least, or of all."""
        parts = self._since(log, self._seam.rows, self._seam.mark)
        return parts if places is None else parts.where(self._may_be_in(places))

    def frozen(self) -> "Tail":
        """A copy for another thread, which has to close it."""
        twin = copy(self)
        twin._duplicates = pin(self._duplicates)
        return twin

    def close(self) -> None:
        release(self._duplicates)

    def _add(self, found: DataFrame) -> None:
        added = found.drop("item_id").withColumn("_found_after", F.lit(self.mark.position).cast("long"))
        old = self._duplicates
        self._duplicates = pin(old.unionByName(added).coalesce(self._cores))
        release(old)
        release(found)

    def _since(self, log: DataFrame, rows: DataFrame | None, old: Mark) -> DataFrame:
        deployment = self._deployment
        has_counted = (F.col("log_position") <= old.position) & (F.col("_found_after") >= old.position)
        events = changed_events(log, self._duplicates.where(~has_counted), old, self.mark, deployment)
        parts = sum_parts(rows, events, deployment, old, self.mark)
        displaced = self._duplicates.where(has_counted)
        if displaced.isEmpty():
            return parts
        copies = log.where(dated_near(displaced, 0)).join(displaced.select(DELIVERY), DELIVERY, "left_semi")
        counted = sum_changes(copies.where(covered_by(self.mark)), deployment, None, self.mark)
        return parts.unionByName(
            counted.withColumns({term.column: -F.col(term.column) for term in deployment_terms(deployment)})
        )

    def _may_be_in(self, places: Collection[Place]) -> Column:
        """Cheap to test before the rollups multiply the rows."""
        condition = on_charts({place.chart for place in places})
        charts = self._deployment.charts
        for name in self._deployment.dimensions:
            values = {
                dict(zip(charts[chart].by, values, strict=True)).get(name, ALL) for chart, values in places
            }
            if ALL not in values:
                condition &= F.col(name).isin(*values)
        return condition
