"""How far back in the log some number of events reaches. Delta's statistics tell, so no row is read."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hitparade.core.clock import Instant
from hitparade.lake.reading import ReadableLake
from hitparade.schemas.marks import Mark

_BEYOND_TICKS = 1.25
"""Ticks forget ids an eighth of the setting at a time, and a batch run must find every copy that they do."""

_NEVER = 2**62


class _Files(NamedTuple):
    """For each file of the log."""

    firsts: NDArray[np.int64]
    lasts: NDArray[np.int64]
    """Its first and its last position."""
    sizes: NDArray[np.int64]
    dated_before: NDArray[np.int64]
    arrived_before: NDArray[np.int64]


def remembered_from(lake: ReadableLake, old: Mark | None) -> int:
    """The position from which deliveries are compared with those after `old`, whatever their `ts`."""
    if old is None:
        return 0
    count = math.ceil(lake.deployment.stream.dedupe_events * _BEYOND_TICKS)
    return positions_back(lake, old.position, [count])[0]


def forgotten_up_to(lake: ReadableLake, position: int) -> int:
    """The last position whose ids a tick at `position` may have forgotten, or 0.

    A file of merged appends is taken whole, so it may be later than it need be.
    """
    firsts, lasts, sizes, *_ = _files(lake)
    is_begun = firsts <= position
    count = lake.deployment.stream.dedupe_events + 1
    return min(_reached(lasts[is_begun], sizes[is_begun], [count])[0], position)


def positions_back(lake: ReadableLake, position: int, counts: Iterable[int]) -> list[int]:
    """For each count, the latest position from which that many events or more arrived, up to `position`.

    It is 0 if the log has fewer. A file of merged appends is taken whole, so it may be earlier than needed.
    One that goes on past `position` is not counted, since it may hold few events before that.
    """
    firsts, lasts, sizes, *_ = _files(lake)
    is_begun = firsts <= position
    return _reached(firsts[is_begun], np.where(lasts <= position, sizes, 0)[is_begun], counts)


def events_between(lake: ReadableLake, after: int, up_to: int) -> int:
    """A file of merged appends is taken whole, so there may be fewer."""
    firsts, lasts, sizes, *_ = _files(lake)
    return int(sizes[(lasts > after) & (firsts <= up_to)].sum())


def events_ahead_of(lake: ReadableLake, mark: Mark) -> int:
    """At most this many were in the log by the mark's position, and are dated at or after its time."""
    files = _files(lake)
    return int(files.sizes[(files.firsts <= mark.position) & (files.dated_before > mark.as_of)].sum())


def events_dated(lake: ReadableLake, start: Instant, end: Instant) -> int:
    """About this many are dated between the times: a file counts if its latest event is."""
    files = _files(lake)
    return int(files.sizes[(start < files.dated_before) & (files.dated_before <= end)].sum())


def earlier_mark(lake: ReadableLake, mark: Mark, position: int) -> Mark:
    """At that position, with a time by which all its events had arrived."""
    files = _files(lake)
    arrival = int(files.arrived_before[files.firsts <= position].max(initial=0))
    return Mark(mark.as_of, position, min(arrival, mark.last_arrival))


def stretches(lake: ReadableLake, after: int, up_to: int, size: int) -> list[tuple[int, int]]:
    """Cuts the log between two positions into stretches of about `size` events: the end and events of each.

    An append is never cut, so a stretch may be far larger.
    """
    firsts, lasts, sizes, *_ = _files(lake)
    is_inside = (lasts > after) & (firsts <= up_to)
    ends, files = np.unique(np.minimum(lasts[is_inside], up_to), return_inverse=True)
    found = [(after, 0)]
    for end, events in zip(
        ends.tolist(), np.bincount(files, sizes[is_inside]).astype(int).tolist(), strict=True
    ):
        so_far = found.pop()[1] if not found[-1][1] or found[-1][1] + events <= size else 0
        found.append((end, so_far + events))
    return [*found[:-1], (up_to, found[-1][1])]


def _files(lake: ReadableLake) -> _Files:
    files = lake.files("events")

    def column(name: str, unknown: int) -> NDArray[np.int64]:
        if name not in files.column_names:
            return np.full(len(files), unknown)
        return np.asarray(files[name].cast("int64").fill_null(unknown))

    counts = (column(name, 0) for name in ("min.log_position", "max.log_position", "num_records"))
    # Delta keeps milliseconds.
    return _Files(*counts, *(column(name, _NEVER) + 1000 for name in ("max.ts", "max.arrived_at")))


def _reached(positions: NDArray[np.int64], sizes: NDArray[np.int64], counts: Iterable[int]) -> list[int]:
    """Going back from the latest file, the position of the one that makes each count full, or else 0."""
    order = np.argsort(-positions)
    arrived = np.cumsum(sizes[order])
    reached = np.append(positions[order], 0)
    return [int(reached[np.searchsorted(arrived, count)]) for count in counts]
