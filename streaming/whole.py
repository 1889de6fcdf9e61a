"""The standings of every key, held in memory and moved forward whole. For deployments that fit a tick."""

from pyspark.sql import DataFrame

from hitparade.charts.pinning import pin, release
from hitparade.charts.rank import rank
from hitparade.charts.standings import Standings, advance
from hitparade.config.model import Deployment
from hitparade.schemas.marks import Mark


class WholeBoards:
    def __init__(self, seam: Standings | None, deployment: Deployment) -> None:
        self._standings, self._deployment = seam, deployment
        self._pinned: list[DataFrame] = []

    def refresh(self, log: DataFrame, mark: Mark, thorough: bool, sealed: Standings | None) -> DataFrame:
        """Every board, rendered."""
        step = advance(self._standings, log, mark, self._deployment, thorough=thorough, sealed=sealed)
        duplicates = step.standings.duplicates
        if step.found is not None or not self._pinned:
            duplicates = pin(duplicates.coalesce(log.sparkSession.sparkContext.defaultParallelism))
        self._standings = Standings(mark, pin(step.standings.rows), duplicates)
        for frame in (*self._pinned, step.found):
            if frame is not None and frame is not duplicates:
                release(frame)
        self._pinned = [self._standings.rows, duplicates]
        return rank(self._standings.rows, self._deployment)

    def close(self) -> None:
        for frame in self._pinned:
            release(frame)
