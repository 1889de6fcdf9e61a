"""Times that a file spells with a month's name, with dashes before the year, or as a bare number."""

import re
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.core.errors import InputError

_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_NUMBERS = {name[:end]: n for n, name in enumerate(_MONTHS, start=1) for end in (3, 4, None)}

_IS_SPELLED = r"[A-Za-z]{3}.*\d|^\s*\d\d?-\d\d?-\d{4}"
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +)?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th|\.)?"
_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_GAP = r"(?:[-/]|,? +)"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = r"(?:(?:(?<=\d{4})[:T]|,? +(?:at +)?)(?P<time>\d\d?:\d\d.*))?"
_SPELLINGS = [
    re.compile(_WEEKDAY + pattern, re.IGNORECASE | re.ASCII)
    for pattern in (
        f"{_DAY}{_GAP}?{_MONTH}{_GAP}?{_YEAR}{_TIME}",
        f"{_MONTH}{_GAP}{_DAY}{_GAP}{_YEAR}{_TIME}",
        rf"(?P<year>\d{{4}}){_GAP}{_MONTH}{_GAP}{_DAY}{_TIME}",
        rf"{_MONTH} +{_DAY} +(?P<time>\d\d?:\d\d:\d\d(?: UTC| GMT| [-+]\d{{4}})?) (?P<year>\d{{4}})",
    )
]
_LONGEST_TIME = 100

# As epoch seconds, all of these lie in the 1970s or in the far future.
LOOKS = {
    "yyyymmdd": r"^\s*((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:([0-2]\d)([0-5]\d)([0-5]\d)?)?\s*$",
    "spreadsheet": r"^\s*[2-5]\d{4}(?:[.,]\d+)?\s*$",
}
_DAY_ZERO = datetime.fromisoformat("1899-12-30")


def respelled(times: pa.Array) -> pa.Array:
    """The same array, if it has no such time. One that is not understood stays, for the quarantine."""
    if not pc.match_substring_regex(times, _IS_SPELLED).true_count:
        return times
    texts = times.to_pylist()
    standard = {text: _respell(text) if text else text for text in set(texts)}
    if all(old == new for old, new in standard.items()):
        return times
    return pa.array([standard[text] for text in texts], pa.string())


def _respell(text: str) -> str:
    if len(text) > _LONGEST_TIME:
        return text
    plain = " ".join(text.split())
    for spelling in _SPELLINGS:
        if (match := spelling.fullmatch(plain)) and (month := _NUMBERS.get(match["month"].lower())):
            year = int(match["year"])
            year += 0 if len(match["year"]) == 4 else 1900 if year >= 69 else 2000
            return f"{year:04}-{month}-{match['day']} {match['time'] or ''}".rstrip()
    return re.sub(r"^\s*(\d\d?)-(\d\d?)-(\d{4})\b", r"\1/\2/\3", text)


class NumberTimes:
    """Call `observe` on all of a file's times, then `standardise` on them."""

    def __init__(self, path: Path, setting: str | None) -> None:
        self._path = path
        self._setting = setting
        self._counts = {} if setting else dict.fromkeys(LOOKS, 0)
        self._examples = dict[str, str]()
        self._total = 0

    @property
    def rewrites(self) -> bool:
        return self._setting in LOOKS

    def observe(self, times: pa.Array) -> None:
        self._total += len(times)
        for name in self._counts:
            if len(alike := times.filter(pc.match_substring_regex(times, LOOKS[name]))):
                self._counts[name] += len(alike)
                self._examples.setdefault(name, alike[0].as_py().strip())

    def standardise(self, times: pa.Array) -> pa.Array:
        for name, count in self._counts.items():
            if count >= 0.75 * self._total > 0:
                raise InputError(
                    f"{self._path}: times such as '{self._examples[name]}' look like dates, not like epoch "
                    f"seconds. Add `time_numbers: {name}` or `time_numbers: epoch` to the deployment."
                )
        if self._setting == "yyyymmdd":
            dated = pc.replace_substring_regex(times, LOOKS["yyyymmdd"], r"\1-\2-\3 \4:\5:\6")
            return pc.replace_substring_regex(dated, "( :)?:$", "")
        if self._setting == "spreadsheet":
            return pa.array([text and _from_serial(text) for text in times.to_pylist()], pa.string())
        return times


def _from_serial(text: str) -> str:
    """Days since the end of 1899. A spreadsheet shows too few digits for more than the second."""
    if not re.fullmatch(r"\s*\d{1,6}([.,]\d{1,30})?\s*", text, re.ASCII):
        return text
    return str(_DAY_ZERO + timedelta(seconds=round(Decimal(text.replace(",", ".")) * 86_400)))
