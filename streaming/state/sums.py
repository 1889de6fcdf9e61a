"""Stores the terms of a `sum` or `mean` chart, for all its windows.

A faded term is stored as of the store's origin, so time can pass without a pass over the rows. A later event
is stored with a weight that doubles every half-life, and the origin moves before that can overflow.

The term of a rolling window has a second column, with the sum of the events in its oldest step. That is
subtracted when the step leaves (see `streaming.expiry`).
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from hitparade.config.chart import ONE, Chart, Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar, Decay, Fading, Rolling, Span, Velocity, Window
from hitparade.ranking.changes import Changes
from hitparade.ranking.listing import SMALLEST, list_sums
from hitparade.ranking.market import market_terms
from hitparade.ranking.rendering import Rendered
from hitparade.ranking.score import ceilings, event_counts
from hitparade.ranking.segments import SegmentedRows
from hitparade.ranking.terms import NEGLIGIBLE, FadedSum, SpanSum, Term, chart_terms, count_term, terms_of
from hitparade.ranking.totals import REACHED, TIME_OFFSET, Numbers, Totals
from hitparade.streaming.state.arrays import chunks, distinct
from hitparade.streaming.state.contenders import NO_SCORE, Contenders
from hitparade.streaming.state.kept import Scored
from hitparade.streaming.state.moment import Moment
from hitparade.streaming.state.ranking import Ranking
from hitparade.streaming.state.shortlist import Shortlist
from hitparade.streaming.state.store import Store

_MOST_HALF_LIVES = 400  # The origin moves after so many, since a double ends at 2^1023.
_FAINTEST = np.finfo(np.float64).smallest_subnormal


def stored_as(term: Term, chart: Chart) -> Term:
    """Returns the term that is stored for this one. If every value is 1, a faded count is the faded sum."""
    return FadedSum(term.half_life) if isinstance(term, FadedSum) and chart.value == ONE else term


def leaving_column(term: Term) -> str:
    return f"{term.column}_leaving"


class SumStore(Store):
    def __init__(self, chart: Chart, moment: Moment) -> None:
        super().__init__(chart, moment)
        self._origin = moment.as_of
        self._added = self.columns
        """Changes are added to these columns, which so have the sums that are about to leave."""
        self._terms = {term.column: stored_as(term, chart) for term in chart_terms(chart)}
        self._faded = {term.column: term for term in self._terms.values() if isinstance(term, FadedSum)}
        self._markets = {
            self._terms[name].column for window in chart.windows for name in market_terms(window)
        }

    def add(self, changes: Changes) -> None:
        self._add(changes.columns, self._rows_for(changes))

    def move(self, moment: Moment) -> None:
        old = self.moment
        self.moment = moment
        for span in {term.span for term in self._terms.values() if isinstance(term, SpanSum)}:
            self._move_span(span, old)
        for window in self.chart.windows:
            if isinstance(window.kind, Decay) and (contenders := self._contenders.get(window.name)):
                factor = FadedSum(window.kind.half_life).fade(old.as_of, moment.as_of)
                contenders.fade(partial(np.multiply, factor))
        for name in self._markets & self._contenders.keys():
            self._contenders[name].fade(
                partial(_halved, (moment.as_of - old.as_of) / self._faded[name].half_life)
            )
        if any(moment.as_of - self._origin > _MOST_HALF_LIVES * t.half_life for t in self._faded.values()):
            for name in self._faded:
                for columns in (self.columns, self.by_segment):
                    for each in (each for each in columns if each.startswith(name)):
                        columns[each][:] *= self._scale(name)
            self._origin = moment.as_of

    def clear(self, rows: Numbers) -> None:
        for name in self._markets:
            self._add_to_market(name, self.segment_of(rows), -self.columns.take(name, rows))
        super().clear(rows)

    def is_alive(self, rows: Numbers) -> Numbers:
        is_alive = np.zeros(len(rows), bool)
        for name, values in self._exported(rows).items():
            # A total of zero keeps the time of its last change while a late event could still need it.
            start = self.chart.earliest_start(self.moment.as_of) if name == REACHED else None
            is_alive |= np.abs(values) > NEGLIGIBLE if start is None else values >= start + TIME_OFFSET
        return is_alive

    def boards(
        self, numbers: Numbers, segments: Sequence[Segment], window: Window, deployment: Deployment
    ) -> Iterator[Rendered]:
        chart = self.chart
        if (
            isinstance(window.kind, Fading)
            or chart.measure == "mean"
            or chart.has_timed_sums
            or chart.at_most
        ):
            return self._listed(self.contenders(numbers, window), numbers, segments, window, deployment)
        if window.name not in self._kept:
            self._kept[window.name] = Ranking(self, window, self.chart.length(window))
        ranking = self._kept[window.name]
        assert isinstance(ranking, Ranking)
        return ranking.boards(numbers)

    def hot_boards(
        self, numbers: Numbers, segments: Sequence[Segment], window: Window, deployment: Deployment
    ) -> Iterator[Rendered]:
        if not isinstance(window.kind, Velocity) or self.chart.at_most:
            return self.boards(numbers, segments, window, deployment)
        shortlist = self._kept.setdefault(window.name, Shortlist(window, self.chart.length(window)))
        assert isinstance(shortlist, Shortlist)
        return self._listed(shortlist.rows(self, numbers), numbers, segments, window, deployment)

    def sums(self, rows: Numbers, window: Window) -> list[Numbers]:
        """Returns the limbs of the rows' sums in a window that does not fade."""
        return [self.columns.take(term.column, rows) for term in terms_of(window)]

    def contenders(self, numbers: Numbers, window: Window) -> Numbers:
        return self._contenders_of(window).of(numbers)

    def scored(self, rows: Numbers, numbers: Numbers, window: Window) -> Scored:
        """Returns the totals of these rows and of the segments' busiest items, which a market leaves out."""
        if names := market_terms(window):
            rows = distinct([rows, *(self._busiest(name).of(numbers) for name in names)])
        terms = self._terms_of(window)
        if isinstance(window.kind, Velocity) and self.chart.last_day:
            terms += terms_of(self.chart.last_day)
        index_of = np.zeros(self.segment_count(), np.int32)
        index_of[numbers] = np.arange(len(numbers))
        stored = {name: self._terms[name].column for name in names}
        markets = {
            name: self.by_segment.take(own, numbers) * self._scale(own) for name, own in stored.items()
        }
        totals = self._totals(rows, terms, pa.table(self._entry_labels(rows)))
        if self.chart.has_timed_sums:
            totals = replace(totals, terms={**totals.terms, REACHED: self.columns.take(REACHED, rows)})
        return Scored(rows, totals, index_of.take(self.segment_of(rows)), markets)

    def _listed(
        self,
        rows: Numbers,
        numbers: Numbers,
        segments: Sequence[Segment],
        window: Window,
        deployment: Deployment,
    ) -> Iterator[Rendered]:
        rows, totals, indexes, markets = self.scored(rows, numbers, window)
        return list_sums(
            totals, SegmentedRows(list(segments), indexes), markets, self.is_shown(rows), window, deployment
        )

    def _add(self, columns: Mapping[str, Numbers], rows: Numbers) -> None:
        segments = self.segment_of(rows)
        for name, values in columns.items():
            values = values / self._scale(name) if name in self._faded else values
            self.columns.add(name, rows, values)
            if name in self._markets:
                self._add_to_market(name, segments, values)
        if not self._terms.keys().isdisjoint(columns):  # What is about to leave changes no board yet.
            self._note_change(rows)

    def _add_to_market(self, name: str, segments: Numbers, values: Numbers) -> None:
        self.by_segment.writable(name, np.float64)[:] += np.bincount(segments, values, self.segment_count())

    def _move_span(self, span: Span, old: Moment) -> None:
        terms = [term for term in self._terms.values() if isinstance(term, SpanSum) and term.span == span]
        if self.chart.zoned_by and isinstance(span, Calendar):
            if len(segments := self.turned(span, old.as_of)):
                self._turn(span, terms, segments)
            return
        start = span.start(self.moment.as_of)
        is_same = isinstance(span, Rolling) and old.leaving_span(span) == self.moment.leaving_span(span)
        leaving = {} if is_same else {term.column: self._added.pop(leaving_column(term)) for term in terms}
        if start is None or start == span.start(old.as_of):
            return
        if start >= old.as_of:
            self._start_afresh(span, terms)
            return
        assert isinstance(span, Rolling)
        assert old.leaving[span] == start
        self._subtract(span, {name: values for name, values in leaving.items() if values is not None})

    def _start_afresh(self, span: Span, terms: Iterable[Term]) -> None:
        if [term for term in terms if self.columns.pop(term.column) is not None]:
            self._rank_anew(span, np.arange(self.segment_count()))

    def _turn(self, span: Span, terms: Iterable[Term], segments: Numbers) -> None:
        """Starts a new period in these segments only."""
        names = [term.column for term in terms if term.column in self.columns]
        for rows in self.rows_in(segments):
            for name in names:
                self.columns[name][rows] = 0
        self._rank_anew(span, segments)

    def _rank_anew(self, span: Span, segments: Numbers) -> None:
        self.schedule.note_change(segments, self.moment.as_of)
        for window in self._windows_of(span):
            self._contenders.pop(window.name, None)
            self._kept.pop(window.name, None)

    def _subtract(self, span: Span, leaving: dict[str, Numbers]) -> None:
        if not leaving:
            return
        windows = [window.name for window in self._windows_of(span)]
        affected = [self._contenders[name] for name in windows if name in self._contenders]
        for chunk in chunks(len(self)):
            own = slice(chunk[0], chunk[-1] + 1)
            rows = chunk[np.logical_or.reduce([values[own] != 0 for values in leaving.values()])]
            for name, values in leaving.items():
                self.columns.add(name, rows, -values.take(rows).astype(np.int64))
            self.schedule.note_change(segments := self.segment_of(rows), self.moment.as_of)
            self._tell_kept(rows, segments, windows)
            for contenders in affected:
                contenders.consider(rows, segments)
        for contenders in affected:
            contenders.mend()

    def _windows_of(self, span: Span) -> list[Window]:
        return [window for window in self.chart.windows if window.kind == span]

    def _terms_of(self, window: Window) -> list[Term]:
        return [*terms_of(window), *([count_term(window)] if self.chart.measure == "mean" else [])]

    def _scale(self, name: str) -> float:
        """Returns the factor that turns the stored values of a faded column into their current values."""
        return self._faded[name].fade(self._origin, self.moment.as_of)

    def _now(self, name: str, rows: Numbers) -> Numbers:
        values = self.columns.take(name, rows)
        return values * self._scale(name) if name in self._faded else values

    def _exported(self, rows: Numbers) -> dict[str, Numbers]:
        return {name: self._now(name, rows) for name in self.columns}

    def _totals(self, rows: Numbers, terms: Iterable[Term], labels: pa.Table | None = None) -> Totals:
        stored = {term.column: self._terms[term.column].column for term in terms}
        values = {name: self._now(name, rows) for name in set(stored.values()) if name in self.columns}
        labels = pa.table({"row": pa.nulls(len(rows))}) if labels is None else labels
        return Totals(labels, {name: values[own] for name, own in stored.items() if own in values})

    def _contenders_of(self, window: Window) -> Contenders:
        if window.name not in self._contenders:
            # A velocity's last score swings too much for a cut to hold. `min_events` picks its contenders.
            length = 0 if isinstance(window.kind, Velocity) else self.chart.length(window)
            self._contenders[window.name] = self._new_contenders(partial(self._ceilings, window), length)
        return self._contenders[window.name]

    def _ceilings(self, window: Window, rows: Numbers) -> Numbers:
        totals = self._totals(rows, self._terms_of(window)[: 3 if isinstance(window.kind, Fading) else None])
        highest = ceilings(totals, window)
        if self.chart.measure != "mean":
            return np.where(highest > SMALLEST, highest, NO_SCORE)
        counts = event_counts(totals, window)
        return np.where(counts >= self.chart.min_events, highest / np.maximum(counts, 1), NO_SCORE)

    def _busiest(self, market_term: str) -> Contenders:
        name = self._terms[market_term].column
        if name not in self._contenders:
            self._contenders[name] = Contenders(self, partial(self._activity, name), 2, counts_hidden=True)
        return self._contenders[name]

    def _activity(self, name: str, rows: Numbers) -> Numbers:
        """Returns the logarithm of a count, since even the faintest decides which item is the busiest."""
        counts = self._now(name, rows)
        has_events = counts > 0
        for other in self._markets - {name}:
            has_events[~has_events] = self._now(other, rows[~has_events]) > 0
        return np.where(has_events, np.log2(np.maximum(counts, _FAINTEST)), NO_SCORE)


def _halved(times: float, logarithms: Numbers) -> Numbers:
    lowest = np.log2(_FAINTEST)
    return np.where(logarithms > lowest, np.maximum(logarithms - times, lowest), logarithms)
