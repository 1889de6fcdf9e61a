"""Reads the offsets, zone names and abbreviations that may follow a time of day."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

_OFFSET = re.compile(r"(?:UTC|GMT|UT)?([+-])(?:(\d)|(\d\d)(?:(:?)([0-5]\d)(?:\4([0-5]\d))?)?)", re.ASCII)
_ONE_DIGIT_HOUR = re.compile(r"(?<=[+-])(?=\d:)", re.ASCII)
_ONE_DIGIT_MINUTE = re.compile(r"(?<=[+-]\d\d:)(?=\d\Z)", re.ASCII)
_NAME_AFTER_OFFSET = re.compile(r"(?<=\d\d)(?: [A-Z]{3,5}| \([^()]*\)|\[[^\[\]]*\])\Z", re.ASCII)
"""Go, JavaScript and Java each write the zone's name after the offset, which says it all."""
_WIDEST = timedelta(hours=18)
_NO_PLACES = {"Factory", "localtime", "posixrules"}

_ABBREVIATIONS = {
    -10: "HST",
    -9: "AKST HDT",
    -8: "PST AKDT",
    -7: "MST PDT",
    -6: "MDT",
    -5: "EST CDT",
    -4: "EDT",
    -3.5: "NST",
    -3: "ADT",
    -2.5: "NDT",
    0: "Z UT UTC GMT WET",
    1: "CET MEZ WEST",
    2: "EET CEST MESZ",
    3: "EEST MSK",
}
_HOURS = {name: hours for hours, names in _ABBREVIATIONS.items() for name in names.split()}
_HOURS_ON_CONTINENT = {("America", "CST"): -6, ("America", "AST"): -4, ("Europe", "BST"): 1}
"""These mean something else in Asia, so they are read only for a deployment on their own continent."""
_SEASONS = [timedelta(days=days) for days in (0, -120, 120, -240, 240)]


def read_zone(text: str, local: datetime, home: ZoneInfo) -> tzinfo | None:
    """Reads the zone that follows the time `local`. `home` is the deployment's zone."""
    if not text.isalpha():
        return _offset_or_region(text)
    name = text.upper()
    if (offset := _offset_at_home(name, local, home)) is not None:
        return timezone(offset)
    hours = _HOURS.get(name, _HOURS_ON_CONTINENT.get((home.key.partition("/")[0], name)))
    return _offset_or_region(text) if hours is None else timezone(timedelta(hours=hours))


def _offset_at_home(abbreviation: str, local: datetime, home: ZoneInfo) -> timedelta | None:
    """Looks in the other seasons too, since a time may keep its abbreviation after the clocks change."""
    if abbreviation in ("Z", "UTC"):
        return None
    for season in _SEASONS:
        with suppress(OverflowError):
            then = local.replace(tzinfo=home) + season
            if str(then.tzname()).upper() == abbreviation:
                return then.utcoffset()
    return None


@lru_cache(1024)
def _offset_or_region(text: str) -> tzinfo | None:
    text = _NAME_AFTER_OFFSET.sub("", text)
    if match := _OFFSET.fullmatch(_ONE_DIGIT_MINUTE.sub("0", _ONE_DIGIT_HOUR.sub("0", text, 1))):
        sign, hour, hours, _, minutes, seconds = match.groups()
        offset = timedelta(hours=int(hour or hours), minutes=int(minutes or 0), seconds=int(seconds or 0))
        return timezone(-offset if sign == "-" else offset) if offset <= _WIDEST else None
    return ZoneInfo(text) if text in _regions() else None


@cache
def _regions() -> set[str]:
    """Lists the known zones, so that a sender's text is never looked up as a path on disk."""
    return available_timezones() - _NO_PLACES
