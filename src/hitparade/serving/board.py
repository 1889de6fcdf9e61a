"""A board as readers see it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Literal, NamedTuple

from hitparade.core.clock import SECOND, Duration, Instant, epoch_seconds, now, this_second, to_datetime
from hitparade.schemas.formats import REDIS_FORMAT
from hitparade.schemas.marks import Mark

Layer = Literal["live", "exact"]


class Entry(NamedTuple):
    rank: int
    item_id: str
    score: str
    """Decimal digits: a float would change them."""


@dataclass(frozen=True)
class Stamp:
    """Which layer made a board, from what, and until when to trust it."""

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
    """None for a board that was never published, such as those of `rank`."""
    max_error: str | None = None
    """Set on a board from a sketch: by how much a score may be off."""
    names: Mapping[str, str] = field(default_factory=dict)

    def cut(self, k: int | None) -> "Board":
        return replace(self, entries=self.entries[:k])


def boundary_of(version: str) -> int:
    """The number of the batch run that it builds on, or 0."""
    return int(version.split("-")[3])


def generation_of(version: str) -> str:
    """A later definition has a greater one."""
    return version.partition("-")[0]


def parse_entries(top: str) -> list[Entry]:
    return [Entry(*entry[:3]) for entry in json.loads(top)]
