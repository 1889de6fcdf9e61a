"""Writes numbers, rows and records as text, for boards and reports."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from typing import TextIO

from hitparade.core.clock import Instant, epoch_seconds
from hitparade.core.console import printable

WIDEST_CELL = 60
_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def exact_json(value: object) -> str:
    """Decimals are numbers with every digit, which `json` could only write through a float."""
    match value:
        case Decimal():
            return digits(value)
        case dict():
            return "{" + ", ".join(f"{exact_json(key)}: {exact_json(v)}" for key, v in value.items()) + "}"
        case list() | tuple():
            return "[" + ", ".join(map(exact_json, value)) + "]"
        case _:
            return json.dumps(value, ensure_ascii=False)


def write_json_array(members: Iterable[str], out: TextIO) -> None:
    separator = "[\n"
    for member in members:
        out.write(separator + member)
        separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def seconds(instant: Instant) -> Decimal:
    return Decimal(epoch_seconds(instant))


def digits(number: Decimal, separator: str = "") -> str:
    """Writes a number with no zeros at the end of its fraction. `normalize` would round a long number."""
    text = f"{number:{separator}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def csv_line(cells: Iterable[object], *, verbatim: bool = False) -> str:
    def text(cell: object) -> str:
        if isinstance(cell, str):
            return csv_cell(cell, verbatim=verbatim)
        return "" if cell is None else exact_json(cell)

    return ",".join(map(text, cells)) + "\n"


def aligned(rows: Sequence[Sequence[str]], alignments: str) -> list[str]:
    """Returns a table as indented lines. `alignments` has < or > for each column.

    Rich's tables wrap or crop a cell to fit the terminal. Here a long id stays whole and on its line, so that
    it can be copied or searched for.
    """
    from rich.cells import cell_len  # The client uses this module, and installs without Rich.

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(cell_len, column)), WIDEST_CELL) for column in zip(*cells, strict=True)]

    def padded(cell: str, width: int, alignment: str) -> str:
        gap = " " * (width - cell_len(cell))
        return cell + gap if alignment == "<" else gap + cell

    return [("  " + "  ".join(map(padded, row, widths, alignments))).rstrip() for row in cells]


def title(chart: str, window: str, dimensions: Mapping[str, str]) -> str:
    return printable("  ".join([chart, window, *(f"{name}={value}" for name, value in dimensions.items())]))


def csv_cell(text: str, *, verbatim: bool) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front, unless it is `verbatim`."""
    if not verbatim and text.startswith(_FORMULA_STARTS):
        text = "'" + text
    # The csv module would leave a carriage return unquoted when lines end in a line feed.
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
