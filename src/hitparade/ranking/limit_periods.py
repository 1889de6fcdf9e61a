"""Numbers the periods of a limit. They are stretches from the epoch on, or local days, weeks or months.

A local period's number goes by its date. Monday in Tokyo and Monday in Berlin share one, though they are two
periods, which `local_start` tells apart.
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


def period_number(every: Every) -> Column:
    """Returns the number of each event's period."""
    if not isinstance(every, Calendar):
        return F.call_function("div", period_start(every), F.lit(every))
    day = _first_day(every)
    if every.unit == "month":
        return (F.year(day) * 12 + F.month(day) - 1).cast("long")
    days = F.unix_date(day).cast("long")
    return _floor(days + _DAYS_AFTER_MONDAY, 7) if every.unit == "week" else days


def local_start(every: Every) -> list[Column]:
    """Returns the instant at which each event's period began, if that depends on its zone."""
    if not (isinstance(every, Calendar) and every.local):
        return []
    midnight = F.timestamp_micros(F.unix_date(_first_day(every)).cast("long") * DAY)
    return [F.unix_micros(F.to_utc_timestamp(midnight, _zone(every)))]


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
    return every.longest if isinstance(every, Calendar) else every


def _zone(calendar: Calendar) -> Column:
    return by_zone(
        calendar, F.col(calendar.local.field) if calendar.local else None, lambda local: local.timezone
    )


def _first_day(calendar: Calendar) -> Column:
    clock = F.unix_micros(F.from_utc_timestamp(F.greatest("ts", at(_EARLIEST)), _zone(calendar)))
    day = F.date_from_unix_date(_floor(clock, DAY).cast("integer"))
    return day if calendar.unit == "day" else F.trunc(day, calendar.unit)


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
