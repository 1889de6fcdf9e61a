"""Turns events, and rows of the standings, into the changes that they make to the stores.

Spark has evaluated the charts' SQL by then. So an event is a row with its `item_id`, `time`, `position` and
`sequence`, the text of each dimension, and a value for each chart that it counts on.
"""

from collections.abc import Iterable, Iterator, Mapping
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import ALL, Chart, Deployment
from hitparade.config.windows import Rolling, Window
from hitparade.ranking import limbs
from hitparade.ranking.terms import EVENTS, FadedSum, chart_terms, terms_of
from hitparade.ranking.totals import Numbers
from hitparade.schemas.tables import LIMBS
from hitparade.streaming.state.changes import EVENT_ID, SET_AT, Changes
from hitparade.streaming.state.moment import Moment, Target, has_periods
from hitparade.streaming.state.sums import leaving_column, stored_as

_Addressed = Iterator[tuple[Target, Changes]]


def value_column(chart: Chart) -> str:
    """Names the chart's column in hex, since two charts may differ only in case, and two columns may not."""
    return f"_tap_value_{chart.name.encode().hex()}"


def dimension_column(name: str) -> str:
    return f"_tap_by_{name}"


def without_values(events: pa.Table, is_out: Numbers, charts: Iterable[Chart]) -> pa.Table:
    """Blanks the values of the events that `is_out` marks, so that they do not count on these charts."""
    for name in map(value_column, charts if is_out.any() else ()):
        values = pc.if_else(is_out, None, events[name])
        events = events.set_column(events.column_names.index(name), name, values)
    return events


def changes_of_events(
    events: pa.Table, deployment: Deployment, moment: Moment, *, beyond_standings: bool = False
) -> _Addressed:
    """Yields the changes of events that are dated before the moment, each with its store.

    With `beyond_standings`, it yields only what standings lack: past periods, and what is about to leave.
    """
    for chart in deployment.charts.values():
        dimensions = [dimension_column(name) for name in chart.by]
        has_board = (
            pc.not_equal(events[dimension_column(n)], ALL) for n in chart.by if n not in chart.rollup
        )
        counts = reduce(pc.and_, has_board, pc.is_valid(events[value_column(chart)]))
        needed = [
            "item_id",
            "time",
            value_column(chart),
            *dimensions,
            *["event_id"] * (chart.measure == "last"),
        ]
        if not len(own := events.select(needed).filter(counts)):
            continue
        times = own["time"].to_numpy()
        amounts = limbs.of_decimals(own[value_column(chart)].combine_chunks())
        if has_periods(chart):
            changes = _changes(own, dimensions, _scores(chart, amounts, times, own))
            for period in moment.ended(chart):
                assert period.start is not None
                is_inside = (period.start <= times) & (times < period.end)
                yield from _some(Target(chart.name, period.window, period.start), changes, is_inside)
            for window in () if beyond_standings else chart.windows:
                yield from _in_open_period(chart, window, changes, times, moment)
        elif terms := _without_zeros(dict(_terms(chart, amounts, times, moment, beyond_standings))):
            yield Target(chart.name), _changes(own, dimensions, terms)


def changes_of_standings(standings: pa.Table, deployment: Deployment, moment: Moment) -> _Addressed:
    for chart in deployment.charts.values():
        if not len(own := standings.filter(pc.equal(standings["chart"], chart.name))):
            continue
        if not has_periods(chart):
            names = {stored_as(term, chart).column for term in chart_terms(chart)}
            terms = _without_zeros({name: own[name].fill_null(0).to_numpy() for name in names})
            yield Target(chart.name), _changes(own, chart.by, terms)
            continue
        for window in chart.windows:
            if chart.is_summed:
                sums = [own[term.column].fill_null(0).to_numpy() for term in terms_of(window)]
                changes = _changes(own, chart.by, _without_zeros(dict(zip(LIMBS, sums, strict=True))))
                yield from _some(moment.open_target(chart, window), changes, np.logical_or.reduce(sums))
            elif len(rows := own.filter(pc.equal(own["window"], window.name))):
                times = rows["ts"].cast(pa.int64()).to_numpy()
                amounts = limbs.of_decimals(rows["_value"].combine_chunks())
                changes = _changes(rows, chart.by, _scores(chart, amounts, times, rows))
                yield from _in_open_period(chart, window, changes, times, moment)


def _changes(rows: pa.Table, dimensions: Iterable[str], columns: Mapping[str, Numbers]) -> Changes:
    segments = [rows[name].combine_chunks() for name in dimensions]
    return Changes.of(segments, rows["item_id"].combine_chunks(), columns)


def _some(target: Target, changes: Changes, is_chosen: Numbers) -> _Addressed:
    if is_chosen.any():
        yield target, changes if is_chosen.all() else changes.take(np.flatnonzero(is_chosen))


def _without_zeros(columns: Mapping[str, Numbers]) -> dict[str, Numbers]:
    return {name: values for name, values in columns.items() if values.any()}


def _since(start: int | None, times: Numbers) -> Numbers:
    return np.ones(len(times), bool) if start is None else times >= start


def _in_open_period(
    chart: Chart, window: Window, changes: Changes, times: Numbers, moment: Moment
) -> _Addressed:
    is_inside = _since(window.start(moment.as_of), times)
    yield from _some(moment.open_target(chart, window), changes, is_inside)
    if isinstance(window.kind, Rolling):
        steps = times // window.kind.step * window.kind.step
        for step in np.unique(steps[is_inside]).tolist():
            yield from _some(Target(chart.name, window.name, step), changes, steps == step)


def _scores(chart: Chart, amounts: list[Numbers], times: Numbers, rows: pa.Table) -> dict[str, Numbers]:
    if chart.is_summed:
        return _without_zeros(dict(zip(LIMBS, amounts, strict=True)))
    ids = {EVENT_ID: rows["event_id"].to_numpy()} if chart.measure == "last" else {}
    return _without_zeros(dict(zip(LIMBS, limbs.carried(amounts), strict=True))) | {SET_AT: times} | ids


def _terms(
    chart: Chart, amounts: list[Numbers], times: Numbers, moment: Moment, only_leaving: bool
) -> Iterator[tuple[str, Numbers]]:
    factors = _without_zeros(dict(zip(LIMBS, amounts, strict=True))) | {EVENTS: np.ones(len(times), np.int64)}
    for term in {stored_as(term, chart) for term in chart_terms(chart)}:
        if isinstance(term, FadedSum):
            if not only_leaving:
                weights = np.exp2((times - moment.as_of) / term.half_life)
                yield term.column, weights if term.of_ones else weights * limbs.approximately(amounts)
        elif term.limb in factors:
            is_inside = _since(term.span.start(moment.as_of), times)
            values = factors[term.limb] if is_inside.all() else factors[term.limb] * is_inside
            if not only_leaving:
                yield term.column, values
            if isinstance(term.span, Rolling) and term.span in moment.leaving:
                yield leaving_column(term), values * (times < moment.leaving[term.span])
