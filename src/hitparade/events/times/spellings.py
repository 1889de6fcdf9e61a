"""Knows each way in which a time may be spelled, and rewrites it towards ISO 8601.

Every function returns a text that it does not understand unchanged. The public patterns also run in Arrow, so
they use only syntax that RE2 and Python agree on.
"""

import re
from collections.abc import Mapping
from datetime import datetime, timedelta
from decimal import Decimal
from typing import Literal, TypeAlias

DateOrder: TypeAlias = Literal["day-first", "month-first"]
Rewrites: TypeAlias = list[tuple[str, str]]
"""Holds patterns with their replacements, which apply in order."""

_ABOVE_12 = r"(?:1[3-9]|2\d|3[01])"
_UP_TO_12 = r"(?:0?[1-9]|1[0-2])"
_DAY_AND_MONTH = r"^\s*(\d\d?)[/.](\d\d?)[/.]"
_REST = r"(|[^\d].*)$"
_FULL_YEARS = {r"(\d{4})": r"\3", r"(69|[7-9]\d)": r"19\3", r"(\d\d)": r"20\3"}

YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?" + _REST
YEAR_LAST = _DAY_AND_MONTH + r"(\d\d|\d{4})" + _REST
ORDER_EVIDENCE: Mapping[DateOrder, str] = {
    "day-first": rf"^\s*{_ABOVE_12}[/.]{_UP_TO_12}[/.]\d\d",
    "month-first": rf"^\s*{_UP_TO_12}[/.]{_ABOVE_12}[/.]\d\d",
}
TO_YEAR_FIRST: Mapping[DateOrder, Rewrites] = {
    "day-first": [(_DAY_AND_MONTH + year + _REST, rf"{full}-\2-\1\4") for year, full in _FULL_YEARS.items()],
    "month-first": [
        (_DAY_AND_MONTH + year + _REST, rf"{full}-\1-\2\4") for year, full in _FULL_YEARS.items()
    ],
}
"""These turn 1/12/10 into 2010-12-1 or 2010-1-12. Two-digit years run from 1969 to 2068."""

NUMBER_DATES = {
    "yyyymmdd": r"^\s*((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)([0-5]\d)?)?\s*$",
    "spreadsheet": r"^\s*[2-5]\d{4}(?:[.,]\d+)?\s*$",
}
"""These match the dates of each `time_numbers`. As epoch seconds, they lie in the 1970s or the far future."""
_DAY_COUNTS = {
    "epoch_days": (re.compile(r"-?\d{1,5}(\.\d{1,30})?", re.ASCII), datetime.fromisoformat("1970-01-01")),
    "spreadsheet": (re.compile(r"\d{1,6}([.,]\d{1,30})?", re.ASCII), datetime.fromisoformat("1899-12-30")),
}
"""Holds how each count of days is written, and its day zero."""

MAY_BE_WRITTEN_OUT = r"[A-Za-z]{3}.*\d|^\s*\d\d?-\d\d?-\d{4}"
"""This matches all texts that `from_written_out` changes."""
_LONGEST_WRITTEN_OUT = 100
_MONTH_NAMES = (
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
)
_MONTH_NUMBERS = {name[:end]: n for n, name in enumerate(_MONTH_NAMES, start=1) for end in (3, 4, None)}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_GAP = r"(?:[-/]|,? +)"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = r"(?:(?:(?<=\d{4})[:T]|,? +(?:at +)?)(?P<time>\d\d?:\d\d.*|\d\d? ?[ap]\.?m.*|[a-z]{3,5}))?"
_WITH_MONTH_NAME = [
    re.compile(_WEEKDAY + pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        f"{_DAY}{_GAP}?{_MONTH}{_GAP}?{_YEAR}{_TIME}",
        f"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}{_TIME}",
        rf"(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}{_TIME}",
        rf"{_MONTH} +{_DAY} +(?P<time>\d\d?:\d\d:\d\d(?: [a-z]{{3,5}}| [-+]\d{{4}})?) (?P<year>\d{{4}})",
    )
]

_TO_ISO: Rewrites = [
    ("[\u00a0\u202f]", " "),
    (r"^(\d{4})(\d\d)(\d\d)[Tt](\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"),
    (r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", r"\1-\2-\3"),
    (r"^(\d{4}-\d\d?-\d\d?)[,Tt ]+", r"\1 "),
    # A till's 140500 is a time of day. Its 1405 could be two, since a number drops its leading zeros.
    (r"^(\S+) (\d\d?)(\d\d)(\d\d)$", r"\1 \2:\3:\4"),
    (r"^(\S+) ([A-Za-z]|[-+]\d\d:?\d\d)", r"\1 00:00:00 \2"),
    (r"^(\S+ \d\d?)( ?[A-Za-z])", r"\1:00\2"),
    (r"^(\S+ \d\d?:\d\d)( ?[-+A-Za-z])", r"\1:00\2"),
    (r"(:\d\d),(\d)", r"\1.\2"),
]
_TWELVE_HOURS = re.compile(
    r"(\d{4}-\d\d?-\d\d?) (0?[1-9]|1[0-2])(:\d\d:\d\d(?:\.\d+)?) ?([ap])\.?m\.?((?: +\S|[-+]).*)?",
    re.ASCII | re.IGNORECASE,
)


def one_line(pattern: str) -> re.Pattern[str]:
    """Compiles a pattern for a time, which may end in one of Unicode's line ends and has none inside."""
    pattern = re.sub(r"\.(?=[*{])", lambda _: "[^\n\r\x85\u2028\u2029]", pattern)
    return re.compile(pattern.replace("$", "(?=[\x85\u2028\u2029]?\\Z)"), re.ASCII)


_YEAR_LAST = one_line(YEAR_LAST)
_OWN_ORDER: list[tuple[re.Pattern[str], DateOrder]] = [
    (one_line(r"^0?(\d\d?)[/.]0?\1[/.]"), "day-first"),  # Either order reads 7/7 alike.
    *((one_line(pattern), order) for order, pattern in ORDER_EVIDENCE.items()),
]
_STEPS = {
    order: [(one_line(pattern), replacement) for pattern, replacement in first_steps + _TO_ISO]
    for order, first_steps in [*TO_YEAR_FIRST.items(), (None, [])]
}


def has_year_last(text: str) -> bool:
    return bool(_YEAR_LAST.match(text))


def to_iso(text: str, date_order: DateOrder | None) -> str:
    """With no `date_order`, a date whose year comes last has to show its own."""
    text = from_written_out(text)
    order = date_order or next((order for pattern, order in _OWN_ORDER if pattern.match(text)), None)
    for pattern, replacement in _STEPS[order]:
        if pattern.search(text):  # `sub` prepares its replacement even if nothing matches.
            text = pattern.sub(replacement, text)
    if match := _TWELVE_HOURS.fullmatch(text):
        date, hour, rest, half, zone = match.groups("")
        return f"{date} {int(hour) % 12 + (12 if half in 'Pp' else 0)}{rest}{zone}"
    return text


def from_written_out(text: str) -> str:
    """Rewrites 10-Jun-25 as 2025-6-10, and 1-6-2025 as 1/6/2025."""
    if len(text) > _LONGEST_WRITTEN_OUT or not re.search(MAY_BE_WRITTEN_OUT, text):
        return text
    plain = " ".join(text.split())
    for spelling in _WITH_MONTH_NAME:
        if (match := spelling.fullmatch(plain)) and (month := _MONTH_NUMBERS.get(match["month"].lower())):
            year = match["year"]
            century = "" if len(year) == 4 else "19" if year >= "69" else "20"
            return f"{century}{year}-{month}-{match['day']} {match['time'] or ''}".rstrip()
    return re.sub(r"^\s*(\d\d?)-(\d\d?)-(\d{4})\b", r"\1/\2/\3", text)


def from_number_date(text: str, time_numbers: str | None) -> str:
    """Rewrites a number as a date, if `time_numbers` says that it is one. A time of day may follow it."""
    number, _, time_of_day = text.partition(" ")
    if time_numbers == "yyyymmdd" and (parts := re.match(NUMBER_DATES["yyyymmdd"], number, re.ASCII)):
        year, month, day, *clock = filter(None, parts.groups())
        return f"{year}-{month}-{day} {':'.join(clock) or time_of_day}".rstrip()
    if time_numbers in _DAY_COUNTS and _DAY_COUNTS[time_numbers][0].fullmatch(number):
        if re.fullmatch(r"0[.,]\d{1,30}", time_of_day, re.ASCII) and number.isdecimal():
            return from_number_date(number + time_of_day[1:], time_numbers)
        # A count of days shows too few digits for more than whole seconds.
        seconds = round(Decimal(number.replace(",", ".")) * 86_400)
        moment = _DAY_COUNTS[time_numbers][1] + timedelta(seconds=seconds)
        return f"{moment.date()} {time_of_day or moment.time()}"
    return text
