"""Splits lines with Arrow, if each is one whole row. `records` reads all others, several times slower."""

import re
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from hitparade.events.arrays import bytes_of


class PlainLines(NamedTuple):
    raw: pa.Array
    columns: list[pa.Array]


def split_plain_lines(lines: list[str], separator: str, width: int) -> PlainLines | None:
    """Returns None if any line is blank, has another width, or has quotes that parsers read differently."""
    texts = pa.array(lines, pa.string())
    content = bytes_of(texts)
    raw = pc.ascii_rtrim(texts, "\r\n")
    # Arrow would drop a byte-order mark.
    if lines[0].startswith("\ufeff") or pc.match_substring_regex(raw, "[0-9A-Za-z]").false_count:
        return None
    if (content == ord('"')).any() and pc.match_substring_regex(raw, _well_quoted(separator)).false_count:
        return None
    names = list(map(str, range(width)))
    try:
        cells = csv.read_csv(
            pa.py_buffer(content),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(content) + 1),
            csv.ParseOptions(delimiter=separator),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    return PlainLines(raw, [column.combine_chunks() for column in cells.columns])


def _well_quoted(separator: str) -> str:
    """Matches a line without quotes, or one whose quotes are around whole cells."""
    mark = re.escape(separator)
    cell = rf'(?:"(?:[^"]|"")*"|[^" {mark}][^"{mark}]*)?'
    return rf'^(?:[^"]*|{cell}(?:{mark}{cell})*)$'
