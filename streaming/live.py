"""Keeps the boards live, a tick at a time. All of the state is derived, so the lake can give it back.

A stream that starts reads the standings of the batch boundary into its shards, and takes the log since then
in large ticks. It refills them in the same way whenever a recount of some items would not do:

    - A shard is lost, or a task of a recount or of an expiry runs twice. The engine fails then.
    - A batch run has applied an erasure or an unload, or an audit has made a repair.
    - The boundary has gone, or a run under another definition has come in between.
    - A load has appended over 10 million events.
    - Retention has sealed events during a recount, or before a tick has read them.

The stream publishes nothing during a refill, and the last boards stay served.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from pyspark.sql import SparkSession

from hitparade.core.clock import Instant
from hitparade.lake.arrivals import earlier_mark, events_ahead_of, events_between, stretches
from hitparade.lake.catalog import current_revision
from hitparade.lake.definitions import claim_generation, require_generation
from hitparade.lake.head import last_position
from hitparade.lake.log import EventLog, Head
from hitparade.lake.moderation import ERASE, Moderation, read_moderation
from hitparade.lake.runs import Run, find_boundary, read_runs
from hitparade.lake.seals import Seal, read_seal
from hitparade.lake.tables import Lake
from hitparade.lake.withdrawals import UNLOAD
from hitparade.schemas.marks import Mark, Revision
from hitparade.serving.amendments import publish_amendments
from hitparade.serving.leaderboards.leftovers import remove_leftovers
from hitparade.serving.movement import restore_snapshots
from hitparade.serving.offsets import note_offsets
from hitparade.streaming.appender import Append
from hitparade.streaming.engine import Engine
from hitparade.streaming.intake_plan import Tap
from hitparade.streaming.publisher import Publisher, Tick
from hitparade.streaming.reading import Basis

_Fact = TypeVar("_Fact")

# The shards hold a tick's events at once. More than this are counted as a batch run counts them.
_LARGEST_LOAD = 10_000_000
_CATCH_UP = 2_000_000


class StateSize(NamedTuple):
    keys: int
    """This many item totals are kept, over all boards."""
    held_bytes: int


class LiveBoards:
    """Counts and publishes. With `only_once`, it publishes every board and prepares for no later tick."""

    def __init__(self, spark: SparkSession, lake: Lake, *, only_once: bool = False) -> None:
        self._spark = spark
        self._lake = lake
        self._deployment = lake.deployment
        self._only_once = only_once
        self._log = EventLog(spark, lake)
        self._generation = claim_generation(lake)
        self._facts: dict[str, tuple[str, Any]] = {}
        self._engine: Engine | None = None
        self._publisher: Publisher
        self._head = Head()
        self._moderation = Moderation()
        self._boundary: Run | None = None
        self._seal: Seal | None = None
        self._reported = last_position(lake)
        """The conflicts up to this position have been counted, or came before the stream began."""
        self._conflicts = 0

    @property
    def tap(self) -> Tap | None:
        return self._engine.tap if self._engine else None

    @property
    def is_recounting(self) -> bool:
        return bool(self._engine and self._engine.is_recounting)

    def refresh(self, as_of: Instant, redis_url: str, appends: Sequence[Append] = ()) -> Tick:
        """Runs a tick, waits until every correction is in its boards, and publishes them."""
        self.advance(as_of, appends)
        while self._engine and self._engine.is_recounting:
            self._engine.await_recount()
            self.advance(as_of)
        return self.publish(redis_url)

    def advance(self, as_of: Instant, appends: Sequence[Append] = ()) -> None:
        """Counts up to that time, or up to the last run or tick if that is later. Corrections only begin."""
        self._when_changed("definitions", lambda lake: require_generation(lake, self._generation))
        # The boundary is read before the head, so that the head is never behind it.
        runs = self._when_changed("runs", read_runs)
        seal = self._when_changed("seals", read_seal)
        self._boundary = boundary = find_boundary(runs, self._deployment.definition)
        self._moderation = moderation = read_moderation(self._lake)
        catalog = (boundary.revision if boundary else self._when_changed("catalog", current_revision)).catalog
        revision = Revision(catalog, moderation.last_void)
        engine = self._engine
        as_of = max([as_of, *(each.mark.as_of for each in (boundary, engine) if each)])
        head = self._next_head(appends)
        if engine and not self._can_follow(engine, runs, seal, head, appends):
            self.close()
        if boundary and head.position == boundary.mark.position and moderation.decisions:
            # At the boundary's own mark its exact boards would outrank these.
            # And a batch run's count applies voids only at a new position.
            is_needed = as_of == boundary.mark.as_of or (self._only_once and revision != boundary.revision)
            head = self._log.new_position() if is_needed else head
        self._head = head
        self._seal = seal
        since = seal.mark.as_of if seal else None
        if not (engine := self._engine):
            self._start(revision, head.at(as_of), since)
            # The count may have missed events that moved from the log into the seal meanwhile.
            if read_seal(self._lake) != seal:
                self.close()
                self.advance(as_of)
            elif self._engine and head.position > self._reported:
                self._conflicts += self._engine.conflicts_after(self._reported)
                self._reported = head.position
            return
        self._conflicts += engine.advance(head.at(as_of), appends, since)
        self._reported = head.position
        engine.prepare_expiry()  # This comes first, since it cannot begin during a recount.
        engine.follow(boundary, revision)

    def state_size(self) -> StateSize:
        sizes = self._engine.shards.call_all("size") if self._engine else []
        return StateSize(sum(keys for keys, _ in sizes), sum(held for _, held in sizes))

    def take_conflicts(self) -> int:
        """Returns how many events since the last call have the id of an event on another item."""
        conflicts = self._conflicts
        self._conflicts = 0
        return conflicts

    def publish(self, redis_url: str, *, every_board: bool = False) -> Tick:
        self._lake.require_turn()
        # This comes first, since leftovers may have left no room for any write.
        remove_leftovers(self._lake, redis_url)
        publish_amendments(self._lake, redis_url)
        every_board |= self._only_once
        tick = self._publisher.publish(self._moderation, redis_url, every_board=every_board)
        note_offsets(redis_url, self._deployment.name, self._head.offsets)
        if self._boundary:
            restore_snapshots(self._spark, self._lake, redis_url, self._boundary)
        return tick

    def close(self) -> None:
        if self._engine:
            self._engine.close()
        self._engine = None

    def _start(self, revision: Revision, mark: Mark, since: Instant | None) -> None:
        """Fills a new engine up to `mark`.

        A lasting stream takes the log since its boundary as ticks would, which spares Spark's shuffles.
        """
        boundary = self._boundary
        if not boundary:
            self._fill(Basis(None, revision, revision), mark, since)
            return
        steps = stretches(self._lake, boundary.mark.position, mark.position, _CATCH_UP)
        sizes = [events_ahead_of(self._lake, boundary.mark), *(events for _, events in steps)]
        if self._only_once or max(sizes) > _LARGEST_LOAD:
            self._fill(Basis(boundary, revision, boundary.revision), mark, since)
            return
        engine = self._fill(Basis(boundary, boundary.revision, boundary.revision), boundary.mark, since)
        engine.follow(boundary, revision)  # This takes in the voids since the boundary.
        engine.await_recount()
        for position, _ in steps:
            engine.advance(earlier_mark(self._lake, mark, position), [], since)
        engine.follow(boundary, revision)  # This settles the copies that displace others.
        engine.await_recount()
        engine.advance(mark, [], since)

    def _fill(self, basis: Basis, mark: Mark, since: Instant | None) -> Engine:
        self._engine = engine = Engine(self._spark, self._lake, basis, mark, since)
        self._publisher = Publisher(self._lake, engine, self._generation, is_lasting=not self._only_once)
        engine.fill(ticks_follow=not self._only_once)
        return engine

    def _when_changed(self, table: str, read: Callable[[Lake], _Fact]) -> _Fact:
        """Returns what `read` gives, and calls it again only if the table has changed."""
        identity = self._lake.identity(table)
        if table not in self._facts or self._facts[table][0] != identity:
            self._facts[table] = identity, read(self._lake)
        fact: _Fact = self._facts[table][1]
        return fact

    def _next_head(self, appends: Sequence[Append]) -> Head:
        """Returns the head to count up to.

        The log may already have the stream's next append. That is left for the next tick, which gets its
        events from the tap and need not read them back.
        """
        reached = max(self._head.position, self._boundary.mark.position if self._boundary else 0)
        return appends[-1].head if appends and appends[-1].head.position >= reached else self._log.head()

    def _can_follow(
        self, engine: Engine, runs: list[Run], seal: Seal | None, head: Head, appends: Sequence[Append]
    ) -> bool:
        """Says whether ticks and recounts can bring the engine up to date. If not, it needs a refill."""
        position = engine.mark.position
        old = engine.basis
        new = self._boundary
        # Retention may have removed events that no tick has read, or that a recount is reading.
        if seal and seal != self._seal and (seal.mark.position > position or engine.is_recounting):
            return False
        has_load = head.position - position > sum(append.events <= _CATCH_UP for append in appends)
        if has_load and events_between(self._lake, position, head.position) > _LARGEST_LOAD:
            return False
        if new is None or new == old.boundary:
            return new == old.boundary
        later = [run for run in runs if run.number > (old.boundary.number if old.boundary else 0)]
        definitions = {run.definition for run in later if run.standings_version is not None}
        if old.boundary and definitions - {new.definition}:
            return False
        if any(run.has_repairs for run in later):  # Nothing says which items an audit has repaired.
            return False
        # These take deliveries out of the log, and with them the ids that the shards remember.
        decided = (
            d for d in self._moderation.decisions if old.settled.voids < d.decision <= new.revision.voids
        )
        return not any(each.action in (ERASE, UNLOAD) for each in decided)
