"""Stores one score for each item in one period, for `max`, `min` and `last` charts and for `every_item`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from hitparade.config.chart import Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Window
from hitparade.ranking import limbs
from hitparade.ranking.changes import EVENT_ID, SET_AT, Changes, keeps_event_id, precedence
from hitparade.ranking.listing import list_picks
from hitparade.ranking.rendering import Rendered
from hitparade.ranking.totals import REACHED, TIME_OFFSET, Numbers
from hitparade.schemas.tables import LIMBS, SHOWN
from hitparade.streaming.state.contenders import NO_SCORE
from hitparade.streaming.state.store import Store

IS_SET = "_is_set"
_STEP = "_step"


class ScoreStore(Store):
    step = 0
    """This is the number of the tick under way. Each row notes the last tick that changed it."""

    def add(self, changes: Changes) -> None:
        rows = self._rows_for(changes)
        if self.chart.is_summed:
            for name, values in changes.columns.items():
                self.columns.add(name, rows, values)
        else:
            new = dict.fromkeys(LIMBS, np.zeros(len(rows), np.int64)) | dict(changes.columns)
            wins = np.flatnonzero(self._is_beaten(rows, new))
            rows = rows.take(wins)
            for name, values in (new | {IS_SET: np.ones(len(changes), bool)}).items():
                if name in self.columns or name not in LIMBS or values.any():
                    self.columns.writable(name, values.dtype)[rows] = values.take(wins)
        self._note_step(rows)
        self._note_change(rows)

    def clear(self, rows: Numbers) -> None:
        super().clear(rows)
        self._note_step(rows)

    def changed_after(self, step: int) -> Numbers:
        return np.flatnonzero(self.columns.writable(_STEP, np.int64) > step)

    def is_alive(self, rows: Numbers) -> Numbers:
        """A total of zero keeps the time of its last change, since a late event may bring it back."""
        return np.asarray(self.has_score(rows) | (self.columns.take(REACHED, rows) != 0))

    def has_score(self, rows: Numbers) -> Numbers:
        if self.chart.is_summed:
            return np.asarray(np.logical_or.reduce(limbs.carried(self._limbs(rows))))
        return self.columns.take(IS_SET, rows).astype(bool)

    def scores(self, rows: Numbers) -> pa.Array:
        return limbs.exactly(self._limbs(rows))

    def set_at(self, rows: Numbers) -> Numbers:
        if self.chart.has_timed_sums:
            return self.columns.take(REACHED, rows) - TIME_OFFSET
        return self.columns.take(SET_AT, rows)

    def shown(self, rows: Numbers) -> pa.Array | None:
        """Returns the chart's `event_fields` of the events that set the scores, as JSON."""
        if not self.chart.event_fields:
            return None
        return pa.array(
            self.columns.take(SHOWN, rows).astype(object), pa.string(), mask=~self.has_score(rows)
        )

    def boards(
        self, numbers: Numbers, segments: Sequence[Segment], window: Window, deployment: Deployment
    ) -> Iterator[Rendered]:
        if not self._contenders:
            self._contenders[window.name] = self._new_contenders(self._merits, self.chart.length(window))
        rows = self._contenders[window.name].of(numbers)
        rows = rows[self.is_shown(rows)]
        entries = {
            "segment": np.searchsorted(numbers, self.segment_of(rows)),
            **self._entry_labels(rows),
            "score": self.scores(rows),
            "set_at": self.set_at(rows),
        }
        return list_picks(pa.table(entries), segments, window, deployment)

    def _limbs(self, rows: Numbers) -> list[Numbers]:
        return [self.columns.take(limb, rows) for limb in LIMBS]

    def _merits(self, rows: Numbers) -> Numbers:
        """Returns numbers of which the greater ranks higher, or `NO_SCORE` for a row that is not listed."""
        scores = limbs.approximately(self._limbs(rows))
        is_listed = scores > 0 if self.chart.is_summed else self.is_alive(rows)
        return np.where(is_listed, -scores if self.chart.measure == "min" else scores, NO_SCORE)

    def _exported(self, rows: Numbers) -> dict[str, Numbers]:
        chart = self.chart
        names = [*LIMBS, *[SET_AT] * chart.is_picked, *[REACHED] * chart.has_timed_sums]
        names += [EVENT_ID] * keeps_event_id(chart) + [SHOWN] * bool(chart.event_fields)
        return {name: self.columns.take(name, rows) for name in names}

    def _is_beaten(self, rows: Numbers, new: dict[str, Numbers]) -> Numbers:
        """Says for each row whether the new event sets its score, in place of any that it holds."""
        is_beaten = ~self.is_alive(rows)
        open_ones = np.flatnonzero(~is_beaten)
        old = self._exported(rows)
        for theirs, ours in zip(precedence(self.chart, new), precedence(self.chart, old), strict=True):
            theirs = theirs.take(open_ones)
            ours = ours.take(open_ones)
            is_beaten[open_ones[theirs > ours]] = True
            open_ones = open_ones[theirs == ours]
        return is_beaten

    def _note_step(self, rows: Numbers) -> None:
        if self.chart.every_item:
            self.columns.writable(_STEP, np.int64)[rows] = self.step
