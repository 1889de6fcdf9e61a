"""Counts instants and durations in whole microseconds, so that window edges are exact."""

import re
import time
from datetime import UTC, datetime, timedelta, tzinfo
from decimal import Decimal
from fractions import Fraction
from typing import TypeAlias

Instant: TypeAlias = int
Duration: TypeAlias = int

SECOND: Duration = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

YEARS = range(-62_135_596_800 * SECOND, 253_402_300_800 * SECOND)
"""These are the instants of the years 1 to 9999, which Python's datetime can hold."""

_UNITS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": 7 * DAY}
_LONGEST = 36_500 * DAY
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def now() -> Instant:
    return time.time_ns() // 1000


def this_second() -> Instant:
    return now() // SECOND * SECOND


def to_instant(moment: datetime) -> Instant:
    return (moment - _EPOCH) // _MICROSECOND


def to_datetime(instant: Instant) -> datetime:
    return _EPOCH + instant * _MICROSECOND


def format_instant(instant: Instant) -> str:
    """Returns ISO 8601 in UTC, to the second."""
    return to_datetime(instant).strftime("%Y-%m-%dT%H:%M:%SZ")


def epoch_seconds(instant: Instant) -> str:
    """Returns the seconds since 1970, with as many decimals as it takes to be exact."""
    return f"{Decimal(instant) / SECOND:f}"


def parse_instant(text: str, zone: tzinfo) -> Instant:
    """Reads a time in an option or a setting. Without an offset, it is local to `zone`.

    It takes ISO 8601 alone, since a slip has to be refused: `events.times` would read 2025 as epoch seconds.
    """
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError:
        raise ValueError(f"'{text}' is not an ISO 8601 time such as 2025-06-10T12:00:00Z") from None
    return to_instant(moment if moment.tzinfo else moment.replace(tzinfo=zone))


def format_duration(duration: Duration) -> str:
    """Returns the duration to the second, as in 3h 20m."""
    parts = []
    left = max(duration, 0)
    for unit in "dhms":
        count, left = divmod(left, _UNITS[unit])
        parts += [f"{count}{unit}"] if count else []
    return " ".join(parts) or "0s"


def parse_duration(text: str) -> Duration:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw])", text.strip())
    if not match:
        raise ValueError(f"'{text}' is not a duration: write a number and s, m, h, d or w, such as 15m")
    duration = int(Fraction(match[1]) * _UNITS[match[2]])
    if not SECOND <= duration <= _LONGEST:
        raise ValueError(f"'{text}' must be between 1 second and 100 years")
    return duration
