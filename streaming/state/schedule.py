"""Decides when each segment is due to be published, if it is not hot.

A changed segment has one turn in every stretch of `wait`. Any segment has one in every stretch of `sweep`, so
that its scores fade and its time moves. The turns of different segments are spread evenly, so each tick has
about the same share of them.
"""

import numpy as np

from hitparade.core.clock import Duration, Instant
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.arrays import GrowingColumns

_GOLDEN_RATIO = 0.6180339887498949
_COLUMNS: dict[str, type] = {
    "is_changed": bool,
    "changed_at": np.int64,
    "is_published": bool,
    "published_at": np.int64,
    "was_hot": bool,
}


class Schedule:
    """Keeps its columns among those of the segments. A new segment has never been published, so it is due."""

    def __init__(self, by_segment: GrowingColumns) -> None:
        self._by_segment = by_segment

    def note_change(self, segments: Numbers, as_of: Instant) -> None:
        unchanged = segments[~self._column("is_changed").take(segments)]
        self._column("is_changed")[unchanged] = True
        self._column("changed_at")[unchanged] = as_of

    def hurry(self, segments: Numbers) -> None:
        self._column("is_published")[segments] = False

    def note_publication(self, segments: Numbers, as_of: Instant, *, is_hot: bool = False) -> None:
        """Notes a publication. A hot board goes stale before a sweep, so it is due as soon as it cools."""
        self._column("was_hot")[segments] = is_hot
        self._column("is_changed")[segments] = False
        self._column("is_published")[segments] = True
        self._column("published_at")[segments] = as_of

    def continue_from(
        self, old: "Schedule", segments: Numbers, old_segments: Numbers, as_of: Instant
    ) -> None:
        """Carries over the schedule of segments that a new store takes over. Their boards change by that."""
        for name in _COLUMNS:
            self._column(name)[segments] = old._column(name).take(old_segments)
        self.note_change(segments, as_of)

    def unpublished(self) -> Numbers:
        return np.flatnonzero(self._column("is_changed") | ~self._column("is_published"))

    def due(self, as_of: Instant, wait: Duration, sweep: Duration) -> Numbers:
        phases = np.arange(self._by_segment.size) * _GOLDEN_RATIO % 1

        def has_had_turn(since: str, stretch: Duration) -> Numbers:
            shift = (phases * stretch).astype(np.int64)
            return np.asarray((self._column(since) + shift) // stretch < (as_of + shift) // stretch)

        has_waited = self._column("is_changed") & has_had_turn("changed_at", wait)
        is_old = self._column("was_hot") | has_had_turn("published_at", sweep)
        return np.flatnonzero(has_waited | is_old | ~self._column("is_published"))

    def _column(self, name: str) -> Numbers:
        return self._by_segment.writable(name, _COLUMNS[name])
