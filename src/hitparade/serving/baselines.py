"""Describes the snapshots that readers measure movement against."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from hitparade.core.clock import SECOND
from hitparade.serving.board import Stamp


@dataclass(frozen=True)
class Baselines:
    """Lists the snapshots of one window that Redis has whole."""

    times: Sequence[str] = ()
    """Holds their times as epoch seconds, in order."""
    depth: int | None = None
    definition: str = ""
    run: int = 0
    """This number of a batch run tells a restated snapshot from the first."""

    @classmethod
    def parse(cls, text: str | None) -> "Baselines":
        fields = json.loads(text or "{}")
        return cls(**{name: fields[name] for name in cls.__annotations__ if name in fields})

    def time_for(self, stamp: Stamp) -> str | None:
        """Picks the snapshot to compare a board with.

        An exact board is a snapshot itself, so it is compared with the one before.
        """
        latest = stamp.as_of - (stamp.layer == "exact")
        return next((time for time in reversed(self.times) if Decimal(time) * SECOND <= latest), None)
