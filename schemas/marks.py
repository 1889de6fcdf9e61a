"""What a result covers."""

from dataclasses import dataclass

from hitparade.core.clock import Instant


@dataclass(frozen=True)
class Mark:
    """The events that are dated before `as_of`, among those in the log up to `position`."""

    as_of: Instant
    position: int
    last_arrival: Instant
    """When `position` was appended."""


@dataclass(frozen=True)
class Revision:
    """The corrections under which the log is read. They change only from one batch run to the next."""

    catalog: int = 0
    """The Delta version of the catalog; 0 if it has nothing that a chart uses."""
    voids: int = 0
    """The number of the last decision on events."""
