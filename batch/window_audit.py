"""Recounts every window and measure of some items from the log, and finds those whose standings differ.

All-time sums are left to `day_totals`, which has them for every item. Nothing here starts from the running
standings, and Spark adds the events, where a run adds them in Arrow.
"""

from collections.abc import Iterator
from dataclasses import replace

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.windows import AllTime, Fading, Window
from hitparade.core.clock import Instant
from hitparade.ranking.aggregate import combine, negated, standings_columns, sum_charts, sum_parts
from hitparade.ranking.columns import any_of, between, on_charts
from hitparade.ranking.contributions import key_columns
from hitparade.ranking.limbs import joined
from hitparade.ranking.narrowing import only_charts, with_windows
from hitparade.ranking.standings import Standings, counted_events
from hitparade.ranking.terms import EVENTS, FadedSum, SpanSum, Term, charts_by_term, covered_by, terms_of
from hitparade.schemas.tables import LIMBS

_HALF_LIVES = 64  # An older event brings a fading sum less than the rounding of a newer one.
_ROUNDING = 1e-9  # This share of the amounts may get lost when doubles are added in another order.
_UNSEEN = 1e-6  # Scores have six places.


def drifted_items(
    running: Standings, events: DataFrame, sealed: Standings | None, deployment: Deployment, chosen: Column
) -> Iterator[DataFrame]:
    """Yields frames of the wrong ones among the `chosen` items. The same deliveries are left out of both."""
    mark = running.mark
    stored = running.rows.where(chosen)
    start = sealed and replace(sealed, rows=sealed.rows.where(chosen))
    audited = with_windows(deployment, _audited_windows)
    for part, compare in (
        (only_charts(audited, lambda chart: chart.is_summed), _wrong_sums),
        (only_charts(audited, lambda chart: not chart.is_summed), _wrong_winners),
    ):
        if part.charts:
            is_due = covered_by(mark) & between(_horizon(part, mark.as_of), mark.as_of)
            is_due &= ~covered_by(sealed.mark if sealed else None)
            counted = counted_events(events.where(chosen), running.excluded, part, is_due)
            own = replace(running, rows=stored.where(on_charts(part.charts)))
            yield compare(own, counted, start, part).select("item_id")


def _audited_windows(chart: Chart) -> list[Window]:
    is_plain_sum = chart.measure == "sum" and not chart.has_timed_sums
    return [window for window in chart.windows if not (is_plain_sum and isinstance(window.kind, AllTime))]


def _horizon(deployment: Deployment, as_of: Instant) -> Instant | None:
    """Returns the `ts` before which no event matters to these windows, or None if all do."""
    starts = []
    for window in deployment.windows.values():
        if isinstance(window.kind, Fading):
            longest = max(term.half_life for term in terms_of(window) if isinstance(term, FadedSum))
            starts.append(as_of - _HALF_LIVES * longest)
        elif (start := window.earliest_start(as_of)) is None:
            return None
        else:
            starts.append(start)
    return min(starts) if min(starts) > 0 else None


def _wrong_sums(
    running: Standings, counted: DataFrame, sealed: Standings | None, deployment: Deployment
) -> DataFrame:
    users = charts_by_term(deployment)
    rows, start = (sealed.rows, sealed.mark) if sealed else (None, None)
    recounted = sum_parts(rows, counted, deployment, start, running.mark)
    stored = negated(running.rows.select(recounted.columns), deployment)
    both = recounted.withColumn("_is_stored", F.lit(False)).union(
        stored.withColumn("_is_stored", F.lit(True))
    )
    sums = [F.sum(term.column).alias(term.column) for term in users]
    sums += [F.sum(F.abs(t.column)).alias(f"_size{t.column}") for t in users if isinstance(t, FadedSum)]
    faults = [on_charts(charts) & _is_off(term) for term, charts in users.items()]
    if timed := [chart for chart in sum_charts(deployment) if chart.has_timed_sums]:
        as_of = running.mark.as_of
        matters = any_of(on_charts([c.name]) & between(c.earliest_start(as_of), as_of) for c in timed)
        for name, side in (("_was", F.col("_is_stored")), ("_is", ~F.col("_is_stored"))):
            sums.append(F.max(F.when(side & matters, F.col("ts"))).alias(name))
        faults.append(~F.col("_was").eqNullSafe(F.col("_is")))
    return both.groupBy(key_columns(deployment)).agg(*sums).where(any_of(faults))


def _is_off(term: Term) -> Column:
    """Holds if the term's recount, less its running value, is not zero."""
    if isinstance(term, FadedSum):
        return ~(
            F.coalesce(F.abs(term.column) <= F.col(f"_size{term.column}") * _ROUNDING + _UNSEEN, F.lit(True))
        )
    if term.limb == EVENTS:
        return F.col(term.column) != 0
    # One amount has many spellings in limbs, so the first limb is judged for all three.
    limbs = (SpanSum(term.span, limb).column for limb in LIMBS)
    return joined(limbs) != 0 if term.limb == LIMBS[0] else F.lit(False)


def _wrong_winners(
    running: Standings, counted: DataFrame, sealed: Standings | None, deployment: Deployment
) -> DataFrame:
    """Compares the events that set scores, and the terms of formulas. Those must be equal throughout."""
    columns = list(standings_columns(deployment))
    rows, start = (sealed.rows, sealed.mark) if sealed else (None, None)
    recounted = combine(rows, counted, deployment, start, running.mark)
    both = recounted.select(*columns, F.lit(1).alias("_side")).union(running.rows.select(*columns, F.lit(-1)))
    return both.groupBy(columns).agg(F.sum("_side").alias("_side")).where(F.col("_side") != 0)
