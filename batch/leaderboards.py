"""Brings the leaderboards up to a batch run.

A period that Redis has whole keeps its keys, and gets only the entries that have changed. Any other is built
under new keys before the run is recorded, so that a stream which sees the run has it.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce

from pyspark.sql import DataFrame
from redis import RedisCluster

from hitparade.batch.job import Job
from hitparade.config.periods import Period, kept_periods
from hitparade.core.console import note
from hitparade.core.errors import UnavailableError
from hitparade.lake.moderation import Moderation
from hitparade.lake.runs import Run
from hitparade.lake.seals import whole_since
from hitparade.ranking.entries import (
    LEADERBOARD,
    merge,
    merge_touched,
    of_ended,
    of_standings,
    read_leaderboard,
    touched_entries,
)
from hitparade.ranking.narrowing import with_every_item
from hitparade.ranking.pinning import Pins
from hitparade.ranking.standings import Advance
from hitparade.serving.board import Stamp, is_exact
from hitparade.serving.connection import connect
from hitparade.serving.leaderboards.builder import build_stored_periods, is_lopsided, update_stored_periods
from hitparade.serving.leaderboards.frames import spell_entries
from hitparade.serving.leaderboards.layout import Build, StoredPeriod
from hitparade.serving.leaderboards.store import LOCK, LeaderboardStore, basis_of, plan_build, run_label


class LeaderboardBuilder:
    def __init__(
        self, job: Job, generation: int, url: str, step: Advance, events: DataFrame, moderation: Moderation
    ) -> None:
        self._job = job
        self._generation = generation
        self._url = url
        self._step = step
        self._events = events
        self._moderation = moderation
        self._deployment = with_every_item(job.deployment)
        self._build: Build | None = None
        self._kept: list[StoredPeriod] = []
        self._boundary: Run | None = None

    def build(self, run: Run, boundary: Run | None, *, is_corrected: bool) -> None:
        """`is_corrected` says that the run differs from the `boundary` by more than the events since."""
        deployment = self._deployment
        lake = self._job.lake
        if not deployment.charts:
            return
        self._boundary = boundary
        periods = kept_periods(deployment, run.mark.as_of, whole_since(lake))
        with connect(self._url) as client, lake.lock(LOCK):
            store = LeaderboardStore(client, deployment.name)
            store.withdraw()  # What a killed run has left may have taken the room for this build.
            usable = self._usable(store, run, boundary, is_corrected) if boundary else []
            self._build = plan_build(deployment, self._basis(run), self._moderation.last, periods, usable)
            store.announce(self._build, run_label(run.number, run.mark))
        tokens = {each.token for each in usable}
        self._kept = [each for each in self._build.stored_periods if each.token in tokens]
        if not (new := [each for each in self._build.stored_periods if each.token not in tokens]):
            return
        merged = merge(self._parts([each.period for each in new]), deployment)
        try:
            build_stored_periods(self._spelled(merged), new, deployment, self._url)
        except BaseException:
            with suppress(UnavailableError), connect(self._url) as client, lake.lock(LOCK):
                LeaderboardStore(client, deployment.name).withdraw()
            raise

    def publish(self, stamp: Stamp) -> None:
        """A stream that is ahead has written the changes already, and takes the build over in a tick."""
        with connect(self._url) as client, self._job.lake.lock(LOCK):
            store = LeaderboardStore(client, self._deployment.name)
            if self._build is None:
                store.drop(stamp.version)
            elif self._build in ((head := store.head()).next, head.build):
                if self._kept and not store.outranks(head, stamp):
                    if is_cluster := isinstance(client, RedisCluster):
                        store.mark_writing(head.writing | {each.token for each in self._kept})
                    self._write_changes()
                    if is_cluster:
                        store.mark_writing(head.writing)
                store.publish(self._build, stamp)

    def _basis(self, run: Run) -> str:
        return basis_of(self._deployment, self._generation, (run.number, run.mark))

    def _usable(
        self, store: LeaderboardStore, run: Run, boundary: Run, is_corrected: bool
    ) -> list[StoredPeriod]:
        """Returns the periods that can keep their keys, and says why any other cannot."""
        head = store.head()
        if not head.build or head.build.basis != self._basis(boundary):
            note("The leaderboards are written anew, since Redis lacks those of the last run.")
            return []
        if is_corrected or head.build.decision != self._moderation.last:
            note("The leaderboards are written anew, since this run applies corrections.")
            return []
        # Ticks may have acted on a verdict that a later event undid, and the run sees neither change.
        version = Stamp.new("exact", self._generation, run.mark, run.number, 0).version
        if self._deployment.has_verdicts and not is_exact(head.version) and head.version < version:
            note("The leaderboards are written anew, since the stream has not judged all their events.")
            return []
        usable = []
        for each in head.build.stored_periods:
            leaderboards = store.whole_leaderboards([each.token])
            options = self._deployment.charts[each.chart].every_item
            assert options
            anew = f"The leaderboards of '{each.chart}' in '{each.name or each.window}' are written anew"
            if leaderboards is None or each.token in head.writing:
                note(f"{anew}, since Redis has only part of them.")
            elif any(is_lopsided(sizes, options) for sizes in store.part_sizes([*leaderboards.values()])):
                note(f"{anew}, since one of their keys has grown too large.")
            else:
                usable.append(each)
        return usable

    def _write_changes(self) -> None:
        assert self._boundary
        deployment = self._deployment
        periods = [each.period for each in self._kept]
        with Pins() as pins:
            touched = pins.add(
                touched_entries(self._events, self._boundary.mark, self._step, periods, deployment)
            )
            keys = [bytes(key) for (key,) in touched.select(LEADERBOARD).distinct().collect()]
            changed = {found[0] for key in keys if (found := read_leaderboard(key, periods, deployment))}
            if changed:
                merged = merge_touched(self._parts([*changed]), touched, deployment)
                update_stored_periods(self._spelled(merged), keys, self._kept, deployment, self._url)

    def _parts(self, periods: Sequence[Period]) -> DataFrame:
        standings = self._step.standings
        ended = of_ended(self._events, standings.excluded, standings.mark, periods, self._deployment)
        return reduce(DataFrame.unionByName, ended, of_standings(standings, periods, self._deployment))

    def _spelled(self, merged: DataFrame) -> DataFrame:
        return spell_entries(merged, self._deployment, self._moderation.hidden)
