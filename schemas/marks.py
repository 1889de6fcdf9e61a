"""Describes what a result covers."""

from dataclasses import dataclass

from hitparade.core.clock import Instant


@dataclass(frozen=True)
class Mark:
    """Stands for the events that are dated before `as_of`, among those in the log up to `position`."""

    as_of: Instant
    position: int
    last_arrival: Instant
    """This is when `position` was appended."""


@dataclass(frozen=True)
class Revision:
    """Names the corrections under which the log is read. They change only from one batch run to the next."""

    catalog: int = 0
    """This is the Delta version of the catalog, or 0 if that has nothing that a chart uses."""
    voids: int = 0
    """This is the number of the last decision on events."""
