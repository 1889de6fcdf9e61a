"""Has the plans that read a leaderboard: where a member stands, the first members, and those beside one."""

import json
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache

from hitparade.core.errors import UnavailableError
from hitparade.serving.absence import require_defined
from hitparade.serving.addresses import Address
from hitparade.serving.board import Stamp, require_format
from hitparade.serving.fetching import BoardFetcher
from hitparade.serving.keys import Keys
from hitparade.serving.leaderboards.layout import (
    COUNT,
    END,
    FORMAT,
    Build,
    LeaderboardKeys,
    StoredPeriod,
    head_key,
    index_key,
    leaderboard_name,
    parse_build,
)
from hitparade.serving.listed_items import CatalogTags
from hitparade.serving.manifest import Manifest
from hitparade.serving.plans import Command, Plan, one

_Result = TypeVar("_Result")

_HEAD_FIELDS = ("format", "version", "layer", "as_of", "generated_at", "fresh_until", "build", "writing")
_TRIES = 5
_MOST_REMEMBERED = 10_000


class MovedError(Exception):
    """A writer got between two round trips, or Redis has lost a key."""


class PublishedBuild(NamedTuple):
    stamp: Stamp
    build: Build
    writing: Collection[str]
    catalog: CatalogTags
    hidden: frozenset[str]
    """Readers leave these out, since they stay on the leaderboards until the next tick or batch run."""


class LeaderboardFinder:
    """Finds a deployment's leaderboards. Their cuts never change, so it remembers them."""

    def __init__(self, deployment_name: str, fetcher: BoardFetcher) -> None:
        self._name = deployment_name
        self._fetcher = fetcher
        self._lock = Lock()
        self.keys = Keys(deployment_name)
        self._known = LRUCache[tuple[str, str], LeaderboardKeys](_MOST_REMEMBERED)

    def settled(self, attempt: Callable[[PublishedBuild], Plan[_Result]]) -> Plan[_Result]:
        """Runs the attempt on the published build, and again if it raises MovedError."""
        for _ in range(_TRIES):
            replies, (hidden_tag, *tags) = yield [
                ("HMGET", head_key(self._name), *_HEAD_FIELDS),
                ("HMGET", self.keys.amendments, "hidden_tag", *CatalogTags._fields),
            ]
            if not (head := dict(zip(_HEAD_FIELDS, replies, strict=True)))["build"]:
                break
            require_format(head_key(self._name), head["format"])
            writing = (head["writing"] or "").split()
            hidden = yield from self._fetcher.known_hidden(hidden_tag)
            found = PublishedBuild(
                Stamp.from_fields(head), parse_build(head["build"]), writing, CatalogTags(*tags), hidden
            )
            with suppress(MovedError):
                return (yield from attempt(found))
        raise UnavailableError(
            f"Redis does not hold every item of {self._name}: no chart with `every_item` was published, "
            "or keys were lost. `hitparade rebuild` publishes them, as does the next tick or batch run."
        )

    def require_defined(self, where: Address) -> Plan[Manifest | None]:
        """The first leaderboards are published before the first manifest, so a missing one passes."""
        if not (fields := (yield from one("HGETALL", self.keys.manifest))):
            return None
        require_format(self.keys.manifest, fields.get("format"))
        require_defined(manifest := Manifest.from_fields(fields), where)
        return manifest

    def find(self, period: StoredPeriod, values: Sequence[str]) -> Plan[LeaderboardKeys | None]:
        """Returns None if the segment has had no event in that period."""
        name = leaderboard_name(values)
        with self._lock:
            leaderboard = self._known.get((period.token, name))
        if leaderboard is None:
            is_there, cuts = yield from one("HMGET", index_key(self._name, period.token), FORMAT, name)
            if not is_there:
                raise MovedError
            if cuts:
                leaderboard = LeaderboardKeys(self._name, period.token, name, tuple(json.loads(cuts)))
                with self._lock:
                    self._known[period.token, name] = leaderboard
        return leaderboard


def read_entries(leaderboard: LeaderboardKeys, items: Collection[str]) -> Plan[dict[str, str | None]]:
    """Returns each item's entry, or None if it has none. Items whose entry may be lost are left out."""
    by_part: dict[int, list[str]] = {}
    for item in items:
        by_part.setdefault(leaderboard.part_of_item(item), []).append(item)
    replies = yield [
        command
        for part, own in by_part.items()
        for command in (("HMGET", leaderboard.items(part), COUNT, *own), ("HLEN", leaderboard.items(part)))
    ]
    return {
        item: entry
        for own, (count, *entries), length in zip(by_part.values(), replies[::2], replies[1::2], strict=True)
        for item, entry in zip(own, entries, strict=True)
        if entry or count == str(length)
    }


def measure(leaderboard: LeaderboardKeys, *commands: Command) -> Plan[tuple[list[int], list[Any]]]:
    """Returns the size of each part, and the replies to the commands, which share the round trip."""
    sizes = [("ZCARD", leaderboard.order(part)) for part in leaderboard.parts]
    replies = yield [
        *commands,
        *sizes,
        *(("ZSCORE", leaderboard.order(part), END) for part in leaderboard.parts),
    ]
    if None in replies[-len(sizes) :]:
        raise MovedError
    return [size - 1 for size in replies[len(commands) : -len(sizes)]], replies[: len(commands)]


def counting_before(leaderboard: LeaderboardKeys, bound: str) -> Command:
    """Makes the command that counts the members before the bound in its part. `rank_of` adds the rest."""
    return "ZLEXCOUNT", leaderboard.order(leaderboard.part_of_member(bound)), "-", f"({bound}"


def rank_of(leaderboard: LeaderboardKeys, bound: str, sizes: Sequence[int], before: int) -> int:
    return sum(sizes[: leaderboard.part_of_member(bound)]) + before + 1


def members_from(leaderboard: LeaderboardKeys, skipped: int, count: int) -> Plan[list[str]]:
    """Returns up to `count` members in order, after the first `skipped`."""
    first_part = 0
    if skipped:
        sizes, _ = yield from measure(leaderboard)
        while first_part < len(sizes) and skipped >= sizes[first_part]:
            skipped -= sizes[first_part]
            first_part += 1
    members: list[str] = []
    for part in leaderboard.parts[first_part:]:
        if (wanted := count - len(members)) > 0:
            found = yield from one("ZRANGE", leaderboard.order(part), skipped, skipped + wanted - 1)
            members += [member for member in found if member != END]
            skipped = 0
    return once_each(members)


def beside(
    leaderboard: LeaderboardKeys, member: str, count: int, parts: range
) -> tuple[list[Command], list[Command]]:
    """Makes the commands for the members before and after this one in these parts, nearest first."""
    own = leaderboard.part_of_member(member)
    bound = f"({member}"
    limit = ("LIMIT", 0, count)
    earlier = [leaderboard.order(part) for part in reversed(parts) if part <= own]
    later = [leaderboard.order(part) for part in parts if part >= own]
    return (
        [("ZRANGE", key, bound, "-", "BYLEX", "REV", *limit) for key in earlier],
        [("ZRANGE", key, bound, f"({END}", "BYLEX", *limit) for key in later],
    )


def once_each(members: Sequence[str], *known: str) -> list[str]:
    """Keeps each item's first member, and none for the items of `known`.

    An item that moves while a reader goes from part to part can be seen in both.
    """
    firsts: dict[str, str] = {}
    for member in (*known, *members):
        firsts.setdefault(member.split(" ", 2)[2], member)
    return list(firsts.values())[len(known) :]
