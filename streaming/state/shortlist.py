"""Keeps the items that could soon be on the hot boards of a velocity window.

The contenders of such a window are all items with `min_events`, which are far more. An item is left off the
shortlist if it would stay below its segment's cut even in a market that is a tenth quieter. Without an event
it only sinks from there. So a board is exact while its market is not that much quieter, and its last score is
above the cut. Otherwise the segment's shortlist is made again from its contenders.
"""

import numpy as np

from hitparade.config.windows import Velocity, Window
from hitparade.ranking.listing import just_below
from hitparade.ranking.market import rest_of_board, usual_rest
from hitparade.ranking.score import hourly_rate, market_rates, scores, velocities
from hitparade.ranking.segments import rows_by_segment
from hitparade.ranking.terms import terms_of
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.arrays import distinct
from hitparade.streaming.state.kept import Scored, Sums

_CUT = 0.8  # The cut is this share of the board's last score.
# The market of an item with this share of it is at least (0.95 - 0.02) / 1.03 of what it was.
_LEAST_NOW = 0.95
_LARGEST_SHARE = 0.02
_MOST_USUAL = 1.03
_MOST_CHANGES = 100_000  # Past this many, as under a backlog, starting again is quicker.


class Shortlist:
    def __init__(self, window: Window, length: int) -> None:
        assert isinstance(window.kind, Velocity)
        self._window = window
        self._velocity = window.kind
        self._length = length
        self._segments = self._rows = np.zeros(0, np.int64)
        self._changed: list[Numbers] = []
        self._cuts = self._now = self._usual = np.zeros(0)
        """These hold each segment's cut, and the two rates of its market when the cut was set."""

    def note_change(self, rows: Numbers, segments: Numbers) -> bool:
        if len(own := rows[np.isin(segments, self._segments, kind="table")]):
            self._changed.append(own)
        return sum(map(len, self._changed)) <= _MOST_CHANGES

    def rows(self, store: Sums, numbers: Numbers) -> Numbers:
        """Returns the shortlist of these segments, and makes it again for those where it no longer holds."""
        rows = distinct([self._rows, *self._changed])
        self._changed = []
        scored = store.scored(
            rows[np.isin(store.segment_of(rows), numbers, kind="table")], numbers, self._window
        )
        cuts, now, usual = (self._carried(each, numbers) for each in (self._cuts, self._now, self._usual))
        is_clear = just_below(self._scores(store, scored)) > cuts.take(scored.segments)
        is_full = np.bincount(scored.segments[is_clear], minlength=len(numbers)) >= self._length
        rates = self._rates(scored, len(numbers))
        holds = (is_full | (cuts < self._velocity.min_score)) & (rates[0] >= _LEAST_NOW * now)
        holds &= rates[1] <= _MOST_USUAL * usual
        rows = self._chosen(scored, cuts, now, usual)
        rows = rows[np.isin(store.segment_of(rows), numbers[holds], kind="table")]
        if len(anew := numbers[~holds]):
            scored = store.scored(store.contenders(anew, self._window), anew, self._window)
            limits = self._cuts_of(store, scored, len(anew)), *self._rates(scored, len(anew))
            cuts[~holds], now[~holds], usual[~holds] = limits
            rows = np.concatenate([rows, self._chosen(scored, *limits)])
        self._segments = numbers
        self._rows = rows
        self._cuts = cuts
        self._now = now
        self._usual = usual
        return np.asarray(rows)

    def _carried(self, by_segment: Numbers, numbers: Numbers) -> Numbers:
        """Rearranges the kept segments' values for those that are asked for. A new one gets infinity."""
        _, new, old = np.intersect1d(numbers, self._segments, assume_unique=True, return_indices=True)
        values = np.full(len(numbers), np.inf)
        values[new] = by_segment.take(old)
        return values

    def _scores(self, store: Sums, scored: Scored) -> Numbers:
        rest = rest_of_board(scored.totals, scored.segments, scored.markets, self._window)
        return np.where(store.is_shown(scored.rows), scores(scored.totals, self._window, rest), 0.0)

    def _rates(self, scored: Scored, segments: int) -> tuple[Numbers, Numbers]:
        """Returns each segment's current and usual rate. Its market factor is the first over the second."""
        rest = usual_rest(scored.totals, scored.segments, scored.markets, self._window)
        if rest is None:
            return np.ones(segments), np.ones(segments)
        return market_rates(rest, self._velocity)

    def _cuts_of(self, store: Sums, scored: Scored, segments: int) -> Numbers:
        own = self._scores(store, scored)
        cuts = np.full(segments, just_below(self._velocity.min_score))
        listed = np.flatnonzero(own > 0)
        for segment, rows in enumerate(rows_by_segment(scored.segments.take(listed), segments)):
            if len(rows) >= self._length:
                last = np.partition(own.take(listed.take(rows)), -self._length)[-self._length]
                cuts[segment] = max(cuts[segment], just_below(just_below(last * _CUT)))
        return cuts

    def _chosen(self, scored: Scored, cuts: Numbers, now: Numbers, usual: Numbers) -> Numbers:
        velocity = self._velocity
        fast, slow, events, *_ = (scored.totals.term(term.column) for term in terms_of(self._window))
        with np.errstate(invalid="ignore"):  # A segment that is new has no market yet.
            quietest = (now * (_LEAST_NOW - _LARGEST_SHARE) / (usual * _MOST_USUAL)).take(scored.segments)
        is_large = hourly_rate(events, velocity.fast) > _LARGEST_SHARE * now.take(scored.segments)
        may_rise = (velocities(fast, slow, quietest, velocity) > cuts.take(scored.segments)) | is_large
        return np.asarray(scored.rows[may_rise & (events >= just_below(velocity.min_events))])
