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
FROM_YYYYMMDD: Rewrites = [(NUMBER_DATES["yyyymmdd"], r"\1-\2-\3 \4:\5:\6"), ("( :)?:$", "")]
_SPREADSHEET_DAY_ZERO = datetime.fromisoformat("1899-12-30")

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
_TIME = r"(?:(?:(?<=\d{4})[:T]|,? +(?:at +)?)(?P<time>\d\d?:\d\d.*))?"
_WITH_MONTH_NAME = [
    re.compile(_WEEKDAY + pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        f"{_DAY}{_GAP}?{_MONTH}{_GAP}?{_YEAR}{_TIME}",
        f"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}{_TIME}",
        rf"(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}{_TIME}",
        rf"{_MONTH} +{_DAY} +(?P<time>\d\d?:\d\d:\d\d(?: UTC| GMT| [-+]\d{{4}})?) (?P<year>\d{{4}})",
    )
]

_TO_ISO: Rewrites = [
    ("[\u00a0\u202f]", " "),
    (r"^(\d{4})(\d\d)(\d\d)[Tt](\d\d)(\d\d)(\d\d)", r"\1-\2-\3T\4:\5:\6"),
    (r"^(\d{4})[/.](\d\d?)[/.](\d\d?)", r"\1-\2-\3"),
    (r"^(\d{4}-\d\d?-\d\d?)[,Tt ]+", r"\1 "),
    (r"^(\S+ \d\d?:\d\d)( ?[-+Zz]| UTC)", r"\1:00\2"),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r"z$", "Z"),
    (r"(?i) ?am$", " AM"),
    (r"(?i) ?pm$", " PM"),
]
_TWELVE_HOURS = re.compile(r"(\d{4}-\d\d?-\d\d?) (0?[1-9]|1[0-2])(:\d\d(?::\d\d)?) ([AP])M", re.ASCII)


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
    """Rewrites the spellings that any source may use. With no `date_order`, the date has to show its own."""
    order = date_order or next((order for pattern, order in _OWN_ORDER if pattern.match(text)), None)
    for pattern, replacement in _STEPS[order]:
        if pattern.search(text):  # `sub` prepares its replacement even if nothing matches.
            text = pattern.sub(replacement, text)
    if match := _TWELVE_HOURS.fullmatch(text):
        date, hour, rest, half = match.groups()
        return f"{date} {int(hour) % 12 + (12 if half == 'P' else 0)}{rest}"
    return text


def from_written_out(text: str) -> str:
    """Rewrites two spellings that only files may use: 10-Jun-25 as 2025-6-10, and 1-6-2025 as 1/6/2025."""
    if len(text) > _LONGEST_WRITTEN_OUT:
        return text
    plain = " ".join(text.split())
    for spelling in _WITH_MONTH_NAME:
        if (match := spelling.fullmatch(plain)) and (month := _MONTH_NUMBERS.get(match["month"].lower())):
            year = match["year"]
            century = "" if len(year) == 4 else "19" if year >= "69" else "20"
            return f"{century}{year}-{month}-{match['day']} {match['time'] or ''}".rstrip()
    return re.sub(r"^\s*(\d\d?)-(\d\d?)-(\d{4})\b", r"\1/\2/\3", text)


def from_spreadsheet_days(text: str) -> str:
    """Rewrites a spreadsheet's count of days, which shows too few digits for more than whole seconds."""
    if not re.fullmatch(r"\s*\d{1,6}([.,]\d{1,30})?\s*", text, re.ASCII):
        return text
    days = Decimal(text.replace(",", "."))
    return str(_SPREADSHEET_DAY_ZERO + timedelta(seconds=round(days * 86_400)))
