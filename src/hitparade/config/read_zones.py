"""Reads `timezone` and `timezones`."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, TypeAlias
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError, available_timezones

from hitparade.config.markers import ReadAs
from hitparade.config.model import ALL
from hitparade.config.read_fields import SingleText
from hitparade.config.section import Reading
from hitparade.config.segments import as_published
from hitparade.config.values import Keyed, Text
from hitparade.config.windows import LocalZones


def _read_timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (ZoneInfoNotFoundError, ValueError, OSError):
        nearest = get_close_matches(name, available_timezones(), n=1, cutoff=0.4) or ["UTC"]
        raise ValueError(f"unknown time zone '{name}'; did you mean '{nearest[0]}'?") from None


def _read_local_zones(written: Mapping[str, Mapping[str, str]], info: Reading) -> LocalZones:
    if len(written) != 1 or not all(written.values()):
        raise ValueError("give the zones of one field, as in {country: {jp: Asia/Tokyo}}")
    ((field, own),) = written.items()
    zones = {as_published(field, value, info.context["types"][field]): zone for value, zone in own.items()}
    if ALL in zones:
        raise ValueError(f"the boards of '{ALL}' follow `timezone`")
    if len(zones) < len(own):
        raise ValueError(f"a value of {field} is listed twice, in different spellings")
    return LocalZones(field, tuple(sorted(zones.items())))


Timezone: TypeAlias = Annotated[str, ReadAs(Text, _read_timezone)]
Timezones: TypeAlias = Annotated[
    LocalZones, ReadAs(Keyed[SingleText, Keyed[Text, Timezone]], _read_local_zones)
]
