"""Defines the kinds of value that many keys share. Each is text until its key says what it is."""

import math
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BeforeValidator

from hitparade.config.document import as_list, as_mapping, as_text
from hitparade.config.markers import ReadAs, choose
from hitparade.config.section import Reading
from hitparade.core.clock import DAY, MINUTE, Duration, parse_duration

_T = TypeVar("_T")
_Key = TypeVar("_Key", bound=str)

ON = ("true", "yes", "on")
OFF = ("false", "no", "off")
BOOLEAN_SCHEMA = {"enum": [True, False, *ON, *OFF]}
TEXT_SCHEMA = {"type": ["string", "number", "boolean"]}


def name_from(kind: str, valid: Callable[[Reading], Collection[str]]) -> ReadAs:
    return ReadAs(Text, lambda name, info: choose(kind, name, valid(info)))


def names_from(kind: str, valid: Callable[[Reading], Collection[str]]) -> ReadAs:
    def once_each(names: tuple[str, ...]) -> tuple[str, ...]:
        for name in names:
            if names.count(name) > 1:
                raise ValueError(f"'{name}' is listed twice")
        return names

    return ReadAs(Listed[Annotated[str, name_from(kind, valid)]], once_each)


def count(most: int, least: int = 1) -> ReadAs:
    def read(text: str) -> int:
        digits = text.replace("_", "")
        if not (digits.isdecimal() and len(digits) < 20 and least <= int(digits) <= most):
            raise ValueError(f"expected a whole number from {least} to {most:,}, not '{text}'")
        return int(digits)

    return ReadAs(Text, read, {"type": "integer", "minimum": least, "maximum": most})


def read_boolean(text: str) -> bool:
    if text.lower() not in (*ON, *OFF):
        raise ValueError(f"expected true or false, not '{text}'")
    return text.lower() in ON


def name_unless_off(word: str, usual: str) -> str | None:
    """Reads a key that takes a name, `on` for the usual name, or `off` for none."""
    if word.lower() in OFF:
        return None
    return usual if word.lower() in ON else word


def read_number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise ValueError(f"expected a number, zero or more, not '{text}'")
    return number


def read_lifetime(text: str) -> Duration:
    """Reads how long data is kept. Minutes are refused, since `6m` is far more often meant as months."""
    duration = parse_duration(text)
    if text.endswith("m") and duration < DAY:
        months = duration / MINUTE
        raise ValueError(
            f"'{text}' is in minutes, and older data would be deleted. "
            f"For {months:g} month{'' if months == 1 else 's'}, write {math.ceil(months * 365 / 12)}d"
        )
    return duration


Text: TypeAlias = Annotated[str, ReadAs(Any, as_text, TEXT_SCHEMA)]
Boolean: TypeAlias = Annotated[bool, ReadAs(Text, read_boolean, BOOLEAN_SCHEMA)]
Quantity: TypeAlias = Annotated[float, ReadAs(Text, read_number, {"type": "number", "minimum": 0})]
TimeLength: TypeAlias = Annotated[
    Duration, ReadAs(Text, parse_duration, {"type": "string", "pattern": r"^\d+(\.\d+)? ?[smhdw]$"})
]
PATH_FROM_FILE = ReadAs(Text, lambda text, info: Path(info.context["folder"], text).absolute())
Listed: TypeAlias = Annotated[tuple[_T, ...], BeforeValidator(as_list)]
Keyed: TypeAlias = Annotated[Mapping[_Key, _T], BeforeValidator(as_mapping)]
