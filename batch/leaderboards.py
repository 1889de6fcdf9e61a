"""Builds leaderboards before their batch run is recorded, so that a stream which sees the run has them."""

from contextlib import suppress
from functools import reduce

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.config.periods import kept_periods
from hitparade.core.errors import UnavailableError
from hitparade.lake.moderation import Moderation
from hitparade.lake.runs import Run
from hitparade.lake.seals import whole_since
from hitparade.ranking.entries import dated_in, has_ended, merge, of_ended, of_standings
from hitparade.ranking.narrowing import with_every_item
from hitparade.ranking.standings import Advance
from hitparade.serving.board import Stamp
from hitparade.serving.connection import connect
from hitparade.serving.leaderboards.builder import build_stored_periods
from hitparade.serving.leaderboards.frames import spell_entries
from hitparade.serving.leaderboards.layout import Build, StoredPeriod
from hitparade.serving.leaderboards.store import LOCK, LeaderboardStore, basis_of, plan_build, run_label


class LeaderboardBuilder:
    def __init__(self, job: Job, generation: int, url: str) -> None:
        self._job = job
        self._generation = generation
        self._url = url
        self._deployment = with_every_item(job.deployment)
        self._build: Build | None = None

    def build(
        self, run: Run, step: Advance, events: DataFrame, moderation: Moderation, boundary: Run | None
    ) -> None:
        """Past periods keep their keys if there is a `boundary` and they have not changed since."""
        deployment = self._deployment
        lake = self._job.lake
        standings = step.standings
        if not deployment.charts:
            return
        periods = kept_periods(deployment, run.mark.as_of, whole_since(lake))
        with connect(self._url) as client, lake.lock(LOCK):
            store = LeaderboardStore(client, deployment.name)
            store.withdraw()  # What a killed run has left may have taken the room for this build.
            kept = self._unchanged(store, boundary, step, events, moderation) if boundary else []
            self._build = plan_build(deployment, self._basis(run), moderation.last, periods, kept)
            store.announce(self._build, run_label(run.number, run.mark))
        kept_tokens = {each.token for each in kept}
        new = [each for each in self._build.stored_periods if each.token not in kept_tokens]
        periods = [each.period for each in new]
        ended = of_ended(events, standings.excluded, run.mark, periods, deployment)
        parts = reduce(DataFrame.unionByName, ended, of_standings(standings, periods, deployment))
        entries = spell_entries(merge(parts, deployment), deployment, moderation.hidden)
        try:
            build_stored_periods(entries, new, deployment, self._url)
        except BaseException:
            with suppress(UnavailableError), connect(self._url) as client, lake.lock(LOCK):
                LeaderboardStore(client, deployment.name).withdraw()
            raise

    def publish(self, stamp: Stamp) -> None:
        """A stream that is ahead takes the build over with its next tick."""
        with connect(self._url) as client, self._job.lake.lock(LOCK):
            store = LeaderboardStore(client, self._deployment.name)
            if self._build is None:
                store.drop(stamp.version)
            elif self._build in ((head := store.head()).next, head.build):
                store.publish(self._build, stamp)

    def _basis(self, run: Run) -> str:
        return basis_of(self._deployment, self._generation, (run.number, run.mark))

    def _unchanged(
        self, store: LeaderboardStore, boundary: Run, step: Advance, events: DataFrame, moderation: Moderation
    ) -> list[StoredPeriod]:
        head = store.head()
        if not head.build or head.build.basis != self._basis(boundary):
            return []
        if head.build.decision != moderation.last:
            return []
        if self._deployment.has_verdicts:  # An event of another period may change a verdict.
            return []
        news = events.where(F.col("log_position") > boundary.mark.position).select("ts")
        news = news if step.found is None else news.union(step.found.select("ts"))
        ended = [
            s
            for s in head.build.stored_periods
            if has_ended(s.period, boundary.mark) and s.token not in head.writing
        ]
        counts = news.agg(*(F.count_if(dated_in([s.period])) for s in ended)).collect()[0] if ended else ()
        quiet = (each for each, count in zip(ended, counts, strict=True) if not count)
        return [each for each in quiet if store.whole_leaderboards([each.token]) is not None]
