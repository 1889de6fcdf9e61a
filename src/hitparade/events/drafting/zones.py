"""Guesses the time zone from the abbreviations in the times, or from a column that names it."""

from collections.abc import Sequence
from zoneinfo import available_timezones

from hitparade.events.drafting.column import SampleColumn, named

# An abbreviation with several meanings gets its commonest. Those that can be read only at home come first.
_ABBREVIATIONS = {
    "Europe/London": "BST",
    "Asia/Kolkata": "IST",
    "Asia/Tokyo": "JST",
    "Asia/Seoul": "KST",
    "Asia/Hong_Kong": "HKT",
    "Asia/Karachi": "PKT",
    "Asia/Jakarta": "WIB",
    "Asia/Jerusalem": "IDT",
    "Africa/Johannesburg": "SAST",
    "Africa/Lagos": "WAT",
    "Africa/Nairobi": "EAT",
    "Australia/Sydney": "AE[SD]T",
    "Australia/Adelaide": "AC[SD]T",
    "Australia/Perth": "AWST",
    "Pacific/Auckland": "NZ[SD]T",
    "America/Chicago": "C[SD]T",
    "America/Halifax": "A[SD]T",
    "America/Los_Angeles": "P[SD]T",
    "America/Denver": "M[SD]T",
    "America/New_York": "E[SD]T",
    "Europe/Berlin": "CES?T|MES?Z",
    "Europe/Athens": "EES?T",
}
_SPELLED_OUT = {
    "Pacific Time": "America/Los_Angeles",
    "Mountain Time": "America/Denver",
    "Central Time": "America/Chicago",
    "Eastern Time": "America/New_York",
}


def guess_zone(times: SampleColumn, columns: Sequence[SampleColumn]) -> str:
    if times.has(r"[A-Z]{3}$"):
        for zone, abbreviations in _ABBREVIATIONS.items():
            if times.has(rf"[\d ](?:{abbreviations})$"):
                return zone
    for column in named(columns, r"time_?zone|tz"):
        if len(column.distinct) == 1 and not times.mentions("utc|gmt") and (zone := _zone_named(column)):
            return zone
    return "UTC"


def _zone_named(column: SampleColumn) -> str:
    """Tills write a zone as `Pacific Time (US & Canada)`, or as only its city."""
    text = column.first_values[0]
    city = f"/{text.replace(' ', '_')}"
    zones = [
        *(zone for start, zone in _SPELLED_OUT.items() if text.startswith(start)),
        *(zone for zone, abbreviations in _ABBREVIATIONS.items() if column.has_only(abbreviations)),
        *sorted(zone for zone in available_timezones() if "/" in zone and f"/{zone}".endswith(city)),
    ]
    return zones[0] if zones else ""
