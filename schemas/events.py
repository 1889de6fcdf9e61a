"""Holds the types and limits of an event's fields, which the cleaner and the log's readers share."""

from collections.abc import Mapping

from hitparade.config.model import FieldType
from hitparade.core.clock import MINUTE

SQL_TYPES: Mapping[FieldType, str] = {
    "string": "string",
    "label": "string",
    "integer": "long",
    "decimal": "decimal(25,6)",
    "boolean": "boolean",
    "timestamp": "timestamp",
    "strings": "array<string>",
    "labels": "array<string>",
}

SPACES = " \t\r\n\u00a0\u3000"
"""These characters are trimmed from every value."""

LONGEST_KEY = 1024
"""An id or a dimension's value may have this many characters."""

LARGEST_SET = 1000
"""A set may have this many values."""

HELD = "_held"
"""Under a `review`, this column of the log says whether the event met that condition when it arrived."""

UNKNOWN_ITEM = "(deleted)"
"""This is the `item_id` of a delete that names no item."""

ID_ESCAPES = (("%", "%25"), (":", "%3A"))
"""These are escaped in the parts of an id that is made of `unique` fields, since colons join the parts."""

CLOCK_SKEW = 5 * MINUTE
"""An event may be dated this far after its arrival."""
