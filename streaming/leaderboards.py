"""Chooses the keys in Redis under which the shards keep every item, and has them bring those up to date.

A build is one set of such keys. A batch run announces one before it records the run. In it, the periods that
Redis has keep their keys, and the run writes the others anew. The stream adopts that build by writing the
entries that have changed since the run's boundary, and one write then switches readers over.

After that, a tick writes only the entries that it has changed. A stream that starts compares all of them with
Redis. On one server entries are written in transactions. A Cluster has none, so the stream notes that it is
writing. If it finds that note left behind, or any key missing, it writes every leaderboard anew.
"""

import uuid
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from redis import RedisCluster

from hitparade.core.errors import UnavailableError
from hitparade.lake.moderation import Moderation
from hitparade.lake.tables import Lake
from hitparade.ranking.narrowing import with_every_item
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Stamp, boundary_of, is_exact
from hitparade.serving.connection import connect, explained
from hitparade.serving.leaderboards.layout import Build, LeaderboardKeys
from hitparade.serving.leaderboards.store import LOCK, BuildHead, LeaderboardStore, basis_of, plan_build
from hitparade.streaming.engine import Engine
from hitparade.streaming.shards.leaderboards import LeaderboardOrder

_TICKS_REMEMBERED = 20_000  # A batch run that ends later than this has all its entries compared.


class LiveLeaderboards:
    """Publishes the leaderboards. Redis may fail in `publish`, and the next call makes up for it."""

    def __init__(self, lake: Lake, engine: Engine, generation: int) -> None:
        self._lake = lake
        self._engine = engine
        self._generation = generation
        self._deployment = with_every_item(lake.deployment)
        self._no_boundary = uuid.uuid4()
        self._written: tuple[str, Build, int] | None = None
        """Holds the version and the build that the last call left in Redis, and their tick."""
        self._ticks: deque[tuple[int, Mark]] = deque(maxlen=_TICKS_REMEMBERED)

    def publish(self, stamp: Stamp, moderation: Moderation, url: str) -> int:
        """Brings the leaderboards up to the engine's tick, and returns how many entries it changed."""
        engine = self._engine
        boundary = engine.basis.boundary
        self._ticks.append((engine.step, engine.mark))
        with self._lake.lock(LOCK), connect(url) as client:
            store = LeaderboardStore(client, self._deployment.name)
            written = self._written
            self._written = None
            head = store.head()
            # The recount under way may be for the very run that has replaced them.
            is_of_later_run = head.build and boundary_of(head.version) > boundary_of(stamp.version)
            if (head.build and store.outranks(head, stamp)) or (engine.is_recounting and is_of_later_run):
                return 0
            is_mine = written is not None and written[:2] == (head.version, head.build)
            basis = basis_of(
                self._deployment,
                self._generation,
                (boundary.number, boundary.mark) if boundary else self._no_boundary,
            )
            # `old` is the build to carry on. `steps` says up to which tick Redis has each token's entries.
            old = self._adoptable(head, basis)
            steps = {}
            if old and (old == head.next or is_exact(head.version)):  # It is as the batch run left it.
                steps = dict.fromkeys(old.tokens, self._last_step_in_boundary())
            if head.build and (is_mine or old == head.next):  # The run may not have reached these keys.
                own = written[2] if written and is_mine else 0
                steps |= {token: min(own, steps.get(token, own)) for token in head.build.tokens}
            if is_mine and old is None:
                old = head.build
            if head.version > stamp.version:  # Redis has lost keys, and the others count later events.
                old = None
            known = store.whole_leaderboards(old.tokens) if old else None
            old = None if known is None else old
            build = plan_build(
                self._deployment,
                basis,
                moderation.last,
                engine.moment.periods,
                old.stored_periods if old else (),
            )
            is_cluster = isinstance(client, RedisCluster)
            in_use = head.next.tokens if head.next else set()
            try:
                store.open_stored_periods(build.tokens - (old.tokens if old else set()))
                if is_cluster:
                    store.mark_writing(head.writing | build.tokens)
                is_foreign = old is not None and not (is_mine and old == head.build)
                changed = self._write(build, old, known or {}, steps, is_foreign, moderation, url)
                if old is None and not store.is_whole(build):
                    raise UnavailableError("Redis lost keys while they were written. Is it evicting them?")
            except BaseException:
                with suppress(UnavailableError), explained(url):
                    store.remove_unused()
                raise
            store.publish(build, stamp)
            if head.writing or is_cluster:
                store.mark_writing(head.writing.intersection(in_use) - build.tokens)
        self._written = stamp.version, build, engine.step
        return changed

    def _adoptable(self, head: BuildHead, basis: str) -> Build | None:
        """Returns a build that starts from the same boundary, and that no writer has left half done."""
        builds = (build for build in (head.next, head.build) if build and build.basis == basis)
        return next((build for build in builds if build.tokens.isdisjoint(head.writing)), None)

    def _last_step_in_boundary(self) -> int:
        """Returns the last tick that the batch run covers. Only entries changed after it can differ."""
        boundary = self._engine.basis.boundary
        earlier = (step for step, mark in self._ticks if boundary and _covers(boundary.mark, mark))
        # The recount that adopted the run has changed entries too, even if time and the log stood still.
        return min(max(earlier, default=0), self._engine.adopted_in - 1)

    def _write(
        self,
        build: Build,
        old: Build | None,
        known: Mapping[tuple[str, str], LeaderboardKeys],
        steps: Mapping[str, int],
        is_foreign: bool,
        moderation: Moderation,
        url: str,
    ) -> int:
        reached = {period: steps.get(period.token, 0) if old else 0 for period in build.stored_periods}
        restated = moderation.items_decided_after(old.decision) if old else frozenset()
        order = LeaderboardOrder(url, reached, list(known.values()), is_foreign, moderation.hidden, restated)
        return sum(self._engine.shards.call_all("write_leaderboards", order))


def _covers(boundary: Mark, tick: Mark) -> bool:
    return tick.position <= boundary.position and tick.as_of <= boundary.as_of
