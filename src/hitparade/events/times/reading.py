"""Reads one time, as a number or in any spelling that can be rewritten as ISO 8601."""

import re
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

from hitparade.config.model import Deployment
from hitparade.core.clock import DAY, SECOND, Instant, to_instant
from hitparade.events.times import spellings
from hitparade.events.times.zones import read_zone
from hitparade.events.values import as_units

SECONDS_FROM = 10**8
"""A smaller number is more often a date of some kind than a time before March 1973."""
MILLISECONDS_FROM = 10**11
MICROSECONDS_FROM = 10**14
NANOSECONDS_FROM = 10**17

_EPOCH_NUMBER = re.compile(r"-?\d{1,19}(\.\d{0,20})?([eE]\+?\d\d?)?", re.ASCII)
_ISO = spellings.one_line(r"^\d{4}-\d\d?-\d\d?(|[T ]\d\d?(:\d\d(:\d\d.{0,80})?)?)$")
_ISO_PARTS = re.compile(
    r"(\d+)-(\d+)-(\d+)(?:[T ](\d+)(?::(\d+)(?::(\d\d)(?!\d)(?:\.(\d*))?(.*))?)?)?", re.ASCII
)
_ABBREVIATION = re.compile(r"(?<![A-Za-z/])(?![AP]M)[A-Z]{2,5}\Z")
_CONTROLS = "".join(map(chr, range(33)))
_400_YEARS = 146_097 * DAY


def read_time(text: str, deployment: Deployment) -> Instant | None:
    """Returns None if the trimmed text is no time, or leaves open which one it is."""
    text = spellings.from_number_date(text, deployment.time_numbers)
    if _EPOCH_NUMBER.fullmatch(text):
        return None if _needs_time_numbers(text, deployment) else _from_epoch_number(text)
    if (instant := _from_iso(text, deployment.zone)) is not None:
        return instant
    return _from_iso(spellings.to_iso(text, deployment.date_order), deployment.zone)


def why_no_time(text: str, deployment: Deployment) -> str:
    """Says what is wrong with a text that `read_time` cannot read. The words follow the column's name."""
    if _EPOCH_NUMBER.fullmatch(text) and _needs_time_numbers(text, deployment):
        return "needs `time_numbers` to say what its number counts: as an epoch time it is before 1977"
    if (zone := _ABBREVIATION.search(text)) and read_time(
        f"{text[: zone.start()]}UTC", deployment
    ) is not None:
        return f"is in the zone {zone[0]}, which has no one meaning: write an offset, or set `timezone` to it"
    if not deployment.date_order and spellings.has_year_last(spellings.from_written_out(text)):
        return "needs a date_order"
    return "is not a time"


def _needs_time_numbers(number: str, deployment: Deployment) -> bool:
    is_date_and_minute = len(number) == 12 and re.match(spellings.NUMBER_DATES["yyyymmdd"], number)
    return deployment.time_numbers != "epoch" and bool(float(number) < SECONDS_FROM or is_date_and_minute)


def _from_epoch_number(text: str) -> Instant | None:
    if (billionths := as_units(text, 28, 9)) is None:
        return None
    size = abs(billionths) // 10**9
    unit = SECOND // 1000 ** sum(size >= start for start in (MILLISECONDS_FROM, MICROSECONDS_FROM))
    micros: int = billionths * unit // (10**12 if size >= NANOSECONDS_FROM else 10**9)
    return micros if micros > -(10**16) else None


def _from_iso(text: str, home: ZoneInfo) -> Instant | None:
    """Takes what `datetime.fromisoformat` refuses: one-digit parts, the names of zones, and the year 0."""
    if not (parts := _ISO.match(text) and _ISO_PARTS.fullmatch(text.rstrip(_CONTROLS + "\x7f"))):
        return None
    year, month, day, hour, minute, second = map(int, parts.groups("0")[:6])
    micros = int(parts[7][:6].ljust(6, "0")) if parts[7] else 0
    with suppress(ValueError):
        # Python has no year 0, and the calendar repeats after 400 years.
        local = datetime(year or 400, month, day, hour, minute, second, micros, home)
        if zone := read_zone(parts[8].strip(_CONTROLS), local, home) if parts[8] else home:
            return to_instant(local.replace(tzinfo=zone)) - (0 if year else _400_YEARS)
    return None
