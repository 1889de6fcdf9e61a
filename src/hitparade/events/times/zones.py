"""Reads the offsets and zone names that may follow a time of day. They are those that Java knows."""

import re
from datetime import UTC, timedelta, timezone, tzinfo
from functools import cache, lru_cache
from zoneinfo import ZoneInfo, available_timezones

from hitparade.config.model import Deployment

_OFFSET = re.compile(r"(?:UTC|GMT|UT)?([+-])(?:(\d)|(\d\d)(?:(:?)([0-5]\d)(?:\4([0-5]\d))?)?)", re.ASCII)
_ONE_DIGIT_HOUR = re.compile(r"(?<=[+-])(?=\d:)", re.ASCII)
_ONE_DIGIT_MINUTE = re.compile(r"(?<=[+-]\d\d:)(?=\d\Z)", re.ASCII)
_WIDEST = timedelta(hours=18)
_UNKNOWN_TO_JAVA = {"Factory", "ROC", "localtime", "posixrules"}
_SHORT_NAMES = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris",
    "EST": "-05:00",
    "HST": "-10:00",
    "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MIT": "Pacific/Apia",
    "MST": "-07:00",
    "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles",
    "SST": "Pacific/Guadalcanal",
    "VST": "Asia/Ho_Chi_Minh",
}


def zone_of(deployment: Deployment) -> tzinfo:
    """Returns the zone of times with no offset. It reads the name as Java does, to agree with Spark."""
    return read_zone(deployment.timezone) or deployment.zone


@lru_cache(1024)
def read_zone(text: str) -> tzinfo | None:
    if text in ("Z", "UT", "UTC", "GMT"):
        return UTC
    text = _SHORT_NAMES.get(text, text)
    if match := _OFFSET.fullmatch(_ONE_DIGIT_MINUTE.sub("0", _ONE_DIGIT_HOUR.sub("0", text, 1))):
        sign, hour, hours, _, minutes, seconds = match.groups()
        offset = timedelta(hours=int(hour or hours), minutes=int(minutes or 0), seconds=int(seconds or 0))
        return timezone(-offset if sign == "-" else offset) if offset <= _WIDEST else None
    return ZoneInfo(text) if text in _regions() else None


@cache
def _regions() -> set[str]:
    """Lists the known zones, so that a sender's text is never looked up as a path on disk."""
    return available_timezones() - _UNKNOWN_TO_JAVA
