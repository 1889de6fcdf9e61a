"""Finds the header of a table, or makes up names for a table that has none."""

import re
from collections import Counter
from typing import NamedTuple

from hitparade.config.model import column_key
from hitparade.events.drafting.times import looks_like_time
from hitparade.events.files.delimited import SEPARATORS, first_lines
from hitparade.events.files.records import split_records
from hitparade.events.files.source import SourceFile
from hitparade.events.files.workbook import first_rows, opened

_Rows = list[list[str]]


class Table(NamedTuple):
    names: list[str]
    has_header: bool
    sheet: str | None
    """In a workbook of several sheets, this is the one with the most rows."""


def find_table(source: SourceFile) -> Table:
    sheet = None
    if source.kind == "workbook":
        with opened(source) as sheets:
            starts = {each.title.strip(): first_rows(each) for each in sheets}
        title = max(starts, key=lambda title: len(starts[title]), default="")
        rows = starts.get(title, [])
        sheet = title if len(starts) > 1 else None
    else:
        lines = first_lines(source)
        tables = ([cells for *_, cells in split_records(lines, mark) if cells] for mark in SEPARATORS)
        rows = max(tables, key=_regularity)
    rows = [[cell.strip() for cell in row] for row in rows if _filled(row)]
    if not (header := _header(rows)):
        return Table(_made_up_names(rows), False, sheet)
    # The readers refuse a name that two columns have.
    counts = Counter(map(column_key, header))
    return Table([name for name in header if column_key(name) and counts[column_key(name)] == 1], True, sheet)


def _regularity(rows: _Rows) -> tuple[int, int]:
    """The true separator gives the most rows one width, since a header has no decimal commas."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 0))


def _header(rows: _Rows) -> list[str]:
    """Returns the fullest row of words above the data. A title has fewer cells, or stands higher."""
    candidates = []
    fullest_data = 0
    for row in rows:
        if any(map(looks_like_time, row)):
            fullest_data = max(fullest_data, _filled(row))
        elif _filled(row) > fullest_data:
            candidates.append(row)
    best = max(reversed(candidates) if fullest_data else candidates, key=_words, default=[])
    return best if 2 * _filled(best) > fullest_data else []


def _made_up_names(rows: _Rows) -> list[str]:
    first = max(rows, key=lambda row: (len(row), _filled(row)), default=[])
    names = [f"column_{number}" for number in range(1, len(first) + 1)]
    # Last.fm's export is the common file with no header, and its values cannot tell a track from an album.
    if len(first) == 4 and re.fullmatch(r"\d\d? \w{3} \d{4},? \d\d:\d\d", first[3]):
        has_texts = all(any(re.search(r"[^\W\d]", "".join(row[n : n + 1])) for row in rows) for n in range(3))
        return ["artist", "album", "track", "time"] if has_texts else names
    return names


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _words(row: list[str]) -> int:
    return sum(bool(cell) and not cell[0].isdigit() for cell in row)
