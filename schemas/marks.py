"""What a result covers."""

from dataclasses import dataclass

from hitparade.clock import Instant


@dataclass(frozen=True)
class Mark:
    """The events that are dated before `as_of`, among those in the log up to `position`."""

    as_of: Instant
    position: int
    last_arrival: Instant
    """When `position` was appended."""
