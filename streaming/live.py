"""Live boards: the standings of the last batch run, moved forward a tick at a time."""

import shutil
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial, reduce

from pyspark.sql import DataFrame, SparkSession

from hitparade.amendments import publish_amendments
from hitparade.boards.board import Stamp
from hitparade.boards.heat import complete_version, hot_places, lost_places, published_places
from hitparade.boards.offsets import note_offsets
from hitparade.boards.writer import Published, publish
from hitparade.charts.rank import rank
from hitparade.clock import Duration, Instant
from hitparade.config.model import Place
from hitparade.ladders.leftovers import remove_leftovers
from hitparade.ladders.store import LOCK
from hitparade.lake.definitions import claim_generation, require_generation
from hitparade.lake.log import EventLog, Head
from hitparade.lake.moderation import Moderation, read_moderation
from hitparade.lake.revisions import read_log
from hitparade.lake.runs import Run, find_seam, read_runs
from hitparade.lake.sealed import read_sealed
from hitparade.lake.seals import read_seal
from hitparade.lake.standings import read_standings
from hitparade.lake.tables import Lake
from hitparade.movement import restore_snapshots
from hitparade.schemas.marks import Mark
from hitparade.streaming.hot import HotBoards
from hitparade.streaming.lines import Line, Lines
from hitparade.streaming.sweep import Sweeper
from hitparade.streaming.whole import WholeBoards


@dataclass(frozen=True)
class Tick:
    mark: Mark
    published: Published
    filled: int = 0
    """Hot places that had to be computed from the seam."""
    entries: int = 0
    """That it changed on the ladders."""


class LiveBoards:
    """Its state is all derived. After a restart, the lake gives it back."""

    def __init__(
        self, spark: SparkSession, lake: Lake, *, every_board: bool = False, scratch_name: str = "scratch"
    ) -> None:
        self._spark, self._lake, self._deployment = spark, lake, lake.deployment
        self._log, self._generation = EventLog(spark, lake), claim_generation(lake)
        self._lines = Lines(spark, lake, scratch := lake.work / scratch_name, every_board=every_board)
        self._moderation = Moderation()
        self.sweeper = Sweeper(spark, self._lines.plain)
        shutil.rmtree(scratch, ignore_errors=True)  # of a stream that was killed

    def refresh(self, as_of: Instant, redis_url: str, on_head: Callable[[], None] | None = None) -> Tick:
        """Publishes as of that time, or as of the last run or tick if that is later.

        `on_head` is called once the tick knows where in the log it ends.
        """
        remove_leftovers(self._lake, redis_url)  # first, since they may have left no room for any write
        # A batch run must not replace the ladders while a tick writes to them.
        with self._lake.lock(LOCK) if self._lines.has_ladders else nullcontext():
            return self._refresh(as_of, redis_url, on_head)

    @property
    def _hidden(self) -> frozenset[str]:
        return self._moderation.hidden

    def _refresh(self, as_of: Instant, redis_url: str, on_head: Callable[[], None] | None) -> Tick:
        require_generation(self._lake, self._generation)
        if (old := self._lines.current) and self._is_overtaken(old):
            self.sweeper.cancel()
        publish_amendments(self._lake, redis_url)
        places = [
            place
            for place in hot_places(redis_url, self._deployment)
            if place.chart in self._lines.plain.charts
        ]
        # The seam is read before the head, so that the head is never behind it.
        runs = read_runs(self._lake)
        seam = find_seam(runs, self._deployment.definition)
        as_of = max([as_of, *(mark.as_of for mark in (seam and seam.mark, old and old.mark) if mark)])
        line, head = self._lines.follow(seam, runs), self._head(seam, as_of)
        if on_head:
            on_head()
        lost = self._lost_cold_places(line, redis_url)
        places = list(dict.fromkeys([*places, *(lost or ())]))
        line, rendered = self._advance(line, head, as_of, places)
        assert line.mark
        settings = self._deployment.batch if line.is_outgrown else self._deployment.stream
        hot = line.boards if isinstance(line.boards, HotBoards) else None
        if hot and self._lines.others.charts:
            places += published_places(redis_url, self._lines.others)
        published, stamp = Published(0, 0), self._stamp(line, settings.fresh_for)
        if line.ladders:
            rendered.append(line.ladders.publish(stamp, self._generation, redis_url))
        if rendered:
            boards = reduce(partial(DataFrame.unionByName, allowMissingColumns=True), rendered)
            published = publish(
                boards, self._deployment, stamp, redis_url, places if hot else None, self._hidden
            )
        note_offsets(redis_url, self._deployment.name, head.offsets)
        if seam and hot:
            self.sweeper.note_publication(seam.mark.as_of)
            self._ensure_published(seam, redis_url, has_losses=lost is None)
        if seam:
            restore_snapshots(self._spark, self._lake, redis_url, seam)
        return Tick(
            line.mark, published, hot.filled if hot else 0, line.ladders.changed if line.ladders else 0
        )

    def sweep(self, redis_url: str) -> None:
        """Starts to refresh the cold boards, unless a batch run is about to, or just has."""
        line = self._lines.current
        if line and isinstance(line.boards, HotBoards) and not self._is_overtaken(line):
            stamp, log = (
                self._stamp(line, self._deployment.batch.fresh_for),
                read_log(self._spark, self._lake, line.revision),
            )
            self.sweeper.start(line.boards.tail.frozen(), log, line.boards.places, stamp, redis_url)

    def close(self) -> None:
        self.sweeper.close()
        self._lines.close()

    def _is_overtaken(self, line: Line) -> bool:
        """By a batch run. A sweep from the old seam would bring back the duplicates that the run removes."""
        if self._lake.is_locked("seam"):
            return True
        return find_seam(read_runs(self._lake), self._deployment.definition) != line.seam

    def _head(self, seam: Run | None, as_of: Instant) -> Head:
        moderation, head = read_moderation(self._lake), self._log.head()
        self._moderation = self.sweeper.moderation = moderation
        # At the seam's own time and position its exact boards would outrank these, and lack a restored item.
        is_outranked = seam and (seam.mark.as_of, seam.mark.position) == (as_of, head.position)
        return self._log.new_position() if is_outranked and moderation.decisions else head

    def _advance(
        self, line: Line, head: Head, as_of: Instant, places: list[Place]
    ) -> tuple[Line, list[DataFrame]]:
        thorough = line.mark is None or head.last_load > line.mark.position
        mark, log, rendered = head.at(as_of), read_log(self._spark, self._lake, line.revision), []
        if isinstance(line.boards, WholeBoards) or line.sketches or line.ladders:
            seal, sealed = (
                read_seal(self._lake),
                read_sealed(self._spark, self._lake, self._deployment, as_of),
            )
            for part in (line.boards, line.sketches):
                if part and not isinstance(part, HotBoards):
                    rendered.append(part.refresh(log, mark, thorough, sealed, self._hidden))
            if line.ladders:
                line.ladders.advance(mark, thorough, sealed, self._moderation)
            if read_seal(self._lake) != seal:  # a recount may have missed events that were in neither
                return self._advance(self._lines.restart(), head, as_of, places)
        if isinstance(line.boards, HotBoards):
            hot = line.boards.refresh(log, mark, places, thorough, self._hidden)
            rendered += [] if hot is None else [hot]
        line.mark = mark
        return line, rendered

    def _stamp(self, line: Line, fresh_for: Duration) -> Stamp:
        assert line.mark
        return Stamp.new("live", self._generation, line.mark, line.seam.number if line.seam else 0, fresh_for)

    def _lost_cold_places(self, line: Line, redis_url: str) -> list[Place] | None:
        """They are hot for this tick. None if there are too many for that, or Redis cannot say which."""
        if not isinstance(line.boards, HotBoards):
            return []
        plain, lost = self._lines.plain, lost_places(redis_url, self._lines.plain)
        boards = sum(len(plain.charts[place.chart].windows) for place in lost or ())
        return None if boards > plain.stream.max_hot_boards else lost

    def _ensure_published(self, seam: Run, redis_url: str, *, has_losses: bool) -> None:
        """Publishes the cold boards if Redis has lost them, or if the batch run died before it did."""
        deployment, hidden = self._deployment, self._hidden
        stamp = Stamp.new("exact", self._generation, seam.mark, seam.number, deployment.batch.fresh_for)
        is_behind = complete_version(redis_url, deployment) < stamp.version
        if has_losses or (is_behind and not self._lake.is_locked("seam")):
            rows = read_standings(self._spark, self._lake, seam).rows
            publish(rank(rows, deployment, hidden=hidden), deployment, stamp, redis_url, hidden=hidden)
        if has_losses:
            self.sweeper.note_restoration()
