"""The field types in plain Python, as `charts.clean` reads them in Spark. All text here is trimmed."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from decimal import ROUND_HALF_UP, Context, Decimal

from hitparade.config.model import FieldType

_NUMBER = re.compile(r"[+-]?(\d{1,40}\.?\d{0,60}|\.\d{1,60})([eE][+-]?\d\d?)?", re.ASCII)
_EVERYDAY_INTEGER = re.compile(r"-?\d{1,18}", re.ASCII)
_EVERYDAY_DECIMAL = re.compile(r"-?\d{1,18}(?:\.\d{1,60})?", re.ASCII)
_MISSING = ("na", "null")
_BOOLEANS = ("true", "1", "yes", "false", "0", "no", *_MISSING)
_EXACT = Context(prec=100)  # the most digits that _NUMBER takes


def as_string(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def as_label(text: str) -> str:
    return as_string(text).lower()


def as_units(text: str, precision: int, scale: int) -> int | None:
    """Spark's cast to a decimal, in units of its last place. None if the number does not fit."""
    units = int(Decimal(text).scaleb(scale, _EXACT).to_integral_value(ROUND_HALF_UP))
    return units if abs(units) < 10**precision else None


def as_value(text: str, kind: FieldType) -> str | None:
    """One spelling for all texts that the type reads alike. None is no value, and a wrong one stays."""
    if kind in ("string", "label"):
        return (as_label(text) if kind == "label" else as_string(text)) or None
    if not text or text.lower() in _MISSING:
        return None
    if kind == "boolean" and text.lower() in _BOOLEANS:
        return str(text.lower() in ("true", "1", "yes"))
    units = as_units(text, 38, 6) if _NUMBER.fullmatch(text) else None
    return text if units is None else f"{units}e-6"


def _suits_integer(text: str) -> bool:
    if _EVERYDAY_INTEGER.fullmatch(text):
        return True
    if not _NUMBER.fullmatch(text):
        return text.lower() in _MISSING
    units = as_units(text, 38, 18)
    return units is not None and units % 10**18 == 0 and -(2**63) <= units // 10**18 < 2**63


def _suits_decimal(text: str) -> bool:
    if _EVERYDAY_DECIMAL.fullmatch(text):
        return True
    return as_units(text, 25, 6) is not None if _NUMBER.fullmatch(text) else text.lower() in _MISSING


def _suits_boolean(text: str) -> bool:
    return text.lower() in _BOOLEANS


CHECKS: Mapping[FieldType, tuple[Callable[[str], bool], str]] = {
    "integer": (_suits_integer, "a whole number of 64 bits"),
    "decimal": (_suits_decimal, "a number of up to 19 digits before the point"),
    "boolean": (_suits_boolean, "true or false"),
}
"""Whether a text is a value of the type or a word for none, and what the type expects."""
