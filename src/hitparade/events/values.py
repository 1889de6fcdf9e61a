"""Reads one trimmed text as a field's type, in any of its spellings."""

import re
import unicodedata
from decimal import ROUND_HALF_UP, Context, Decimal

from hitparade.config.model import FieldType

NO_VALUE = ("na", "null")
"""In a number, a boolean or an optional time, these words mean that it is missing, in any letter case."""

BOOLEANS = {"true": True, "1": True, "yes": True, "false": False, "0": False, "no": False}

_NUMBER = re.compile(r"[+-]?(\d{1,40}\.?\d{0,60}|\.\d{1,60})([eE][+-]?\d\d?)?", re.ASCII)
_EXACT = Context(prec=100)  # _NUMBER takes no more digits than this.


def as_string(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def as_label(text: str) -> str:
    return as_string(text).lower()


def as_units(text: str, precision: int, scale: int) -> int | None:
    """Returns the number in units of its `scale`th decimal, or None if it is no number or does not fit."""
    if not _NUMBER.fullmatch(text):
        return None
    units = int(Decimal(text).scaleb(scale, _EXACT).to_integral_value(ROUND_HALF_UP))
    return units if abs(units) < 10**precision else None


def as_integer(text: str) -> int | None:
    if (units := as_units(text, 38, 18)) is None:
        return None
    whole, fraction = divmod(units, 10**18)
    return whole if not fraction and -(2**63) <= whole < 2**63 else None


def as_decimal(text: str) -> Decimal | None:
    units = as_units(text, 25, 6)
    return None if units is None else Decimal(units).scaleb(-6, _EXACT)


def as_value(text: str, kind: FieldType) -> str | None:
    """Spells alike all texts that the type reads alike. A missing value gives None, and a wrong one stays."""
    if kind in ("string", "label"):
        return (as_label(text) if kind == "label" else as_string(text)) or None
    if not text or text.lower() in NO_VALUE:
        return None
    if kind == "boolean" and text.lower() in BOOLEANS:
        return str(BOOLEANS[text.lower()])
    units = as_units(text, 38, 6)
    return text if units is None else f"{units}e-6"
