"""Manages the leaderboards in Redis, on the driver. Except to build, callers hold the lock `ladders`."""

import json
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from hitparade.config.model import Deployment
from hitparade.config.periods import Period
from hitparade.schemas.formats import REDIS_FORMAT, require_readable
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Stamp, generation_of
from hitparade.serving.leaderboards.layout import (
    COUNT,
    END,
    FORMAT,
    Build,
    ChartLayout,
    LeaderboardKeys,
    StoredPeriod,
    head_key,
    index_key,
    parse_build,
    token_of,
    tokens_key,
)

LOCK = "ladders"


class BuildHead(NamedTuple):
    version: str
    build: Build | None
    """That readers use."""
    next: Build | None
    """That a batch run is writing, or has left for the stream."""
    writing: frozenset[str]
    """On a Cluster, the tokens under which a write has begun and not ended."""
    next_run: str
    """The label of the batch run that announced `next`."""


def run_label(number: int, mark: Mark) -> str:
    """A run that dies before it is recorded leaves its number to the next, so that alone would not do."""
    return f"{number} {mark.as_of} {mark.position}"


def basis_of(deployment: Deployment, generation: int, start: object) -> str:
    """`start` tells one boundary from any other."""
    options = [chart.every_item for chart in deployment.charts.values()]
    return sha256(repr((generation, start, options)).encode()).hexdigest()[:16]


def plan_build(
    deployment: Deployment,
    basis: str,
    decision: int,
    periods: Sequence[Period],
    kept: Iterable[StoredPeriod] = (),
) -> Build:
    """Periods that are not `kept` get new tokens."""
    tokens = {
        (stored_period.chart, stored_period.window, stored_period.start): stored_period.token
        for stored_period in kept
    }
    charts = {
        name: ChartLayout(by=list(chart.by), shares_ranks=chart.every_item.shares_ranks)
        for name, chart in deployment.charts.items()
        if chart.every_item
    }
    counters = deployment.counters and (deployment.counters[0].name, deployment.counters[1].name)
    stored_periods = (
        StoredPeriod(*p, tokens.get((p.chart, p.window, p.start)) or secrets.token_hex(6)) for p in periods
    )
    return Build(basis, decision, charts, counters, tuple(stored_periods))


class LeaderboardStore:
    def __init__(self, client: Any, deployment_name: str) -> None:
        self._client = client
        self._name = deployment_name
        self._head = head_key(deployment_name)

    def head(self) -> BuildHead:
        fields = self._client.hgetall(self._head)
        require_readable(f"{self._head} in Redis", fields.get("format", REDIS_FORMAT), REDIS_FORMAT)
        build, waiting = (
            parse_build(fields[name]) if fields.get(name) else None for name in ("build", "next")
        )
        writing = frozenset(fields.get("writing", "").split())
        return BuildHead(fields.get("version", ""), build, waiting, writing, fields.get("next_run", ""))

    def announce(self, build: Build, run: str) -> None:
        """So that nobody takes its keys for leftovers."""
        self._client.hset(self._head, mapping={"next": build.to_json(), "next_run": run})

    def withdraw(self) -> None:
        """Removes the announced build, and any other that readers do not use."""
        self._client.hdel(self._head, "next", "next_run")
        self._remove_all_but(self._tokens_in_use())

    def remove_unused(self) -> None:
        if not (tokens := self._tokens_in_use()) >= self._client.smembers(tokens_key(self._name)):
            self._remove_all_but(tokens)

    def mark_writing(self, tokens: Iterable[str]) -> None:
        self._client.hset(self._head, "writing", " ".join(tokens))

    def publish(self, build: Build, stamp: Stamp) -> None:
        """Unless it is outranked. The keys that no build needs any more leave."""
        old = self.head()
        fields = stamp.to_fields() | {"build": build.to_json()}
        if old.next and old.next.basis == build.basis:
            fields["next"] = ""
        if self.outranks(old, stamp):
            self.remove_unused()
            return
        self._client.hset(self._head, mapping=fields)
        if build == old.build:
            self.remove_unused()
        else:
            self._remove_all_but(self._tokens_in_use())

    def outranks(self, head: BuildHead, stamp: Stamp) -> bool:
        """A later version does, unless Redis has lost some of it. A later definition always does."""
        if head.version <= stamp.version:
            return False
        return generation_of(head.version) > generation_of(stamp.version) or self.is_whole(head.build)

    def is_whole(self, build: Build | None) -> bool:
        return build is not None and self.whole_leaderboards(build.tokens) is not None

    def drop(self, version: str) -> None:
        """For a deployment that keeps every item of no chart, or no longer."""
        if self._client.exists(self._head, tokens_key(self._name)) and self.head().version <= version:
            self._client.delete(self._head)
            self._remove_all_but(())

    def open_stored_periods(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            self._client.sadd(tokens_key(self._name), token)
            self._client.hset(index_key(self._name, token), FORMAT, REDIS_FORMAT)

    def create(self, leaderboards: Collection[LeaderboardKeys]) -> None:
        """The index comes last: to a reader, a leaderboard in it with no count is a lost one."""
        pipeline = self._client.pipeline(transaction=False)
        for leaderboard in leaderboards:
            for part in leaderboard.parts:
                pipeline.hsetnx(leaderboard.items(part), COUNT, 1)
                pipeline.zadd(leaderboard.order(part), {END: 0})
        pipeline.execute()
        for leaderboard in leaderboards:
            pipeline.hset(
                index_key(self._name, leaderboard.token), leaderboard.name, json.dumps(leaderboard.cuts)
            )
        pipeline.execute()

    def whole_leaderboards(self, tokens: Iterable[str]) -> Mapping[tuple[str, str], LeaderboardKeys] | None:
        """By token and name. None if Redis has lost some of what they held."""
        leaderboards = list[LeaderboardKeys]()
        pipeline = self._client.pipeline(transaction=False)
        for token in tokens:
            if FORMAT not in (index := self._client.hgetall(index_key(self._name, token))):
                return None
            leaderboards += self._listed(token, index)
        for leaderboard in leaderboards:
            for part in leaderboard.parts:
                pipeline.hget(leaderboard.items(part), COUNT)
                pipeline.hlen(leaderboard.items(part))
                pipeline.zscore(leaderboard.order(part), END)
        replies = pipeline.execute()
        if None in replies[2::3] or replies[::3] != list(map(str, replies[1::3])):
            return None
        return {(leaderboard.token, leaderboard.name): leaderboard for leaderboard in leaderboards}

    def _tokens_in_use(self) -> set[str]:
        head = self.head()
        return {token for each in (head.build, head.next) if each for token in each.tokens}

    def _listed(self, token: str, index: Mapping[str, str]) -> list[LeaderboardKeys]:
        return [
            LeaderboardKeys(self._name, token, name, tuple(json.loads(cuts)))
            for name, cuts in index.items()
            if name != FORMAT
        ]

    def _remove_all_but(self, tokens: Collection[str]) -> None:
        """By a scan, since Redis may have lost the index of keys that it still has."""
        pipeline = self._client.pipeline(transaction=False)
        for key in self._client.scan_iter(f"{self._name}:ladder:*", count=10_000):
            if token_of(self._name, key) not in tokens:
                pipeline.unlink(key)
        pipeline.execute()
        for token in self._client.smembers(tokens_key(self._name)).difference(tokens):
            self._client.unlink(index_key(self._name, token))
            self._client.srem(tokens_key(self._name), token)
