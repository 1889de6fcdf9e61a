"""Chooses how the live boards are held, and moves them to each new seam."""

from dataclasses import dataclass
from pathlib import Path

from pyspark.sql import SparkSession

from hitparade.charts.aggregate import pick_charts
from hitparade.charts.columns import on_charts
from hitparade.charts.narrowing import only_charts
from hitparade.charts.standings import Standings
from hitparade.lake.catalog import current_revision
from hitparade.lake.runs import Run, is_unbroken_since
from hitparade.lake.seals import read_seal
from hitparade.lake.standings import read_duplicates, read_standings
from hitparade.lake.tables import Lake
from hitparade.schemas.marks import Mark, Revision
from hitparade.streaming.hot import HotBoards
from hitparade.streaming.ladders import LadderBoards
from hitparade.streaming.quotas import Quotas
from hitparade.streaming.sketch import SketchBoards
from hitparade.streaming.whole import WholeBoards


@dataclass
class Line:
    """Boards, and the seam that they agree with."""

    seam: Run | None
    revision: Revision
    boards: WholeBoards | HotBoards | None
    """None if every chart has a sketch or keeps every item."""
    sketches: SketchBoards | None = None
    ladders: LadderBoards | None = None
    mark: Mark | None = None
    is_outgrown: bool = False
    """Too large to stay whole. It has one tick, so that the boards about to turn cold get this seam."""

    def close(self) -> None:
        for part in filter(None, (self.boards, self.sketches, self.ladders)):
            part.close()


class Lines:
    def __init__(self, spark: SparkSession, lake: Lake, scratch: Path, *, every_board: bool) -> None:
        self._spark, self._lake, self._scratch, self._every_board = spark, lake, scratch, every_board
        self._sketched = only_charts(lake.deployment, lambda chart: chart.sketch is not None)
        self.plain = only_charts(lake.deployment, lambda chart: not (chart.sketch or chart.every_item))
        self.others = only_charts(lake.deployment, lambda chart: chart.name not in self.plain.charts)
        self.has_ladders = any(chart.every_item for chart in lake.deployment.charts.values())
        self.current: Line | None = None
        self._quotas: Quotas | None = None

    def follow(self, seam: Run | None, runs: list[Run]) -> Line:
        old, revision = self.current, seam.revision if seam else current_revision(self._lake)
        if old and not old.is_outgrown and (seam, revision) == (old.seam, old.revision):
            return old
        standings = read_standings(self._spark, self._lake, seam) if seam else None
        self._carry_quotas(standings, is_revised=old is None or old.revision != revision)
        is_whole = standings is None or self._stays_whole(standings)
        if old and seam and standings and not is_whole and self._continues(old, runs):
            assert old.seam
            assert isinstance(old.boards, HotBoards)
            added = read_duplicates(self._spark, self._lake, seam, after=old.seam.mark.position)
            old.boards.tail.adopt(standings, added)
            old.seam = seam
            return old
        was_whole = bool(old and isinstance(old.boards, WholeBoards) and not old.is_outgrown)
        return self._begin(
            seam, revision, standings, is_whole=is_whole or was_whole, is_outgrown=was_whole and not is_whole
        )

    def restart(self) -> Line:
        """From the same seam."""
        assert self.current
        old = self.current
        standings = read_standings(self._spark, self._lake, old.seam) if old.seam else None
        self._carry_quotas(standings, is_revised=True)
        is_whole = not isinstance(old.boards, HotBoards)
        return self._begin(old.seam, old.revision, standings, is_whole=is_whole, is_outgrown=old.is_outgrown)

    def close(self) -> None:
        if self.current:
            self.current.close()
        if self._quotas:
            self._quotas.close()
        self.current = self._quotas = None

    def _begin(
        self,
        seam: Run | None,
        revision: Revision,
        standings: Standings | None,
        *,
        is_whole: bool,
        is_outgrown: bool,
    ) -> Line:
        if self.current:
            self.current.close()
        line, quotas = Line(seam, revision, None, is_outgrown=is_outgrown), self._quotas
        if self._sketched.charts:
            line.sketches = SketchBoards(standings, self._scratch, self._sketched, quotas)
        if self.has_ladders:
            start = (seam, standings) if seam and standings else None
            line.ladders = LadderBoards(self._spark, self._lake, start, revision, self._scratch, quotas)
        if standings and not is_whole:
            line.boards = HotBoards(standings, self._scratch, self.plain, quotas)
        elif self.plain.charts:
            line.boards = WholeBoards(standings, self.plain, None if self._every_board else quotas)
        self.current = line
        return line

    def _carry_quotas(self, seam: Standings | None, *, is_revised: bool) -> None:
        if self._quotas and seam and not is_revised:
            self._quotas.adopt(seam)
        elif self._lake.deployment.has_limits:
            if self._quotas:
                self._quotas.close()
            self._quotas = Quotas(self._spark, seam, self._scratch, self._lake.deployment)

    def _continues(self, old: Line, runs: list[Run]) -> bool:
        """Whether the new seam differs from its ledgers only by duplicates. Only plain charts can tell."""
        if not (isinstance(old.boards, HotBoards) and old.seam) or self._quotas or self.others.charts:
            return False
        seal = read_seal(self._lake)  # retention may have removed events before a tick read them
        has_lost_events = seal is not None and (old.mark is None or old.mark.position < seal.mark.position)
        return is_unbroken_since(runs, old.seam) and not has_lost_events

    def _stays_whole(self, standings: Standings) -> bool:
        if self._every_board or not self.plain.charts or pick_charts(self.plain):
            return True
        keys = standings.rows.where(on_charts(self.plain.charts)) if self.others.charts else standings.rows
        return keys.count() <= self.plain.stream.max_keys
