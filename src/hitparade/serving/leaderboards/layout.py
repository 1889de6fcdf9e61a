"""Defines the keys and values that leaderboards have in Redis."""

import json
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import lru_cache
from typing import NamedTuple, NotRequired, TypedDict
from urllib.parse import quote, unquote

from hitparade.config.periods import Period
from hitparade.core.clock import Instant

COUNT = ""
"""This field of an items hash counts its fields, so that a loss shows. No item has this id."""

END = "~"
"""This is the last member of every sorted set, so that a loss shows. The others start with a digit."""

FORMAT = "format"
"""This field of an index names no leaderboard. If it is missing, Redis has lost the index."""

_PERIODS = "shelves"  # This name, like `ladder` in the keys, is part of the stored format.


def head_key(deployment: str) -> str:
    return f"{deployment}:ladders"


def tokens_key(deployment: str) -> str:
    """Names the set of all tokens that may have keys."""
    return f"{deployment}:ladders:tokens"


def token_of(deployment: str, key: str) -> str:
    """Returns the token in the key of a leaderboard's part."""
    return key.removeprefix(f"{deployment}:ladder:{{").partition(":")[0]


def index_key(deployment: str, token: str) -> str:
    """Names the hash that has the cuts of each leaderboard, by its name."""
    return f"{deployment}:ladders:{token}"


def leaderboard_name(values: Iterable[str]) -> str:
    return "".join(f":{quote(value, safe='')}" for value in values)


def leaderboard_values(name: str) -> tuple[str, ...]:
    return tuple(map(unquote, name.split(":")[1:]))


class LeaderboardKeys(NamedTuple):
    """Names the keys of one leaderboard, which its cuts split into parts.

    Part n has the members from cut n - 1 up to cut n, and the entries of the items whose hash is n.
    """

    deployment: str
    token: str
    name: str
    cuts: tuple[str, ...] = ()

    @property
    def parts(self) -> range:
        return range(len(self.cuts) + 1)

    def order(self, part: int) -> str:
        return f"{self.deployment}:ladder:{{{self.token}{self.name}:{part}}}:order"

    def items(self, part: int) -> str:
        return f"{self.deployment}:ladder:{{{self.token}{self.name}:{part}}}:items"

    def part_of_member(self, member: str) -> int:
        return bisect_right(self.cuts, member)

    def part_of_item(self, item: str) -> int:
        return zlib.crc32(item.encode()) % (len(self.cuts) + 1) if self.cuts else 0


class StoredPeriod(NamedTuple):
    """Holds a period and the token in the keys of its leaderboards. Building it anew changes that."""

    chart: str
    window: str
    name: str | None
    start: Instant | None
    end: Instant | None
    token: str

    @property
    def period(self) -> Period:
        return Period(*self[:-1])


class ChartLayout(TypedDict):
    by: list[str]
    shares_ranks: bool
    has_event_fields: NotRequired[bool]


@dataclass(frozen=True)
class Build:
    """Describes one whole set of leaderboards. Readers switch from one build to the next at once."""

    basis: str
    """A writer may carry on with a build only if it starts from the same."""
    decision: int
    """This is the number of the last moderator's decision that it shows."""
    charts: Mapping[str, ChartLayout]
    counters: tuple[str, str] | None
    """Names the chart and the window that serve as counters."""
    stored_periods: tuple[StoredPeriod, ...]
    """Each window's latest period comes first."""

    @property
    def tokens(self) -> set[str]:
        return {each.token for each in self.stored_periods}

    def of_window(self, chart: str, window: str) -> list[StoredPeriod]:
        return [each for each in self.stored_periods if (each.chart, each.window) == (chart, window)]

    def to_json(self) -> str:
        fields = asdict(self)
        fields[_PERIODS] = [period._asdict() for period in fields.pop("stored_periods")]
        return json.dumps(fields, separators=(",", ":"))


@lru_cache(16)
def parse_build(text: str) -> Build:
    fields = json.loads(text)
    periods = tuple(StoredPeriod(*(each[name] for name in StoredPeriod._fields)) for each in fields[_PERIODS])
    counters = fields["counters"] and tuple(fields["counters"])
    return Build(fields["basis"], fields["decision"], fields["charts"], counters, periods)
