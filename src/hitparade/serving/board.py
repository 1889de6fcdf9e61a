"""Defines a board as the commands see it, and the stamp that every published board carries."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from hitparade.core.clock import SECOND, Duration, Instant, epoch_seconds, now, this_second, to_datetime
from hitparade.schemas.formats import REDIS_FORMAT, require_readable
from hitparade.schemas.marks import Mark
from hitparade.serving.finals.tenure import Tenure

Layer = Literal["live", "exact"]

LAYERS: tuple[Layer, ...] = ("live", "exact")

NEVER: Instant = 2**62
"""A past board is fresh until then."""


class Entry(NamedTuple):
    rank: int
    item_id: str
    score: str
    """It is kept as decimal digits, since a float would change them."""


@dataclass(frozen=True)
class Stamp:
    """Says which layer made a board, from what, and until when to trust it."""

    version: str
    layer: str
    as_of: Instant
    generated_at: Instant
    fresh_until: Instant

    @classmethod
    def new(cls, layer: Layer, generation: int, mark: Mark, boundary: int, fresh_for: Duration) -> "Stamp":
        """The version's parts have fixed widths, so that a later version is a greater string."""
        time = to_datetime(mark.as_of).strftime("%Y%m%d%H%M%S%f").zfill(20)
        version = f"{generation:013d}-{time}-{mark.position:012d}-{boundary:08d}-{int(layer == 'exact')}"
        generated_at = this_second()
        return cls(version, layer, mark.as_of, generated_at, generated_at + fresh_for // SECOND * SECOND)

    @classmethod
    def from_fields(cls, fields: Mapping[str, str]) -> "Stamp":
        times = (int(Decimal(fields[name]) * SECOND) for name in ("as_of", "generated_at", "fresh_until"))
        return cls(fields["version"], fields["layer"], *times)

    def to_fields(self) -> dict[str, str]:
        return {
            "format": str(REDIS_FORMAT),
            "version": self.version,
            "layer": self.layer,
            "as_of": epoch_seconds(self.as_of),
            "generated_at": epoch_seconds(self.generated_at),
            "fresh_until": epoch_seconds(self.fresh_until),
        }

    @property
    def is_stale(self) -> bool:
        return now() > self.fresh_until


@dataclass(frozen=True)
class Board:
    chart: str
    window: str
    dimensions: Mapping[str, str]
    entries: Sequence[Entry]
    stamp: Stamp | None = None
    """It is None for a board that was never published, such as those of `hitparade rank`."""
    max_error: str | None = None
    """A board that comes from a sketch says here by how much a score may be off."""
    names: Mapping[str, str] = field(default_factory=dict)
    attributes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    period: str | None = None
    tenures: Mapping[str, Tenure] | None = None
    """It is None unless the window has periods and the finals were looked up."""

    def cut(self, k: int | None) -> "Board":
        return replace(self, entries=self.entries[:k])


def is_exact(version: str) -> bool:
    """Says whether a batch run wrote that version."""
    return version.endswith("-1")


def boundary_of(version: str) -> int:
    """Returns the number of the batch run that the version builds on, or 0 if there was none."""
    return int(version.split("-")[3])


def position_of(version: str) -> int:
    """Returns how far into the event log the version reaches."""
    return int(version.split("-")[2])


def is_same_generation(version: str, other: str) -> bool:
    """Says whether two versions were made under the same definition of the charts."""
    return version.partition("-")[0] == other.partition("-")[0]


def require_format(key: str, found: str | int | None) -> None:
    """Refuses a hash whose field `format` is missing, or is that of a later release."""
    require_readable(f"{key} in Redis", found, REDIS_FORMAT)


def compact_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def parse_entries(top: str) -> list[Entry]:
    return [Entry(*entry[:3]) for entry in json.loads(top)]
