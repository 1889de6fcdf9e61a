"""Keeps the shards' totals equal to the log, a tick at a time.

In a tick, the engine collects any background work that has ended, makes sure that the shards know what leaves
each rolling window, and takes them through the phases that `shards.shard` lists. The stream's own events are
at the shards already. Those that another job has appended, such as `load`, are read from the log.

The engine needs no Redis. After any failure it is of no further use, and a new one starts from the lake.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

from py4j.protocol import Py4JError
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.periods import kept_periods
from hitparade.core.clock import Instant
from hitparade.lake.moderation import FIELDS, read_moderation
from hitparade.lake.runs import Run
from hitparade.lake.tables import Lake
from hitparade.ranking.columns import union
from hitparade.ranking.duplicates import count_conflicts, without
from hitparade.ranking.pinning import Pins, release
from hitparade.ranking.standings import arrived_lately
from hitparade.schemas.marks import Mark, Revision
from hitparade.streaming.appender import Append
from hitparade.streaming.background import Background
from hitparade.streaming.expiry import Expiry
from hitparade.streaming.feeds import Feeds, is_in_blocks
from hitparade.streaming.intake_plan import Tap
from hitparade.streaming.reading import DUPLICATE, Basis, CountedLog, tick_verdicts
from hitparade.streaming.recounts import correct, count_everything, recounted_whole, send_catalog
from hitparade.streaming.remembering import IdGenerations, LimitBlocks
from hitparade.streaming.shards.judge import Judged
from hitparade.streaming.shards.launch import start_shards
from hitparade.streaming.shards.wire import ShardLostError
from hitparade.streaming.state.counts import Block
from hitparade.streaming.state.moment import Moment
from hitparade.streaming.tap import tap_into

_Result = TypeVar("_Result")

_MOST_EVENTS_DURING_RECOUNT = 10_000_000  # The shards keep their changes until it ends.


class Engine:
    """Owns the shards, and knows how far they have counted.

    `step` numbers the ticks. In every method, `since` is the time from which the log is whole, or None if
    retention has removed nothing.
    """

    def __init__(
        self, spark: SparkSession, lake: Lake, basis: Basis, mark: Mark, since: Instant | None
    ) -> None:
        self._spark = spark
        self._lake = lake
        self._deployment = lake.deployment
        self.basis = basis
        self.mark = mark
        self.step = 1
        self.keys = 0
        self.moment = Moment(mark.as_of, {}, kept_periods(lake.deployment, mark.as_of, since))
        self.tap: Tap | None = None
        self._generations = IdGenerations(lake, mark)
        self._blocks = LimitBlocks(lake.deployment)
        self._recount = Background[Basis](spark, "Recounting corrected items")
        self._verdict_count = 0
        self._events_during_recount = 0
        self._unsettled_after: int | None = None
        self._retired: list[Basis] = []
        self._is_urgent = False
        self.adopted_in = self.step
        """This is the tick in which the current batch boundary became the basis."""
        self.shards = start_shards(spark, lake.deployment)
        self._feeds = Feeds(self.shards.directory, lake.deployment)
        self._expiry = Expiry(spark, lake.deployment, self.shards, self._feeds, self._with_counted_log)

    @property
    def is_recounting(self) -> bool:
        return self._recount.is_busy

    def fill(self, *, ticks_follow: bool) -> None:
        """Counts everything up to the mark. If `ticks_follow`, it also sends recent ids and the catalog."""
        self.shards.call_all("apply", self.moment, self.step)
        self.shards.call_all("begin_recount", self.mark.position, set(self._deployment.charts))
        start = CountedLog(self._spark, self._lake, self.basis, self.mark, None)
        self.basis = count_everything(start, self.moment, self._feeds, ticks_follow=ticks_follow)
        self.shards.call_all("finish_recount", self.step, 0, False)
        self.keys = sum(self.shards.call_all("apply", self.moment, self.step))
        if ticks_follow:
            self.shards.call_all("keep_ids", starts := self._generations.starts)
            is_recent = (F.col("log_position") >= starts[0]) | arrived_lately(self.mark, self._deployment)
            self._feeds.ids(start.log.where(is_recent))
            send_catalog(start, self._feeds)
            self._renew_tap()

    def advance(self, mark: Mark, appends: Sequence[Append], since: Instant | None) -> int:
        """Runs one tick, up to `mark`, and returns the number of conflicts that it found.

        `appends` are those that the stream itself has made since the last tick.
        """
        self._collect_background_work(wait=self._events_during_recount > _MOST_EVENTS_DURING_RECOUNT)
        self.step += 1
        leaving = self._expiry.complete(self.moment, mark.as_of, self.await_recount)
        moment = Moment(mark.as_of, leaving, kept_periods(self._deployment, mark.as_of, since))
        judged = self._judge(mark, appends)
        if any(each.unsettled for each in judged) and self._unsettled_after is None:
            self._unsettled_after = self.mark.position
        self._verdict_count = sum(self.shards.call_all("spread", moment))
        self.keys = sum(self.shards.call_all("apply", moment, self.step))
        self.mark = mark
        self.moment = moment
        return sum(each.conflicts for each in judged)

    def conflicts_after(self, position: int) -> int:
        """Counts from the log the conflicts that `fill` has met after that position."""

        def count(counted: CountedLog) -> int:
            copies = [each.where(F.col("log_position") > position) for each in counted.own_duplicates]
            return count_conflicts(counted.log, union(copies, *DUPLICATE, "item_id")) if copies else 0

        return 0 if self._deployment.duplicates == "latest" else self._with_counted_log(count)()

    def follow(self, boundary: Run | None, revision: Revision) -> None:
        """Begins the recount that this boundary and revision need, unless one is under way.

        The boundary must not be ahead of the engine's mark. Ticks use the catalog of their boundary, and
        follow a moderator's decision from the moment that its recount begins.
        """
        old = self.basis
        unsettled_after = self._unsettled_after
        is_current = boundary == old.boundary and revision == old.revision and unsettled_after is None
        if self.is_recounting or is_current:
            return
        new = replace(
            old, boundary=boundary, revision=revision, settled=boundary.revision if boundary else old.settled
        )
        whole = recounted_whole(self._deployment, is_adopting=boundary != old.boundary)
        self.shards.call_all("begin_recount", self.mark.position, set(whole.charts))
        if revision.catalog != old.revision.catalog:
            self.shards.call_all("empty_catalog")
        work = partial(
            correct,
            basis=new,
            unsettled_after=unsettled_after,
            blocks=self._blocks.kept,
            moment=self.moment,
            feeds=self._feeds,
        )
        self._recount.start(self._with_counted_log(work))
        self._unsettled_after = None
        self._events_during_recount = 0
        self._is_urgent = boundary == old.boundary or revision.voids != old.revision.voids
        if revision != old.revision:  # New events are read under it from here on.
            self.basis = replace(old, revision=revision)
            self._renew_tap(has_catalog=revision.catalog == old.revision.catalog)

    def await_recount(self) -> None:
        self._finish_recount(wait=True)

    def prepare_expiry(self) -> None:
        """Begins to add up the step that will leave a rolling window next, so that no tick has to."""
        if not self.is_recounting:
            self.moment = self._expiry.prepare(self.moment)

    def close(self) -> None:
        self._recount.close()
        self._expiry.close()
        self.shards.close()
        self._retired.append(self.basis)
        self._release_retired(kept=())

    def _renew_tap(self, *, has_catalog: bool = True) -> None:
        """Makes the tap for new events. While the shards lack the catalog, ticks read theirs from the log."""
        moderation = read_moderation(self._lake)
        revision = self.basis.revision
        voided = {field: moderation.barred(field, revision.voids) for field in FIELDS["void"]}
        tap = tap_into(self.shards.directory, self._deployment, voided, has_catalog=bool(revision.catalog))
        self.tap = tap if has_catalog else None

    def _with_counted_log(self, work: Callable[[CountedLog], _Result]) -> Callable[[], _Result]:
        """Binds work to the log as the shards have counted it so far, for any thread to call later."""
        spark = self._spark
        lake = self._lake
        basis = self.basis
        mark = self.mark
        has_verdicts = bool(self._verdict_count)

        def run() -> _Result:
            with Pins() as pins:
                fetch = partial(tick_verdicts, spark, self._feeds.directory, mark.position)
                return work(CountedLog(spark, lake, basis, mark, pins.add(fetch()) if has_verdicts else None))

        return run

    def _collect_background_work(self, *, wait: bool) -> None:
        self._finish_recount(wait=wait)
        if not self._expiry.is_busy():  # Expiry may have been reading their frames.
            self._release_retired(kept=[self.basis])

    def _finish_recount(self, *, wait: bool) -> None:
        if basis := self._recount.result(wait=wait):
            position = basis.boundary.mark.position if basis.boundary else 0
            self.shards.call_all("finish_recount", self.step + 1, position, self._is_urgent)
            self._retired.append(self.basis)
            if basis.boundary != self.basis.boundary:
                self.adopted_in = self.step + 1
            self.basis = basis
            self._events_during_recount = 0
            if self.tap is None:
                self._renew_tap()

    def _release_retired(self, kept: Sequence[Basis]) -> None:
        """Frees the pinned frames of earlier bases, except those that a `kept` one still uses."""

        def frames(bases: Sequence[Basis]) -> dict[int, DataFrame]:
            return {id(x): x for basis in bases for finding in basis.findings for x in finding.frames}

        retired = frames(self._retired)
        self._retired = []
        with suppress(Py4JError, ConnectionError):  # The JVM may be what failed.
            for key in retired.keys() - frames(kept).keys():
                release(retired[key])

    def _judge(self, mark: Mark, appends: Sequence[Append]) -> list[Judged]:
        """Has the shards drop copies and apply limits, for all deliveries up to `mark`."""
        if mark.position == self.mark.position and not appends:
            return []
        new = [append for append in appends if append.head.position > self.mark.position]
        tapped = [append for append in new if append.tap and append.tap is self.tap]
        tokens = [a.token for a in tapped]
        # Any other position, as of a load or of an append whose tap failed, is read from the log.
        known = {a.head.position for a in new if a in tapped or not a.events}
        if has_others := len(known) < mark.position - self.mark.position:
            log = CountedLog(self._spark, self._lake, self.basis, mark, None).log
            is_other = (F.col("log_position") > self.mark.position) & ~F.col("log_position").isin(list(known))
            tokens.append(self._feeds.deliveries(log.where(is_other)))
        self.shards.call_all("keep_ids", self._generations.starts)
        judged: list[Judged] = self.shards.call_all("drop_copies", tokens, [a.token for a in appends])
        events = sum(each.deliveries for each in judged)
        expected = sum(append.events for append in tapped)
        if events < expected or (events > expected and not has_others):
            raise ShardLostError(f"it was handed {events:,} events of {expected:,}")
        self._generations.note(events, mark)
        if self.is_recounting:
            self._events_during_recount += events
        if blocks := {block for each in judged for block in each.blocks}:
            missing = self._blocks.use(blocks, self.mark, mark)
            self.shards.call_all("keep_counts", self._blocks.kept)
            if missing:
                self._with_counted_log(partial(self._fill_counts, missing))()
            self.shards.call_all("claim")
            self.shards.call_all("limit")
        return judged

    def _fill_counts(self, blocks: set[Block], counted: CountedLog) -> None:
        """Counts the log's earlier events into new blocks of limits. The tick waits for this."""
        events = without(counted.log, counted.excluded.duplicates.where(is_in_blocks(blocks)))
        self._feeds.claims(events, blocks)
