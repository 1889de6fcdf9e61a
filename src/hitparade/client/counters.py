"""Reads counters. One that Redis cannot vouch for is read from the lake, and never taken for zero."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from hitparade.client.results import Counter
from hitparade.core.clock import Instant, now, to_datetime
from hitparade.core.errors import CounterOverflowError, HitparadeError, ParameterError, UnavailableError
from hitparade.schemas.entries import HIDDEN, score_of
from hitparade.serving.addresses import read_id
from hitparade.serving.leaderboards.reads import LeaderboardFinder, MovedError, PublishedBuild, read_entries
from hitparade.serving.plans import Plan

if TYPE_CHECKING:
    from hitparade.lake.read_only import ReadOnlyLake

MOST_COUNTERS = 1000


class Count(NamedTuple):
    id: str
    value: int | None
    """It is None if a moderator has hidden the counter, and may not fit in 64 bits."""
    as_of: Instant
    is_stale: bool
    source: str

    def checked(self) -> Counter:
        if self.value is None:
            raise ParameterError(f"the counter '{self.id}' is hidden", "id")
        if not -(2**63) <= self.value < 2**63:
            raise CounterOverflowError(
                f"the counter '{self.id}' has overflowed: {self.value} does not fit in 64 bits. "
                "Every event is kept, so an opposite amount or a void brings it back."
            )
        return Counter(self.id, self.value, to_datetime(self.as_of), self.is_stale, self.source)


def checked_or_error(count: Count) -> Counter | HitparadeError:
    try:
        return count.checked()
    except (CounterOverflowError, ParameterError) as error:
        return error


def read_ids(ids: Iterable[str]) -> list[str]:
    found = [read_id(each, "id") for each in ids]
    if not 0 < len(found) <= MOST_COUNTERS:
        raise ParameterError(f"give from 1 to {MOST_COUNTERS:,} ids", "id")
    return found


def from_redis(leaderboards: LeaderboardFinder, ids: Sequence[str]) -> Plan[dict[str, Count]]:
    """Returns the counters that Redis can vouch for."""
    found: dict[str, Count] = {}

    def attempt(published: PublishedBuild) -> Plan[None]:
        if not (board := published.build.counters):
            return
        leaderboard = yield from leaderboards.find(published.build.of_window(*board)[0], ())
        stamp = published.stamp
        wanted = [each for each in dict.fromkeys(ids) if each not in found]
        entries = (yield from read_entries(leaderboard, wanted)) if leaderboard else dict.fromkeys(wanted)
        for item, entry in entries.items():
            is_hidden = entry == HIDDEN or item in published.hidden
            value = None if is_hidden else 0 if entry is None else int(score_of(entry))
            found[item] = Count(item, value, stamp.as_of, stamp.is_stale, "redis")
        if len(entries) < len(wanted):
            raise MovedError

    with suppress(UnavailableError):
        yield from leaderboards.settled(attempt)
    return found


def from_lake(lake: "ReadOnlyLake", ids: Iterable[str], found: Mapping[str, Count]) -> dict[str, Count]:
    """Returns `found`, and the other counters from the lake."""
    from hitparade.lake.counters import counter_values  # Only a reader that needs Delta loads it.

    as_of = now()
    values = counter_values(lake, set(ids) - found.keys(), as_of)
    return {item: Count(item, value, as_of, False, "lake") for item, value in values.items()} | dict(found)
