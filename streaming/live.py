"""Live boards: the standings of the last batch run, moved forward a tick at a time."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from hitparade.boards.board import Stamp
from hitparade.boards.heat import complete_version, hot_places
from hitparade.boards.offsets import note_offsets
from hitparade.boards.writer import Published, publish
from hitparade.charts.aggregate import pick_charts
from hitparade.charts.rank import rank
from hitparade.charts.standings import Standings
from hitparade.clock import Duration, Instant
from hitparade.config.model import Place
from hitparade.lake.log import EventLog, Head
from hitparade.lake.runs import (
    Run,
    claim_generation,
    find_seam,
    is_unbroken_since,
    read_runs,
    require_generation,
)
from hitparade.lake.sealed import read_sealed
from hitparade.lake.seals import read_seal
from hitparade.lake.standings import read_duplicates, read_standings
from hitparade.lake.tables import Lake
from hitparade.movement import restore_snapshots
from hitparade.schemas.marks import Mark
from hitparade.streaming.hot import HotBoards
from hitparade.streaming.sweep import Sweeper
from hitparade.streaming.whole import WholeBoards


@dataclass(frozen=True)
class Tick:
    mark: Mark
    published: Published
    filled: int = 0
    """Hot places that had to be computed from the seam."""


@dataclass
class _Line:
    """Boards, and the seam that they agree with."""

    seam: Run | None
    boards: WholeBoards | HotBoards
    mark: Mark | None = None
    is_outgrown: bool = False
    """Too large to stay whole. It has one tick, so that the boards about to turn cold get this seam."""


class LiveBoards:
    """Its state is all derived. After a restart, the lake gives it back."""

    def __init__(self, spark: SparkSession, lake: Lake, *, every_board: bool = False) -> None:
        self._spark, self._lake, self._deployment = spark, lake, lake.deployment
        self._log, self._every_board = EventLog(spark, lake), every_board
        self._generation = claim_generation(lake)
        self._scratch = lake.folder / "scratch"
        self._line: _Line | None = None
        self.sweeper = Sweeper(spark, lake.deployment)
        shutil.rmtree(self._scratch, ignore_errors=True)  # of a stream that was killed

    def refresh(self, as_of: Instant, redis_url: str, on_head: Callable[[], None] | None = None) -> Tick:
        """Publishes as of that time, or as of the last run or tick if that is later.

        `on_head` is called once the tick knows where in the log it ends.
        """
        require_generation(self._lake, self._generation)
        if self._line and self._is_overtaken(self._line):
            self.sweeper.cancel()
        places = hot_places(redis_url, self._deployment)
        # The seam is read before the head, so that the head is never behind it.
        runs = read_runs(self._lake)
        seam = find_seam(runs, self._deployment.definition)
        times = [mark.as_of for mark in (seam and seam.mark, self._line and self._line.mark) if mark]
        as_of = max([as_of, *times])
        line = self._follow(seam, runs)
        head = self._log.head()
        if on_head:
            on_head()
        rendered = self._advance(line, head, as_of, places)
        assert line.mark
        settings = self._deployment.batch if line.is_outgrown else self._deployment.stream
        stamp = self._stamp(line, settings.fresh_for)
        hot = line.boards if isinstance(line.boards, HotBoards) else None
        published = Published(0, 0)
        if rendered is not None:
            published = publish(rendered, self._deployment, stamp, redis_url, places if hot else None)
        note_offsets(redis_url, self._deployment.name, head.offsets)
        if seam and hot:
            self.sweeper.note_publication(seam.mark.as_of)
            self._ensure_published(seam, redis_url)
        if seam:
            restore_snapshots(self._spark, self._lake, redis_url, seam)
        return Tick(line.mark, published, hot.filled if hot else 0)

    def sweep(self, redis_url: str) -> None:
        """Starts to refresh the cold boards, unless a batch run is about to, or just has."""
        line = self._line
        if line and isinstance(line.boards, HotBoards) and not self._is_overtaken(line):
            stamp = self._stamp(line, self._deployment.batch.fresh_for)
            self.sweeper.start(
                line.boards.tail.frozen(), self._log.read(), line.boards.places, stamp, redis_url
            )

    def close(self) -> None:
        self.sweeper.close()
        if self._line:
            self._line.boards.close()
        self._line = None

    def _is_overtaken(self, line: _Line) -> bool:
        """By a batch run. A sweep from the old seam would bring back the duplicates that the run removes."""
        if self._lake.is_locked("seam"):
            return True
        return find_seam(read_runs(self._lake), self._deployment.definition) != line.seam

    def _follow(self, seam: Run | None, runs: list[Run]) -> _Line:
        old, deployment = self._line, self._deployment
        if old and not old.is_outgrown and seam == old.seam:
            return old
        if seam is None:
            new = _Line(None, WholeBoards(None, deployment))
        elif self._stays_whole(standings := read_standings(self._spark, self._lake, seam)):
            new = _Line(seam, WholeBoards(standings, deployment))
        elif old is None or old.is_outgrown:
            new = _Line(seam, HotBoards(standings, self._scratch, deployment))
        elif isinstance(old.boards, WholeBoards):
            new = _Line(seam, WholeBoards(standings, deployment), is_outgrown=True)
        elif old.seam is None or not is_unbroken_since(runs, old.seam) or self._has_lost_events(old):
            new = _Line(seam, HotBoards(standings, self._scratch, deployment))
        else:
            added = read_duplicates(self._spark, self._lake, seam, after=old.seam.mark.position)
            old.boards.tail.adopt(standings, added)
            old.seam = seam
            return old
        if old:
            old.boards.close()
        self._line = new
        return new

    def _has_lost_events(self, line: _Line) -> bool:
        """Whether retention may have removed some before a tick read them."""
        seal = read_seal(self._lake)
        return seal is not None and (line.mark is None or line.mark.position < seal.mark.position)

    def _stays_whole(self, standings: Standings) -> bool:
        if self._every_board or pick_charts(self._deployment):
            return True
        return standings.rows.count() <= self._deployment.stream.max_keys

    def _advance(self, line: _Line, head: Head, as_of: Instant, places: list[Place]) -> DataFrame | None:
        thorough = line.mark is None or head.last_load > line.mark.position
        mark, log = head.at(as_of), self._log.read()
        if isinstance(line.boards, WholeBoards):
            seal, sealed = (
                read_seal(self._lake),
                read_sealed(self._spark, self._lake, self._deployment, as_of),
            )
            rendered: DataFrame | None = line.boards.refresh(log, mark, thorough, sealed)
            if read_seal(self._lake) != seal:  # a recount may have missed events that were in neither
                line.boards.close()
                seam = read_standings(self._spark, self._lake, line.seam) if line.seam else None
                line.boards, line.mark = WholeBoards(seam, self._deployment), None
                return self._advance(line, head, as_of, places)
        else:
            rendered = line.boards.refresh(log, mark, places, thorough)
        line.mark = mark
        return rendered

    def _stamp(self, line: _Line, fresh_for: Duration) -> Stamp:
        assert line.mark
        return Stamp.new("live", self._generation, line.mark, line.seam.number if line.seam else 0, fresh_for)

    def _ensure_published(self, seam: Run, redis_url: str) -> None:
        """Publishes the cold boards if Redis was emptied, or if the batch run died before it did."""
        deployment = self._deployment
        stamp = Stamp.new("exact", self._generation, seam.mark, seam.number, deployment.batch.fresh_for)
        if complete_version(redis_url, deployment) < stamp.version and not self._lake.is_locked("seam"):
            rows = read_standings(self._spark, self._lake, seam).rows
            publish(rank(rows, deployment), deployment, stamp, redis_url)
