"""Decodes one JSON text. Numbers with a fraction stay text, so money never passes through a float."""

import json
import re
from itertools import accumulate

import msgspec

DECODER = json.JSONDecoder(parse_float=str, parse_constant=str)

# msgspec is quicker. DECODER has the last word: it also takes NaN and half a surrogate pair.
_QUICK = msgspec.json.Decoder(float_hook=str)

# Both give up at a depth that depends on the caller's own, and a verdict must not.
_DEEPEST = 500
_NOT_BRACKETS = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[^"\[\]{}]++')
_STEPS = {"[": 1, "{": 1, "]": -1, "}": -1}


def decode(text: str) -> object:
    """Returns None if the text is not JSON."""
    if len(text) > _DEEPEST and is_deeper(text, _DEEPEST):
        return None
    try:
        return _QUICK.decode(text)
    except ValueError:
        try:
            return DECODER.decode(text)
        except ValueError:
            return None


def is_deeper(text: str, levels: int) -> bool:
    """Counts brackets in the text, since a repeated key can hide a value from the decoded object."""
    if text.count("{") + text.count("[") <= levels:
        return False
    return max(accumulate(map(_STEPS.__getitem__, _NOT_BRACKETS.sub("", text))), default=0) > levels


class UndecodableError(Exception):
    """Says what is wrong with a binary message without quoting it, so that equal faults count together."""
