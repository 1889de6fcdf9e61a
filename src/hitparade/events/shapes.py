"""Finds the shape of a JSON message, which is all of its text but the values. A producer repeats a few.

`{"id":"a","ts":1}` has the shape `{"id":` _ `,"ts":` _ `}`. A regular expression tells which messages have a
shape and are valid JSON. In those, each value is at a known distance from the ends of the keys around it.
"""

import json
import re
from collections.abc import Mapping
from threading import Lock
from typing import NamedTuple

from cachetools import LRUCache, cached

from hitparade.config.model import Deployment, column_key
from hitparade.events.decoding import decode, is_deeper
from hitparade.events.json_fields import field_texts

_KEY_END = b'":'

_DEEPEST = 32  # A list in the place of a value must not take a message past the limit of `decode`.

# These match values that read as they are written, but for escapes. So -0 and half a surrogate pair do not.
_HEX = "[0-9a-fA-F]"
_CODE = rf"(?:[0-9a-cA-CefEF]{_HEX}|[dD][0-7]|[dD][89abAB]{_HEX}{_HEX}\\u[dD][c-fC-F]){_HEX}{_HEX}"
_STRING = rf'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u{_CODE})*"'
_NUMBER = r"(?:0|-?(?:0\.\d+|[1-9]\d*(?:\.\d+)?))(?:[eE][+-]?\d+)?"
_BARE = f"(?:{_NUMBER}|true|false|null)"
_SCALAR = f"(?:{_STRING}|{_BARE})"
_SCALAR_OR_LIST = rf"(?:{_SCALAR}|\[(?:{_SCALAR}(?:, ?{_SCALAR})*)?\])"
# The cutter undoes escapes, which would break the JSON of a list.
_UNESCAPED = rf'(?:"[^"\\\x00-\x1f]*"|{_BARE})'
_SET = rf"(?:{_SCALAR}|\[(?:{_UNESCAPED}(?:, ?{_UNESCAPED})*)?\])"
_NO_DELETE = {
    '"op"': rf'(?:"(?:[^"\\\x00-\x1fdt]|[^"\\\x00-\x1f]{{2,}})"|{_BARE})',
    '"__deleted"': '(?:"false"|false|null)',
}
"""A message that may be one of Debezium's deletes has to be decoded, so it must have no shape."""

_ANY_STRING = r'"(?:[^"\\]|\\.)*+"'
_ANY_LIST = rf'\[(?:{_ANY_STRING}|[^"\[\]{{}}])*+\]'
_MEMBER = re.compile(rf"({_ANY_STRING})(?::\s*+({_ANY_STRING}|{_ANY_LIST}|[-+.\w]++)?)?")
_SPACED_COLON = re.compile(r'"\s+:')


class Slot(NamedTuple):
    """Says where a value is, counted from the colons of the message's keys."""

    key: int
    """This many keys come before its own."""
    after: int
    """It starts this many bytes after its own colon."""
    before: int
    """It ends this many bytes before the next colon, or before the end of the message."""


class Shape(NamedTuple):
    pattern: str
    """RE2 matches this against a message's bytes."""
    keys: int
    slots: Mapping[str, list[Slot]]
    """Lists the slots that may hold each field. The first that is not null counts."""


def shape_of(message: str, deployment: Deployment) -> Shape | None:
    """Returns None if the message's fields are not plain values, or lists of them for its sets."""
    if type(decode(message)) is not dict or _SPACED_COLON.search(message) or is_deeper(message, _DEEPEST):
        return None
    frame = []
    keys = []
    end = 0
    colons = 0
    for member in _MEMBER.finditer(message):
        if member[2]:
            frame.append(message[end : member.start(2)])
            keys.append(member[1])
            end = member.end()
        colons += member.end() > member.end(1)
    if colons != message.count(_KEY_END.decode()):  # Some string only looks like the end of a key.
        return None
    return _shape((*frame, message[end:]), keys, deployment)


@cached(LRUCache(256), lambda frame, _, deployment: (frame, *deployment.sources.values()), Lock())
def _shape(frame: tuple[str, ...], keys: list[str], deployment: Deployment) -> Shape | None:
    """Builds a shape from `frame`, the text around the values, and from the key of each value."""
    if (holders := _holders(frame, deployment)) is None:
        return None
    pieces = [piece.encode() for piece in frame]
    read = {number for numbers in holders.values() for number in numbers}
    single = {number for name in holders if not deployment.sources[name].is_set for number in holders[name]}
    pattern = ""
    slots = []
    count = 0
    for number, key in enumerate(keys):
        piece, following = pieces[number : number + 2]
        value = _SCALAR if number in single else _SET if number in read else _SCALAR_OR_LIST
        value = _BARE if _may_hold_object(key, deployment) else value
        pattern += _literal(piece) + _NO_DELETE.get(key, value)
        count += piece.count(_KEY_END)
        before = following.index(_KEY_END) + 1 if _KEY_END in following else len(following)
        slots.append(Slot(count - 1, len(piece) - piece.rindex(_KEY_END) - 1, before))
    chosen = {name: [slots[number] for number in numbers] for name, numbers in holders.items()}
    return Shape(f"^{pattern}{_literal(pieces[-1])}$", count + pieces[-1].count(_KEY_END), chosen)


def _holders(frame: tuple[str, ...], deployment: Deployment) -> dict[str, list[int]] | None:
    """Returns the numbers of the values that each field reads, best first.

    The rules for keys stay in `field_texts` alone: it is given messages whose values are their own numbers.
    Once a field has shown one, that value is null in the field's next message.
    """
    holders: dict[str, list[int]] = {name: [] for name in deployment.sources}
    marks = {f"#{number}": number for number in range(len(frame) - 1)}
    names = list(holders)
    while names:
        texts, _ = field_texts([decode(_filled(frame, holders[name])) for name in names], deployment)
        shown = {name: texts[name][row].as_py() for row, name in enumerate(names)}
        names = [name for name in names if shown[name] is not None]
        for name in names:
            if shown[name] not in marks:
                return None
            holders[name].append(marks[shown[name]])
        if texts["_problem"].null_count < len(shown):
            return None
    return holders


def _filled(frame: tuple[str, ...], nulls: list[int]) -> str:
    values = ("null" if number in nulls else f'"#{number}"' for number in range(len(frame) - 1))
    return "".join(piece + value for piece, value in zip(frame, [*values, ""], strict=True))


def _may_hold_object(key: str, deployment: Deployment) -> bool:
    """Tells whether the key is an envelope's, which may hold its object as a string that needs decoding."""
    return any(f".{path}".endswith(f".{column_key(json.loads(key))}") for path in deployment.nested_paths)


def _literal(text: bytes) -> str:
    return "".join(chr(byte) if bytes([byte]).isalnum() else rf"\x{byte:02x}" for byte in text)
