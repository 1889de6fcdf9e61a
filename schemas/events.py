"""How events are spelled. The file readers and the cleaner share these rules.

The patterns use only syntax that RE2 and Python agree on.
"""

from collections.abc import Mapping
from typing import Literal, TypeAlias

from hitparade.config.model import FieldType
from hitparade.core.clock import MINUTE

DateOrder: TypeAlias = Literal["day-first", "month-first"]

SQL_TYPES: Mapping[FieldType, str] = {
    "string": "string",
    "label": "string",
    "integer": "long",
    "decimal": "decimal(25,6)",
    "boolean": "boolean",
    "timestamp": "timestamp",
}

SPACES = " \t\r\n\u00a0\u3000"
"""Trimmed from every value."""

LONGEST_KEY = 1024
"""Characters in an id or a dimension's value."""

HELD = "_held"
"""A column that the log has under a `review`: whether the event met that condition when it arrived."""

ID_ESCAPES = (("%", "%25"), (":", "%3A"))
"""In the parts of an id that is made of `unique` fields. Colons join them, and a long one is hashed."""

CLOCK_SKEW = 5 * MINUTE
"""How far after its arrival an event may be dated."""

_ABOVE_12 = r"(?:1[3-9]|2\d|3[01])"
_UP_TO_12 = r"(?:0?[1-9]|1[0-2])"
_DAY_AND_MONTH = r"^\s*(\d\d?)[/.](\d\d?)[/.]"
_TIME = r"(|[^\d].*)$"

YEAR_LAST = _DAY_AND_MONTH + r"(\d\d|\d{4})" + _TIME
DATE_ORDER_EVIDENCE: Mapping[DateOrder, str] = {
    "day-first": rf"^\s*{_ABOVE_12}[/.]{_UP_TO_12}[/.]\d\d",
    "month-first": rf"^\s*{_UP_TO_12}[/.]{_ABOVE_12}[/.]\d\d",
}


def year_first_rewrites(order: DateOrder) -> list[tuple[str, str]]:
    """Patterns and replacements that turn 1/12/10 into 2010-12-1. Two-digit years run from 1969 to 2068."""
    rest = r"-\2-\1\4" if order == "day-first" else r"-\1-\2\4"
    years = {r"(\d{4})": r"\3", r"(69|[7-9]\d)": r"19\3", r"(\d\d)": r"20\3"}
    return [(_DAY_AND_MONTH + year + _TIME, full_year + rest) for year, full_year in years.items()]
