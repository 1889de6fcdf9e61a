"""Splits delimited text into records. A stray quote costs its own line at most, never the lines after it.

The csv module reads each record that has a quote, and this module recovers from what it refuses. Neither it
nor pyarrow.csv can read a whole file: in both, a quote that never closes takes the lines after it, and
`"Weird Al" Yankovic` loses its quotes. pyarrow.csv also refuses a short row.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator

_LONGEST_CELL = 10_000_000


def split_records(
    lines: Iterable[str], separator: str, width: int | None = None
) -> Iterator[tuple[int, int, str, list[str] | None]]:
    """Yields each record's first and last line number, text and cells. An open quote leaves it no cells."""
    csv.field_size_limit(_LONGEST_CELL)
    unread = iter(lines)
    put_back = deque[str]()
    taken = list[str]()

    def take() -> Iterator[str]:
        while line := put_back.popleft() if put_back else next(unread, ""):
            taken.append(line)
            yield line

    number = 1
    for line in take():
        cells: list[str] | None
        if '"' not in line:
            cells = line.rstrip("\r\n").split(separator)
        else:
            put_back.appendleft(taken.pop())
            cells = _strict_cells(take(), separator)
            # Two stray quotes can pair up, around lines that are whole rows in themselves.
            are_rows = len(taken) > 1 and all(text.count(separator) + 1 == width for text in taken)
            if cells is None or are_rows:
                put_back.extendleft(reversed(taken[1:]))
                del taken[1:]
                cells = _lenient_cells(line.rstrip("\r\n"), separator)
        yield number, number + len(taken) - 1, "".join(taken), cells
        number += len(taken)
        taken.clear()


def _strict_cells(lines: Iterator[str], separator: str) -> list[str] | None:
    try:
        return next(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return None


def _lenient_cells(line: str, separator: str) -> list[str] | None:
    """Removes the quotes around a whole cell. Any others are text, as in: "Weird Al" Yankovic."""
    mark = re.escape(separator)
    cells = []
    for quoted, plain in re.findall(rf'(?: *"((?:[^"]|"")*+)" *|([^{mark}]*)){mark}', line + separator):
        # TSV has no quoting of its own, so there a lone quote is text too.
        if separator != "\t" and plain.lstrip().startswith('"') and plain.count('"') % 2:
            return None
        cells.append(plain or quoted.replace('""', '"'))
    return cells
