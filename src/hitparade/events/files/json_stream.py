"""Reads a JSON file a value at a time, so that its size does not matter.

Streaming parsers such as ijson give neither a value's raw text, which a reject needs, nor its exact digits.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from hitparade.events.decoding import DECODER

LONGEST_VALUE = 10_000_000
DEEPEST_OUTLINE = 5

_CHUNK = 1 << 20
_GAP = re.compile(r"[\s,:]*")
_OUTLINE_ELEMENTS = 100


class BrokenJsonError(Exception):
    """What comes next is not valid JSON, or is longer than `LONGEST_VALUE`."""

    def __init__(self, rest: str, *, is_cut_off: bool = False) -> None:
        self.rest = rest
        self.is_cut_off = is_cut_off


class JsonStream:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._text = ""
        self._position = 0
        self._dropped = 0

    @property
    def characters_read(self) -> int:
        return self._dropped + self._position

    def peek(self) -> str:
        """Moves past spaces, commas and colons, and returns the next character. At the end there is none."""
        while True:
            self._position = _GAP.match(self._text, self._position).end()  # type: ignore[union-attr]
            if self._position < len(self._text) or not self._read_more():
                return self._text[self._position : self._position + 1]

    def skip(self, marks: str) -> bool:
        """Moves past the next character if it is one of these."""
        if is_next := bool((mark := self.peek()) and mark in marks):
            self._position += 1
        return is_next

    def value(self) -> tuple[str, Any]:
        """Returns the text and the value of what comes next."""
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._position)
            except (ValueError, RecursionError) as error:
                is_too_long = len(self._text) - self._position >= LONGEST_VALUE
                if not is_too_long and self._read_more():
                    continue
                is_cut_off = isinstance(error, json.JSONDecodeError) and "}" not in self._text[error.pos :]
                raise BrokenJsonError(
                    self._text[self._position :], is_cut_off=is_cut_off and not is_too_long
                ) from None
            if end + 2 < len(self._text) or not self._read_more():  # A number may go on in the next chunk.
                start = self._position
                self._position = end
                return self._text[start:end], value

    def elements(self) -> Iterator[tuple[str, Any]]:
        """Yields the elements of the list that comes next."""
        self.skip("[")
        while not self.skip("]"):
            yield self.value()

    def keys(self) -> Iterator[str]:
        """Yields the keys of the object that comes next. The caller reads each one's value."""
        self.skip("{")
        while not self.skip("}"):
            text, key = self.value()
            if not isinstance(key, str):
                raise BrokenJsonError(text)
            yield key

    def outline(self, depth: int = 0) -> Any:
        """Returns the value that comes next, with only the first elements of its outer lists."""
        if self.peek() == "[":
            return [value for number, (_, value) in enumerate(self.elements()) if number < _OUTLINE_ELEMENTS]
        if self.peek() == "{" and depth < DEEPEST_OUTLINE:
            return {key: self.outline(depth + 1) for key in self.keys()}
        return self.value()[1]

    def _read_more(self) -> bool:
        if more := self._file.read(_CHUNK):
            self._dropped += self._position
            self._text = self._text[self._position :] + more
            self._position = 0
        return bool(more)
