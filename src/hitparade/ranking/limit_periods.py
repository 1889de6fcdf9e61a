"""Numbers the periods of a limit. They are stretches from the epoch on, or local days, weeks or months.

A local period goes by its date, so Monday in Tokyo and Monday in Berlin have one number.
"""

from datetime import date, datetime, time, timedelta
from typing import TypeAlias
from zoneinfo import ZoneInfo

from pyspark.sql import Column
from pyspark.sql import functions as F

from hitparade.config.windows import Calendar
from hitparade.core.clock import DAY, HOUR, YEARS, Duration, Instant, to_datetime, to_instant
from hitparade.ranking.columns import at, period_start
from hitparade.ranking.zones import by_zone

Every: TypeAlias = Duration | Calendar

_EPOCH = date(1970, 1, 1)
_DAYS_AFTER_MONDAY = 3  # The epoch was a Thursday.
_EARLIEST = YEARS.start + 400 * DAY  # An unset time is often in the year 1, where a calendar overflows.
_WIDEST_OFFSETS = 26 * HOUR


def period_number(every: Every) -> Column:
    """Returns the number of each event's period."""
    if not isinstance(every, Calendar):
        return F.call_function("div", period_start(every), F.lit(every))
    zone = by_zone(every, F.col(every.local.field) if every.local else None, lambda local: local.timezone)
    clock = F.unix_micros(F.from_utc_timestamp(F.greatest("ts", at(_EARLIEST)), zone))
    day = _floor(clock, DAY)
    if every.unit == "month":
        local = F.date_from_unix_date(day.cast("integer"))
        return (F.year(local) * 12 + F.month(local) - 1).cast("long")
    return _floor(day + _DAYS_AFTER_MONDAY, 7) if every.unit == "week" else day


def numbers_between(every: Every, first: Instant, last: Instant) -> range:
    """Returns the periods in which an event between these times can lie, in any zone."""
    if not isinstance(every, Calendar):
        return range(first // every, last // every + 1)
    zones = every.every_zone()
    return range(min(_number(z, first) for z in zones), max(_number(z, last) for z in zones) + 1)


def span_of(every: Every, numbers: range) -> tuple[Instant, Instant]:
    """Returns times that hold all events of these periods. Java's zones may be older, so it adds an hour."""
    if not isinstance(every, Calendar):
        return numbers.start * every, numbers.stop * every
    start = min(_start(zone, numbers.start) for zone in every.every_zone()) - HOUR
    end = max(_start(zone, numbers.stop) for zone in every.every_zone()) + HOUR
    return (YEARS.start if start < _EARLIEST else start), end


def longest(every: Every) -> Duration:
    """Returns how far apart two events of one period can be."""
    return every.longest + _WIDEST_OFFSETS * bool(every.local) if isinstance(every, Calendar) else every


def _floor(number: Column, divisor: int) -> Column:
    return F.call_function("div", number - F.pmod(number, F.lit(divisor)), F.lit(divisor))


def _number(calendar: Calendar, ts: Instant) -> int:
    local = to_datetime(max(ts, _EARLIEST)).astimezone(ZoneInfo(calendar.timezone)).date()
    if calendar.unit == "month":
        return local.year * 12 + local.month - 1
    day = (local - _EPOCH).days
    return (day + _DAYS_AFTER_MONDAY) // 7 if calendar.unit == "week" else day


def _start(calendar: Calendar, number: int) -> Instant:
    if calendar.unit == "month":
        day = date(number // 12, number % 12 + 1, 1)
    else:
        day = _EPOCH + timedelta(number * 7 - _DAYS_AFTER_MONDAY if calendar.unit == "week" else number)
    return to_instant(datetime.combine(day, time(), ZoneInfo(calendar.timezone)))
