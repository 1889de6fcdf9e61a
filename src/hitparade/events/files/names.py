"""Lists the names that a source gives its columns, and finds the one that a field may have meant."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from hitparade.config.model import Deployment, Field, column_key
from hitparade.events.decoding import decode

_DEEPEST = 10
_LONGEST_NAME = 200
_ALIKE = 0.6
_TIME_WORDS = re.compile(r"time|date|(?:^|[._ ])(?:at|when)$", re.IGNORECASE)


def value_paths(value: object, prefix: str = "") -> Iterator[str]:
    """Yields the dotted paths in a JSON object, also inside a string that holds one."""
    if isinstance(value, str) and value.lstrip("\ufeff \t\r\n").startswith("{"):
        value = decode(value.lstrip("\ufeff"))
    if isinstance(value, dict) and prefix.count(".") < _DEEPEST:
        for key, inner in value.items():
            yield from value_paths(inner, f"{prefix}{key}.")
    elif 0 < len(prefix) <= _LONGEST_NAME:
        yield prefix[:-1].encode(errors="replace").decode()


def leads_to(column: str, path: str | None) -> bool:
    """Tells whether the dotted path is that column, or goes on inside it."""
    return path is not None and f"{column_key(path)}.".startswith(f"{column_key(column)}.")


def nearest_name(field: Field, names: Iterable[str], deployment: Deployment) -> str | None:
    """Returns the name that is most like the field's, among those that no field reads."""
    taken = {key for each in deployment.sources.values() for key in each.keys}
    free = sorted(name for name in names if column_key(name) not in taken)
    best = max(free, key=lambda name: _likeness(field, name), default=None)
    return best if best and _likeness(field, best)[0] >= _ALIKE else None


def _likeness(field: Field, name: str) -> tuple[float, float]:
    """Compares the last parts, since a value is often only nested elsewhere, and then the whole paths."""
    last = max(_ratio(key.rpartition(".")[2], name.rpartition(".")[2]) for key in field.keys)
    if field.type == "timestamp" and _TIME_WORDS.search(name):  # Two letters resemble little.
        last = max(last, _ALIKE)
    return last, _ratio(field.source, name)


def _ratio(one: str, other: str) -> float:
    """Compares two names without an `id` that both end in, since `user_id` is not like `order_id`."""
    one = re.sub(r"[\W_]", "", one.lower())
    other = re.sub(r"[\W_]", "", other.lower())
    if one != other:
        one = one.removesuffix("id") or one
        other = other.removesuffix("id") or other
    return SequenceMatcher(None, one, other[:_LONGEST_NAME]).ratio()
