"""Decides which boards a tick publishes.

Up to `stream.max_keys` keys, every tick publishes every board. Past that, it publishes the hot segments,
which are pinned or were read lately, and those of the rest whose turn has come (see `state.schedule`). Heat
only says how soon a board is published, since the shards have the totals of all.
"""

from dataclasses import dataclass, replace

from hitparade.lake.moderation import Moderation
from hitparade.lake.tables import Lake
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Stamp
from hitparade.serving.heat import hot_segments, last_live_version, lost_segments
from hitparade.serving.manifest import Manifest
from hitparade.serving.writer import Publication, Published
from hitparade.streaming.engine import Engine
from hitparade.streaming.leaderboards import LiveLeaderboards
from hitparade.streaming.shards.publishing import PublishOrder, PublishOutcome


@dataclass(frozen=True)
class Tick:
    mark: Mark
    published: Published
    entries: int
    """Counts the scores that the tick changed on leaderboards."""


class Publisher:
    """Publishes an engine's boards. Redis may fail in `publish`, and the next call makes up for it."""

    def __init__(self, lake: Lake, engine: Engine, generation: int, *, is_lasting: bool) -> None:
        self._is_lasting = is_lasting
        self._deployment = lake.deployment
        self._engine = engine
        self._generation = generation
        has_leaderboards = any(chart.every_item for chart in lake.deployment.charts.values())
        self._leaderboards = LiveLeaderboards(lake, engine, generation) if has_leaderboards else None
        self._version = ""
        self._decision = 0
        self._cursor = 0
        self._was_whole = True  # The first tick writes every board, and so does the first past `max_keys`.

    def publish(self, moderation: Moderation, url: str, *, every_board: bool) -> Tick:
        deployment = self._deployment
        engine = self._engine
        boundary = engine.basis.boundary
        live, cold = (
            Stamp.new(
                "live", self._generation, engine.mark, boundary.number if boundary else 0, settings.fresh_for
            )
            for settings in (deployment.stream, deployment.batch)
        )
        entries = self._leaderboards.publish(live, moderation, url) if self._leaderboards else 0
        # This is asked in every tick, since it also collects the reports of reads.
        hot = hot_segments(url, deployment)
        is_whole = every_board or engine.keys <= deployment.stream.max_keys
        # A Redis that lacks the last tick was emptied, or has gone back to an earlier state.
        is_lost = (
            not (is_whole or self._was_whole) and (last_live_version(url, deployment) or "") < self._version
        )
        is_complete = is_whole or self._was_whole or is_lost
        self._cursor, lost = (0, []) if is_complete else lost_segments(url, deployment, self._cursor)
        publication = Publication.begin(deployment.name, live, url)
        order = PublishOrder(
            live=publication,
            cold=replace(publication, stamp=cold),
            hot=None if is_whole else hot,
            is_complete=is_complete,
            lost=lost,
            hidden=moderation.hidden,
            restated=frozenset() if is_complete else moderation.items_decided_after(self._decision),
        )
        outcomes: list[PublishOutcome] = engine.shards.call_all("publish", order)
        if is_complete:
            keys = {key for outcome in outcomes for key in outcome.keys}
            (order.live if is_whole else order.cold).complete(keys, Manifest.of(deployment))
        published = Published(
            sum(each.boards for each in outcomes), sum(each.superseded for each in outcomes)
        )
        publication.end(published.boards, is_lasting=self._is_lasting)
        self._version = live.version
        self._decision = moderation.last
        self._was_whole = is_whole
        return Tick(engine.mark, published, entries)
