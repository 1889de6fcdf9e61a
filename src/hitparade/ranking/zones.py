"""Chooses a row's time zone, for the calendars that `timezones` makes local to the values of a field."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column
from pyspark.sql import functions as F

from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar, Fading, Span, Window
from hitparade.core.clock import Instant
from hitparade.ranking.columns import Constant, at, between, switch
from hitparade.ranking.totals import Numbers


def zone_dimension(deployment: Deployment) -> str | None:
    """Names the dimension that chooses the zone of a row's board, or None if all have `timezone`."""
    return next((chart.zoned_by for chart in deployment.charts.values() if chart.zoned_by), None)


def board_zone(deployment: Deployment) -> Column | None:
    return F.col(name) if (name := zone_dimension(deployment)) else None


def by_zone(
    calendar: Calendar,
    value: Column | None,
    what: Callable[[Calendar], int | str],
    constant: Callable[..., Column] = F.lit,
) -> Column:
    """Returns `what` of the calendar in the zone of each row's `value`."""
    usual = what(calendar.local_to(None))
    values: dict[int | str, list[str]] = {}
    for other, own in calendar.other_zones().items():
        if (outcome := what(other)) != usual:
            values.setdefault(outcome, []).extend(own)
    if value is None or not values:
        return constant(usual)
    return switch((value.isin(own), constant(outcome)) for outcome, own in values.items()).otherwise(
        constant(usual)
    )


def span_start(
    span: Span | Fading, as_of: Instant, zone: Column | None, constant: Constant = F.lit
) -> Column | None:
    """Returns the earliest `ts` that counts on each row's board, or None if no event is too old."""
    if isinstance(span, Calendar):
        return F.timestamp_micros(by_zone(span, zone, lambda local: local.start(as_of), constant))
    start = None if isinstance(span, Fading) else span.start(as_of)
    return None if start is None else at(start, constant)


def in_span(span: Span | Fading, as_of: Instant, zone: Column | None, constant: Constant = F.lit) -> Column:
    """Holds where `ts` is in the window as each row's board has it."""
    start = span_start(span, as_of, zone, constant)
    has_happened = between(None, as_of, constant)
    return has_happened if start is None else (F.col("ts") >= start) & has_happened


def is_closing(window: Window, as_of: Instant, zone: Column | None) -> Column:
    """Holds for the rows on whose boards a period ends exactly at `as_of`."""
    if not isinstance(window.kind, Calendar):
        return F.lit(window.closes_at(as_of))
    return by_zone(window.kind, zone, lambda local: local.end(as_of - 1) == as_of)


def local_starts(span: Span | Fading, as_of: Instant, values: pa.Array | None) -> Numbers | Instant | None:
    """Does the work of `span_start` on an array of the values that choose the zones."""
    if values is None or not isinstance(span, Calendar):
        return None if isinstance(span, Fading) else span.start(as_of)
    zones = span.other_zones()
    listed = pa.array([value for own in zones.values() for value in own], values.type)
    starts = np.repeat([each.start(as_of) for each in (*zones, span)], [*map(len, zones.values()), 1])
    return np.asarray(starts.take(pc.index_in(values, listed).fill_null(-1).to_numpy()))
