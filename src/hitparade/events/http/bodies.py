"""Cuts a request's body into the JSON text of each event, as its sender wrote it."""

import codecs
import json
import re
from contextlib import suppress
from typing import NoReturn

import msgspec

LARGEST_BODY = 5_000_000
LONGEST_BATCH = 10_000
DEEPEST = 32
"""An event may have this many levels of objects and arrays, its own included."""

TOO_DEEP = f"nested more than {DEEPEST} levels deep"

# msgspec is quicker. Python's parser has the last word: it also takes NaN and half a surrogate pair.
_QUICK_ENTRIES = msgspec.json.Decoder(list[msgspec.Raw])
_SYNTAX = json.JSONDecoder(parse_float=len, parse_int=len)

_SPACES = b" \t\r\n"
_GAP = re.compile(r"[ \t\r\n]*")
_MOST_COMMAS = 50 * LONGEST_BATCH  # msgspec would list millions of tiny entries before they are counted.


class BodyError(Exception):
    """The body as a whole is refused."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def single_event(body: bytes) -> bytes:
    text = _text(body)
    event = body.removeprefix(codecs.BOM_UTF8).strip(_SPACES)
    _check_syntax(text)
    if event.startswith(b"["):
        raise BodyError(422, "the body is an array: send one event here, or many to POST /v1/events:batch")
    if not event.startswith(b"{"):
        raise BodyError(422, "the body must be a JSON object")
    return event


def batch_entries(body: bytes) -> list[bytes]:
    text = _text(body)
    if body.count(b",") > _MOST_COMMAS:
        return _entries(text)
    try:
        entries = _QUICK_ENTRIES.decode(body.removeprefix(codecs.BOM_UTF8))
    except (msgspec.DecodeError, RecursionError):
        return _entries(text)
    if len(entries) > LONGEST_BATCH:
        _refuse_length()
    return list(map(bytes, entries))


def _text(body: bytes) -> str:
    if len(body) > LARGEST_BODY:
        raise BodyError(413, f"the body is larger than {LARGEST_BODY:,} bytes")
    try:
        return body.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        raise BodyError(400, f"the body is not UTF-8, at byte {error.start + 1:,}") from None


def _check_syntax(text: str) -> None:
    try:
        _SYNTAX.decode(text)
    except RecursionError:
        raise BodyError(422, f"the body is {TOO_DEEP}") from None
    except json.JSONDecodeError as error:
        problem = error.msg[0].lower() + error.msg[1:].removesuffix(" at")
        location = f"line {error.lineno}, column {error.colno}"
        raise BodyError(400, f"the body is not JSON: {problem} at {location}") from None


def _entries(text: str) -> list[bytes]:
    """Reads one entry at a time, to say what is wrong or to stop at the limit."""
    position = _after_gap(text, 0)
    if not text.startswith("[", position):
        _check_syntax(text)
        if text.startswith("{", position):
            raise BodyError(422, "the body is an object: send an array here, or one event to POST /v1/events")
        raise BodyError(422, "the body must be a JSON array of events")
    entries: list[bytes] = []
    with suppress(json.JSONDecodeError, RecursionError):  # The check below says what is wrong.
        while not entries or text.startswith(",", position):
            start = _after_gap(text, position + 1)
            _, end = _SYNTAX.raw_decode(text, start)
            if len(entries) == LONGEST_BATCH:
                _refuse_length()
            entries.append(text[start:end].encode())
            position = _after_gap(text, end)
    if text[position:].rstrip(" \t\r\n") != "]":
        _check_syntax(text)
    return entries


def _after_gap(text: str, position: int) -> int:
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _refuse_length() -> NoReturn:
    raise BodyError(413, f"the batch has more than {LONGEST_BATCH:,} events")
