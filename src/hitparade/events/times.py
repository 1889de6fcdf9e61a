"""Reads one time, in any of its spellings. `time_columns` has Arrow read the usual ones instead."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo

from hitparade.core.clock import DAY, SECOND, Instant, to_instant
from hitparade.events.values import as_units
from hitparade.events.zones import read_zone
from hitparade.schemas.events import DATE_ORDER_EVIDENCE, YEAR_LAST, DateOrder, year_first_rewrites


def _pattern(pattern: str) -> re.Pattern[str]:
    """A time may end in one of Unicode's line ends, and has none inside."""
    pattern = re.sub(r"\.(?=[*{])", lambda _: "[^\n\r\x85\u2028\u2029]", pattern)
    return re.compile(pattern.replace("$", "(?=[\x85\u2028\u2029]?\\Z)"), re.ASCII)


MILLISECONDS_FROM = 10**11
MICROSECONDS_FROM = 10**14

_EPOCH_NUMBER = re.compile(r"-?\d{1,18}(\.\d{0,20})?([eE]\+?\d\d?)?", re.ASCII)
_ISO = _pattern(r"^\d{4}-\d\d?-\d\d?(|[T ]\d\d?(:\d\d(:\d\d.{0,60})?)?)$")
_ISO_PARTS = re.compile(
    r"(\d+)-(\d+)-(\d+)(?:[T ](\d+)(?::(\d+)(?::(\d\d)(?!\d)(?:\.(\d*))?(.*))?)?)?", re.ASCII
)
_TWELVE_HOURS = re.compile(r"(\d{4}-\d\d?-\d\d?) (0?[1-9]|1[0-2])(:\d\d(?::\d\d)?) ([AP])M", re.ASCII)
_YEAR_LAST = _pattern(YEAR_LAST)
_EVIDENCE: list[tuple[re.Pattern[str], DateOrder]] = [
    (_pattern(r"^0?(\d\d?)[/.]0?\1[/.]"), "day-first"),
    *((_pattern(pattern), order) for order, pattern in DATE_ORDER_EVIDENCE.items()),
]
_YEAR_FIRST = {
    order: [(_pattern(pattern), replacement) for pattern, replacement in year_first_rewrites(order)]
    for order in DATE_ORDER_EVIDENCE
}
_TO_ISO = [
    (_pattern("[\u00a0\u202f]"), " "),
    (_pattern(r"^(\d{4})(\d\d)(\d\d)[Tt](\d\d)(\d\d)(\d\d)"), r"\1-\2-\3T\4:\5:\6"),
    (_pattern(r"^(\d{4})[/.](\d\d?)[/.](\d\d?)"), r"\1-\2-\3"),
    (_pattern(r"^(\d{4}-\d\d?-\d\d?)[,Tt ]+"), r"\1 "),
    (_pattern(r"^(\S+ \d\d?:\d\d)( ?[-+Zz]| UTC)"), r"\1:00\2"),
    (_pattern(r"(:\d\d),(\d)"), r"\1.\2"),
    (_pattern(r"z$"), "Z"),
    (_pattern(r"(?i) ?am$"), " AM"),
    (_pattern(r"(?i) ?pm$"), " PM"),
]

_CONTROLS = "".join(map(chr, range(33)))
_400_YEARS = 146_097 * DAY


def read_time(text: str, zone: tzinfo, date_order: DateOrder | None) -> Instant | None:
    """None if the trimmed text is no time."""
    if _EPOCH_NUMBER.fullmatch(text):
        return _from_epoch_number(text)
    instant = _from_iso(text, zone)
    return _from_other_spelling(text, zone, date_order) if instant is None else instant


def has_year_last(text: str) -> bool:
    return bool(_YEAR_LAST.match(text))


def _microseconds_per_unit(epoch: int) -> int:
    return 1 if epoch >= MICROSECONDS_FROM else 1000 if epoch >= MILLISECONDS_FROM else SECOND


def _from_epoch_number(text: str) -> Instant | None:
    if (billionths := as_units(text, 27, 9)) is None:
        return None
    micros = billionths * _microseconds_per_unit(abs(billionths) // 10**9) // 10**9
    return micros if micros > -(10**16) else None


def _from_iso(text: str, zone: tzinfo) -> Instant | None:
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


def _from_other_spelling(text: str, zone: tzinfo, date_order: DateOrder | None) -> Instant | None:
    order = date_order or next((order for pattern, order in _EVIDENCE if pattern.match(text)), None)
    for pattern, replacement in [*(_YEAR_FIRST[order] if order else ()), *_TO_ISO]:
        if pattern.search(text):  # `sub` prepares its replacement even if nothing matches
            text = pattern.sub(replacement, text)
    if match := _TWELVE_HOURS.fullmatch(text):
        date, hour, rest, half = match.groups()
        text = f"{date} {int(hour) % 12 + (12 if half == 'P' else 0)}{rest}"
    return _from_iso(text, zone)
