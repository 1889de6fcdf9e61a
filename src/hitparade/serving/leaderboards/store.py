"""Manages the builds of leaderboards in Redis. Except while they build, callers hold the lock `LOCK`."""

import json
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

from hitparade.config.model import Deployment
from hitparade.config.periods import Period
from hitparade.schemas.formats import REDIS_FORMAT
from hitparade.schemas.marks import Mark
from hitparade.serving.board import Stamp, is_same_generation, require_format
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
from hitparade.serving.plans import Command, round_trip
from hitparade.serving.wire import write_all

LOCK = "ladders"


class BuildHead(NamedTuple):
    version: str
    build: Build | None
    """Readers use this build."""
    next: Build | None
    """A batch run is writing this build, or has left it for the stream."""
    writing: frozenset[str]
    """On a Cluster, it holds the tokens under which a write has begun and not ended."""
    next_run: str
    """This is the label of the batch run that announced `next`."""


def run_label(number: int, mark: Mark) -> str:
    """Names a batch run. Its number would not do, since a run that dies leaves its number to the next."""
    return f"{number} {mark.as_of} {mark.position}"


def basis_of(deployment: Deployment, generation: int, start: object) -> str:
    """Returns a hash of what a build starts from. `start` tells one batch boundary from any other."""
    options = [chart.every_item for chart in deployment.charts.values()]
    return sha256(repr((generation, start, options)).encode()).hexdigest()[:16]


def plan_build(
    deployment: Deployment,
    basis: str,
    decision: int,
    periods: Sequence[Period],
    kept: Iterable[StoredPeriod] = (),
) -> Build:
    """Describes a build of these periods. Those that are not `kept` get new tokens."""
    tokens = {(each.chart, each.window, each.start): each.token for each in kept}
    charts = {
        name: ChartLayout(
            by=list(chart.by),
            shares_ranks=chart.every_item.shares_ranks,
            has_event_fields=bool(chart.event_fields),
        )
        for name, chart in deployment.charts.items()
        if chart.every_item
    }
    counters = deployment.counters and (deployment.counters[0].name, deployment.counters[1].name)
    stored = (
        StoredPeriod(*p, tokens.get((p.chart, p.window, p.start)) or secrets.token_hex(6)) for p in periods
    )
    return Build(basis, decision, charts, counters, tuple(stored))


class LeaderboardStore:
    def __init__(self, client: Any, deployment_name: str) -> None:
        self._client = client
        self._name = deployment_name
        self._head = head_key(deployment_name)

    def head(self) -> BuildHead:
        fields = self._client.hgetall(self._head)
        require_format(self._head, fields.get("format", REDIS_FORMAT))
        build = parse_build(fields["build"]) if fields.get("build") else None
        waiting = parse_build(fields["next"]) if fields.get("next") else None
        writing = frozenset(fields.get("writing", "").split())
        return BuildHead(fields.get("version", ""), build, waiting, writing, fields.get("next_run", ""))

    def announce(self, build: Build, run: str) -> None:
        """Notes that a batch run is writing the build, so that nobody takes its keys for leftovers."""
        self._client.hset(self._head, mapping={"next": build.to_json(), "next_run": run})

    def withdraw(self) -> None:
        """Removes the announced build, and any other that readers do not use."""
        self._client.hdel(self._head, "next", "next_run")
        self._remove_all_but(self._tokens_in_use())

    def remove_unused(self) -> None:
        tokens = self._tokens_in_use()
        if self._client.smembers(tokens_key(self._name)) - tokens:
            self._remove_all_but(tokens)

    def mark_writing(self, tokens: Iterable[str]) -> None:
        self._client.hset(self._head, "writing", " ".join(tokens))

    def publish(self, build: Build, stamp: Stamp) -> None:
        """Gives readers the build, unless it is outranked, and removes the keys that no build needs."""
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
        """Says whether the published build must stay.

        It must if its definition is later, or if its version is later and Redis has lost none of it.
        """
        if head.version <= stamp.version:
            return False
        return not is_same_generation(head.version, stamp.version) or self.is_whole(head.build)

    def is_whole(self, build: Build | None) -> bool:
        return build is not None and self.whole_leaderboards(build.tokens) is not None

    def drop(self, version: str) -> None:
        """Removes all leaderboards, for a deployment in which no chart keeps every item."""
        if self._client.exists(self._head, tokens_key(self._name)) and self.head().version <= version:
            self._client.delete(self._head)
            self._remove_all_but(())

    def open_stored_periods(self, tokens: Iterable[str]) -> None:
        for token in tokens:
            self._client.sadd(tokens_key(self._name), token)
            self._client.hset(index_key(self._name, token), FORMAT, REDIS_FORMAT)

    def create(self, leaderboards: Collection[LeaderboardKeys]) -> None:
        """Creates empty leaderboards.

        The index comes last, since a reader takes a listed leaderboard that has no count for a lost one.
        """
        parts = list[Command]()
        listings = list[Command]()
        for board in leaderboards:
            for part in board.parts:
                parts += [("HSETNX", board.items(part), COUNT, 1), ("ZADD", board.order(part), 0, END)]
            listings.append(("HSET", index_key(self._name, board.token), board.name, json.dumps(board.cuts)))
        write_all(self._client, parts)
        write_all(self._client, listings)

    def whole_leaderboards(self, tokens: Iterable[str]) -> Mapping[tuple[str, str], LeaderboardKeys] | None:
        """Returns the leaderboards by token and name, or None if Redis has lost some of what they held."""
        leaderboards = list[LeaderboardKeys]()
        for token in tokens:
            if FORMAT not in (index := self._client.hgetall(index_key(self._name, token))):
                return None
            leaderboards += self._listed(token, index)
        checks = list[Command]()
        for board in leaderboards:
            for part in board.parts:
                items = board.items(part)
                checks += [("HGET", items, COUNT), ("HLEN", items), ("ZSCORE", board.order(part), END)]
        replies = round_trip(self._client, checks)
        if None in replies[2::3] or replies[::3] != list(map(str, replies[1::3])):
            return None
        return {(leaderboard.token, leaderboard.name): leaderboard for leaderboard in leaderboards}

    def part_sizes(self, leaderboards: Collection[LeaderboardKeys]) -> list[list[int]]:
        """Returns how many members each part of each leaderboard has."""
        counts: list[Command] = [("ZCARD", each.order(part)) for each in leaderboards for part in each.parts]
        replies = iter(round_trip(self._client, counts))
        return [[next(replies) - 1 for _ in each.parts] for each in leaderboards]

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
        """Finds the keys by a scan, since Redis may have lost the index of keys that it still has."""
        found = self._client.scan_iter(f"{self._name}:ladder:*", count=10_000)
        write_all(self._client, [("UNLINK", key) for key in found if token_of(self._name, key) not in tokens])
        for token in self._client.smembers(tokens_key(self._name)).difference(tokens):
            self._client.unlink(index_key(self._name, token))
            self._client.srem(tokens_key(self._name), token)
