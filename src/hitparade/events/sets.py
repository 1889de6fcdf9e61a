"""Reads the text of a set. Every reader gives a list as its JSON, so one set of rules cleans them all."""

import ast
import re
from contextlib import suppress
from typing import NamedTuple

import pyarrow as pa

from hitparade.config.model import Field
from hitparade.events.arrays import one_by_one
from hitparade.events.decoding import decode
from hitparade.events.values import as_label, as_string
from hitparade.schemas.events import LARGEST_SET, LONGEST_KEY, SPACES

SET = pa.list_(pa.string())

_ESCAPE = r"""\\[\\'"nrtxuU]"""
_QUOTED = rf"""(?:'(?:[^'\\]|{_ESCAPE})*+'|"(?:[^"\\]|{_ESCAPE})*+")"""
_PYTHON_LIST = re.compile(rf"\[(?:(?:{_QUOTED}|None)(?:,?\s+|,)?)++\]")
_POSTGRES_VALUE = r""""(?:[^"\\]|\\.)*+"|[^"{},\\]++"""
_POSTGRES_ARRAY = re.compile(rf"\{{(?:(?:{_POSTGRES_VALUE})(?:,(?:{_POSTGRES_VALUE}))*+)?\}}")
_UNQUOTED_LIST = re.compile(r"\[[^][]*,[^][]*\]")
_SURROGATE = re.compile("[\ud800-\udfff]")
_READING = pa.struct({"values": SET, "problem": pa.string()})


class SetReading(NamedTuple):
    values: list[str] | None
    """These are in the order of their first appearance. An empty set is None."""
    problem: str | None = None
    """These words follow the column's name."""


def read_sets(texts: pa.Array, field: Field, *, is_key: bool) -> tuple[pa.Array, pa.Array]:
    """Returns the values and the problem of each trimmed text."""
    values, problems = one_by_one(lambda text: read_set(text, field, is_key=is_key), _READING)(
        texts
    ).flatten()
    return values, problems


def read_set(text: str, field: Field, *, is_key: bool = False) -> SetReading:
    if (elements := _elements(text)) is None:
        return SetReading(
            None, "is a list without quotes, in which a comma may be part of a value: write it as JSON"
        )
    if any(type(element) in (list, dict) for element in elements):
        return SetReading(None, "has an object or an inner list, and a set holds only plain values")
    texts = [str(each).lower() if type(each) is bool else str(each) for each in elements if each is not None]
    if field.mark:
        texts = [part for each in texts for part in each.split(field.mark)]
    cleaned = as_label if field.value_type == "label" else as_string
    values = list(dict.fromkeys(cleaned(part) for each in texts if (part := each.strip(SPACES))))
    if len(values) > LARGEST_SET:
        return SetReading(None, f"has more than {LARGEST_SET:,} values")
    if is_key and any(len(value) > LONGEST_KEY for value in values):
        return SetReading(None, f"has a value that is longer than {LONGEST_KEY:,} characters")
    if any(map(_SURROGATE.search, values)):
        return SetReading(None, "has half of a Unicode surrogate pair")
    return SetReading(values or None)


def _elements(text: str) -> list[object] | None:
    if _POSTGRES_ARRAY.fullmatch(text):
        values = (each for each in re.findall(_POSTGRES_VALUE, text) if each != "NULL")
        return [re.sub(r'\\(.)|"', r"\1", each) for each in values]
    if text.startswith(("[", "{")) and (value := decode(text)) is not None:
        return value if type(value) is list else [value]
    if _PYTHON_LIST.fullmatch(
        text
    ):  # pandas writes a list into a cell in this way, and an array with no commas.
        with suppress(SyntaxError, ValueError):
            return list(map(ast.literal_eval, re.findall(_QUOTED, text)))
    return None if _UNQUOTED_LIST.fullmatch(text) else [text]
