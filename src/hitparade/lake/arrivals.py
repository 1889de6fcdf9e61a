"""Estimates where rows lie from Delta's statistics of the files, without reading a row."""

import math
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from hitparade.core.clock import DAY, Instant
from hitparade.lake.reading import ReadableLake
from hitparade.schemas.marks import Mark

_BEYOND_TICKS = 1.25
"""Ticks forget ids an eighth of the setting at a time, and a batch run must find every copy that they do."""

_NEVER = 2**62


class _Files(NamedTuple):
    """Holds one entry in each array for each file of the log."""

    firsts: NDArray[np.int64]
    lasts: NDArray[np.int64]
    """`firsts` and `lasts` hold the first and the last log position in each file."""
    sizes: NDArray[np.int64]
    dated_before: NDArray[np.int64]
    arrived_before: NDArray[np.int64]


def remembered_from(lake: ReadableLake, old: Mark | None) -> int:
    """Returns the position from which deliveries are compared with those after `old`, whatever their `ts`."""
    if old is None:
        return 0
    count = math.ceil(lake.deployment.stream.dedupe_events * _BEYOND_TICKS)
    return positions_back(lake, old.position, [count])[0]


def forgotten_up_to(lake: ReadableLake, position: int) -> int:
    """Returns the last position whose ids a tick at `position` may have forgotten, or 0.

    A file of merged appends is taken whole, so it may be later than it need be.
    """
    firsts, lasts, sizes, *_ = _files(lake)
    is_begun = firsts <= position
    count = lake.deployment.stream.dedupe_events + 1
    return min(_reached(lasts[is_begun], sizes[is_begun], [count])[0], position)


def positions_back(lake: ReadableLake, position: int, counts: Iterable[int]) -> list[int]:
    """Returns for each count the latest position from which at least that many arrived, up to `position`.

    It is 0 if the log has fewer. A file of merged appends is taken whole, so it may be earlier than needed.
    One that goes on past `position` is not counted, since it may hold few events before that.
    """
    firsts, lasts, sizes, *_ = _files(lake)
    is_begun = firsts <= position
    return _reached(firsts[is_begun], np.where(lasts <= position, sizes, 0)[is_begun], counts)


def events_between(lake: ReadableLake, after: int, up_to: int) -> int:
    """Counts the events between two positions. A merged file is taken whole, so it may count too many."""
    firsts, lasts, sizes, *_ = _files(lake)
    return int(sizes[(lasts > after) & (firsts <= up_to)].sum())


def events_ahead_of(lake: ReadableLake, mark: Mark) -> int:
    """Returns an upper bound on the events up to the mark's position that are dated at or after its time."""
    files = _files(lake)
    return int(files.sizes[(files.firsts <= mark.position) & (files.dated_before > mark.as_of)].sum())


def events_dated(lake: ReadableLake, start: Instant, end: Instant) -> int:
    """Estimates how many events are dated between the times. A file counts if its latest event does."""
    files = _files(lake)
    return int(files.sizes[(start < files.dated_before) & (files.dated_before <= end)].sum())


def events_of_busiest_day(lake: ReadableLake) -> int:
    """Estimates the most events that any day has. A file counts on the day of its latest event."""
    files = _files(lake)
    _, day_of = np.unique(files.dated_before // DAY, return_inverse=True)
    return int(np.bincount(day_of, files.sizes).max(initial=0))


def earlier_mark(lake: ReadableLake, mark: Mark, position: int) -> Mark:
    """Moves the mark back to that position, with a time by which all events up to there had arrived."""
    files = _files(lake)
    arrival = int(files.arrived_before[files.firsts <= position].max(initial=0))
    return Mark(mark.as_of, position, min(arrival, mark.last_arrival))


def stretches(lake: ReadableLake, after: int, up_to: int, size: int) -> list[tuple[int, int]]:
    """Cuts the log between two positions into stretches of about `size` events, each as (end, events).

    An append is never cut, so a stretch may be far larger.
    """
    firsts, lasts, sizes, *_ = _files(lake)
    is_inside = (lasts > after) & (firsts <= up_to)
    ends, files = np.unique(np.minimum(lasts[is_inside], up_to), return_inverse=True)
    counts = np.bincount(files, sizes[is_inside]).astype(int)
    found = []
    last_end = after
    so_far = 0
    for end, events in zip(ends.tolist(), counts.tolist(), strict=True):
        if so_far and so_far + events > size:
            found.append((last_end, so_far))
            so_far = 0
        last_end = end
        so_far += events
    return [*found, (up_to, so_far)]


def files_holding(lake: ReadableLake, table: str, column: str, times: Iterable[Instant]) -> list[str]:
    """Returns the paths of the table's files in which that column may have one of the times."""
    files = lake.files(table)
    least = statistic(files, f"min.{column}", -_NEVER)
    beyond = statistic(files, f"max.{column}", _NEVER) + 1000
    may_hold = np.zeros(len(files), bool)
    for time in times:
        may_hold |= (least <= time) & (time < beyond)
    return list(files["path"].filter(may_hold).to_pylist())


def statistic(files: pa.Table, name: str, unknown: int) -> NDArray[np.int64]:
    """Returns one of Delta's statistics for each file, such as `min.ts`."""
    if name not in files.column_names:
        return np.full(len(files), unknown)
    return np.asarray(files[name].cast("int64").fill_null(unknown))


def _files(lake: ReadableLake) -> _Files:
    column = partial(statistic, lake.files("events"))
    counts = (column(name, 0) for name in ("min.log_position", "max.log_position", "num_records"))
    # Delta keeps only milliseconds, so a file's latest time is rounded up.
    return _Files(*counts, *(column(name, _NEVER) + 1000 for name in ("max.ts", "max.arrived_at")))


def _reached(positions: NDArray[np.int64], sizes: NDArray[np.int64], counts: Iterable[int]) -> list[int]:
    """Counts back from the latest file, and returns the position at which each count is reached, or 0."""
    order = np.argsort(-positions)
    arrived = np.cumsum(sizes[order])
    reached = np.append(positions[order], 0)
    return [int(reached[np.searchsorted(arrived, count)]) for count in counts]
