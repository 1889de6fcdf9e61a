"""Turns events, and rows of the standings, into the changes that they make to the stores.

Spark has evaluated the charts' SQL by then. So an event is a row with its `item_id`, `time`, `position` and
`sequence`, the text of each dimension, and for each chart that it counts on, a value and any extras.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.chart import Chart
from hitparade.config.model import ALL, Deployment
from hitparade.config.windows import Fading, Rolling, Span, Window
from hitparade.ranking import limbs
from hitparade.ranking.changes import EVENT_ID, SET_AT, Changes, keeps_event_id
from hitparade.ranking.formulas import term_limbs
from hitparade.ranking.terms import EVENTS, FadedSum, chart_terms, terms_of
from hitparade.ranking.totals import REACHED, TIME_OFFSET, Numbers
from hitparade.ranking.zones import local_starts
from hitparade.schemas.tables import LIMBS, MEMBER, RANKED, SHOWN, TERM_VALUES
from hitparade.streaming.state.formulas import term_columns
from hitparade.streaming.state.moment import Moment, Target, has_periods
from hitparade.streaming.state.sums import leaving_column, stored_as

_Addressed = Iterator[tuple[Target, Changes]]


def value_column(chart: Chart) -> str:
    """Names the chart's column in hex, since two charts may differ only in case, and two columns may not."""
    return f"_tap_value_{chart.name.encode().hex()}"


def extra_column(chart: Chart, name: str) -> str:
    return f"_tap{name}_{chart.name.encode().hex()}"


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
        if not len(own := _contributions(events, chart)):
            continue
        times = own["_time"].to_numpy()
        if has_periods(chart):
            changes = _changes(own, chart, _scores(chart, own, times))
            for period in moment.ended(chart):
                assert period.start is not None
                is_inside = (period.start <= times) & (times < period.end)
                yield from _some(Target(chart.name, period.window, period.start), changes, is_inside)
            for window in () if beyond_standings else chart.windows:
                yield from _in_open_period(chart, window, changes, own, times, moment)
        elif terms := _without_zeros(dict(_terms(chart, own, times, moment, beyond_standings))):
            yield Target(chart.name), _changes(own, chart, terms)


def changes_of_standings(standings: pa.Table, deployment: Deployment, moment: Moment) -> _Addressed:
    for chart in deployment.charts.values():
        if not len(own := standings.filter(pc.equal(standings["chart"], chart.name))):
            continue
        if not chart.is_summed:
            for window in chart.windows:
                if len(rows := own.filter(pc.equal(own["window"], window.name))):
                    times = rows["ts"].cast(pa.int64()).to_numpy()
                    changes = _changes(rows, chart, _scores(chart, rows, times))
                    yield from _in_open_period(chart, window, changes, rows, times, moment)
            continue
        reached = {}
        if chart.has_timed_sums:
            reached[REACHED] = pc.add(own["ts"].cast(pa.int64()), TIME_OFFSET).fill_null(0).to_numpy()
        if not has_periods(chart):
            names = {stored_as(term, chart).column for term in chart_terms(chart)}
            terms = _without_zeros({name: own[name].fill_null(0).to_numpy() for name in names})
            yield Target(chart.name), _changes(own, chart, terms | reached)
            continue
        for window in chart.windows:
            sums = [own[term.column].fill_null(0).to_numpy() for term in terms_of(window)]
            changes = _changes(own, chart, _without_zeros(dict(zip(LIMBS, sums, strict=True))) | reached)
            is_recent = (_since(window.start(moment.as_of), x - TIME_OFFSET) for x in reached.values())
            yield from _some(
                moment.open_target(chart, window), changes, np.logical_or.reduce([*sums, *is_recent])
            )


def _contributions(events: pa.Table, chart: Chart) -> pa.Table:
    """Does for one chart what `ranking.contributions` does, and gives the columns the same names."""
    names = {"item_id": "item_id", "time": "_time", value_column(chart): "_value"}
    names |= {dimension_column(name): name for name in chart.by}
    names |= {"event_id": "event_id"} if keeps_event_id(chart) else {}
    names |= {extra_column(chart, name): name for name in (RANKED, MEMBER, TERM_VALUES, SHOWN)}
    rows = pa.table({new: events[old] for old, new in names.items() if old in events.column_names})
    rows = rows.filter(rows["_value"].is_valid())
    for name in (*chart.spread, RANKED, MEMBER):
        if name in rows.column_names:
            rows = _spread(rows, name, has_all=name in chart.rollup)
    for name in (name for name in chart.by if name not in chart.rollup):
        rows = rows.filter(pc.not_equal(rows[name], ALL))
    return rows


def _spread(rows: pa.Table, name: str, *, has_all: bool) -> pa.Table:
    """Returns a row for each value in a column of texts or of sets, and with `has_all`, one for `all`."""
    index = rows.column_names.index(name)
    each = rows
    if pa.types.is_list((values := rows[name].combine_chunks()).type):
        others = rows.remove_column(index).take(pc.list_parent_indices(values))
        each = others.add_column(index, name, pc.list_flatten(values))
    if not has_all:
        return each
    rollup = rows.set_column(index, name, pa.repeat(ALL, len(rows)))
    return pa.concat_tables([each.filter(pc.not_equal(each[name], ALL)), rollup], promote_options="default")


def _changes(rows: pa.Table, chart: Chart, columns: Mapping[str, Numbers]) -> Changes:
    segments = [rows[name].combine_chunks() for name in chart.by]
    items = rows[RANKED if chart.item else "item_id"].combine_chunks()
    return Changes.of(segments, items, columns, rows[MEMBER].combine_chunks() if chart.distinct else None)


def _some(target: Target, changes: Changes, is_chosen: Numbers) -> _Addressed:
    if is_chosen.any():
        yield target, changes if is_chosen.all() else changes.take(np.flatnonzero(is_chosen))


def _without_zeros(columns: Mapping[str, Numbers]) -> dict[str, Numbers]:
    return {name: values for name, values in columns.items() if values.any()}


def _since(start: Numbers | int | None, times: Numbers) -> Numbers:
    return np.ones(len(times), bool) if start is None else times >= start


def _is_inside(span: Span | Fading, chart: Chart, rows: pa.Table, times: Numbers, moment: Moment) -> Numbers:
    return _since(local_starts(span, moment.as_of, rows[chart.zoned_by] if chart.zoned_by else None), times)


def _in_open_period(
    chart: Chart, window: Window, changes: Changes, rows: pa.Table, times: Numbers, moment: Moment
) -> _Addressed:
    is_inside = _is_inside(window.kind, chart, rows, times, moment)
    yield from _some(moment.open_target(chart, window), changes, is_inside)
    if isinstance(window.kind, Rolling):
        steps = times // window.kind.step * window.kind.step
        for step in np.unique(steps[is_inside]).tolist():
            yield from _some(Target(chart.name, window.name, step), changes, steps == step)


def _scores(chart: Chart, rows: pa.Table, times: Numbers) -> dict[str, Numbers]:
    if chart.formula:
        return term_columns(chart.formula, term_limbs(chart.formula, rows[TERM_VALUES]))
    amounts = limbs.of_decimals(rows["_value"].combine_chunks())
    if chart.is_summed:
        return _without_zeros(dict(zip(LIMBS, amounts, strict=True))) | _reached(chart, amounts, times)
    texts = {EVENT_ID: rows["event_id"].to_numpy()} if keeps_event_id(chart) else {}
    texts |= {SHOWN: rows[SHOWN].to_numpy()} if chart.event_fields else {}
    return _without_zeros(dict(zip(LIMBS, limbs.carried(amounts), strict=True))) | {SET_AT: times} | texts


def _reached(chart: Chart, amounts: list[Numbers], times: Numbers) -> dict[str, Numbers]:
    return {REACHED: (times + TIME_OFFSET) * np.logical_or.reduce(amounts)} if chart.has_timed_sums else {}


def _terms(
    chart: Chart, rows: pa.Table, times: Numbers, moment: Moment, only_leaving: bool
) -> Iterator[tuple[str, Numbers]]:
    amounts = limbs.of_decimals(rows["_value"].combine_chunks())
    factors = _without_zeros(dict(zip(LIMBS, amounts, strict=True))) | {EVENTS: np.ones(len(times), np.int64)}
    if not only_leaving:
        yield from _reached(chart, amounts, times).items()
    for term in {stored_as(term, chart) for term in chart_terms(chart)}:
        if isinstance(term, FadedSum):
            if not only_leaving:
                weights = np.exp2((times - moment.as_of) / term.half_life)
                yield term.column, weights if term.of_ones else weights * limbs.approximately(amounts)
        elif term.limb in factors:
            is_inside = _is_inside(term.span, chart, rows, times, moment)
            values = factors[term.limb] if is_inside.all() else factors[term.limb] * is_inside
            if not only_leaving:
                yield term.column, values
            if isinstance(term.span, Rolling) and term.span in moment.leaving:
                yield leaving_column(term), values * (times < moment.leaving[term.span])
