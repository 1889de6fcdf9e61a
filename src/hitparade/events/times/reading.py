"""Reads one time, as an epoch number or in any spelling that can be rewritten as ISO 8601."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo

from hitparade.core.clock import DAY, SECOND, Instant, to_instant
from hitparade.events.times.spellings import DateOrder, one_line, to_iso
from hitparade.events.times.zones import read_zone
from hitparade.events.values import as_units

MILLISECONDS_FROM = 10**11
MICROSECONDS_FROM = 10**14

_EPOCH_NUMBER = re.compile(r"-?\d{1,18}(\.\d{0,20})?([eE]\+?\d\d?)?", re.ASCII)
_ISO = one_line(r"^\d{4}-\d\d?-\d\d?(|[T ]\d\d?(:\d\d(:\d\d.{0,60})?)?)$")
_ISO_PARTS = re.compile(
    r"(\d+)-(\d+)-(\d+)(?:[T ](\d+)(?::(\d+)(?::(\d\d)(?!\d)(?:\.(\d*))?(.*))?)?)?", re.ASCII
)
_CONTROLS = "".join(map(chr, range(33)))
_400_YEARS = 146_097 * DAY


def read_time(text: str, zone: tzinfo, date_order: DateOrder | None) -> Instant | None:
    """Returns None if the trimmed text is no time. One with no offset is local to `zone`."""
    if _EPOCH_NUMBER.fullmatch(text):
        return _from_epoch_number(text)
    instant = _from_iso(text, zone)
    return _from_iso(to_iso(text, date_order), zone) if instant is None else instant


def _microseconds_per_unit(epoch: int) -> int:
    return 1 if epoch >= MICROSECONDS_FROM else 1000 if epoch >= MILLISECONDS_FROM else SECOND


def _from_epoch_number(text: str) -> Instant | None:
    if (billionths := as_units(text, 27, 9)) is None:
        return None
    micros = billionths * _microseconds_per_unit(abs(billionths) // 10**9) // 10**9
    return micros if micros > -(10**16) else None


def _from_iso(text: str, zone: tzinfo) -> Instant | None:
    """Takes what `datetime.fromisoformat` refuses: one-digit parts, the names of zones, and the year 0."""
    if not (parts := _ISO.match(text) and _ISO_PARTS.fullmatch(text.rstrip(_CONTROLS + "\x7f"))):
        return None
    year, month, day, hour, minute, second = map(int, parts.groups("0")[:6])
    micros = int(parts[7][:6].ljust(6, "0")) if parts[7] else 0
    if its_zone := read_zone(parts[8].strip(_CONTROLS)) if parts[8] else zone:
        with suppress(ValueError):
            # Python has no year 0, and the calendar repeats after 400 years.
            moment = datetime(year or 400, month, day, hour, minute, second, micros, its_zone)
            return to_instant(moment) - (0 if year else _400_YEARS)
    return None
