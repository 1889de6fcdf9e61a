"""Reads CSV and TSV. The header is the first line that names the item and time columns."""

from collections.abc import Iterator
from itertools import islice
from operator import itemgetter

from hitparade.config.model import Deployment, column_key
from hitparade.errors import InputError
from hitparade.files.records import split_records
from hitparade.files.rows import Findings, Row, missing_columns, unreadable
from hitparade.files.source import Source

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_LINES = 1000


class _Header:
    def __init__(self, cells: list[str], source: Source, deployment: Deployment) -> None:
        keys = [column_key(cell) for cell in cells]
        self.width, self.keys, self.positions = len(cells), set(keys) - {""}, dict[str, int]()
        for name, field in deployment.fields.items():
            if key := next((key for key in field.keys if key in keys), None):
                if keys.count(key) > 1:
                    raise InputError(f"{source.path}: two columns are named '{key}'; rename or remove one")
                self.positions[name] = keys.index(key)
        # Each row gets one empty cell more, which stands in for the columns that the file lacks.
        self.pick = itemgetter(*(self.positions.get(name, -1) for name in deployment.fields))


def read_delimited(source: Source, deployment: Deployment, findings: Findings) -> Iterator[Row]:
    with source.open_text(newline="") as file:
        start = list(islice(file, _HEADER_WITHIN_LINES))
    if len(start) < _HEADER_WITHIN_LINES and not "".join(start).strip():
        return
    last_line, separator, names = _find_header(start, source, deployment)
    header, findings.separator = _Header(names, source, deployment), separator
    findings.fields.update(header.positions)
    findings.first_columns = [name.strip() for name in names]
    with source.open_text(newline="") as file:
        for number, text, cells in split_records(islice(file, last_line, None), separator, header.width):
            number, raw = last_line + number, text.rstrip("\r\n")
            if cells is None:
                yield unreadable(number, raw, "a quote opens and does not close", deployment)
            elif not "".join(cells).strip():
                continue
            elif column_key(cells[0]) in header.keys and not _lacking(cells, deployment):
                header = _Header(cells, source, deployment)  # of files joined end to end
                findings.fields.update(header.positions)
            elif len(cells) < header.width and raw == text:
                yield unreadable(number, raw, "the last line is cut off", deployment)
            elif "".join(cells[header.width :]).strip():
                yield unreadable(number, raw, "more cells than the header has", deployment)
            else:
                cells += [""] * (max(header.width - len(cells), 0) + 1)
                yield (number, raw, None, *header.pick(cells))


def _find_header(lines: list[str], source: Source, deployment: Deployment) -> tuple[int, str, list[str]]:
    """The header's last line, its separator and its cells."""
    closest: tuple[int, int, list[str]] = (-1, 0, [])
    for separator in sorted(_SEPARATORS, key=lambda mark: -"".join(lines[:20]).count(mark)):
        for number, text, cells in split_records(lines, separator):
            if cells is None:
                continue
            if not (lacking := _lacking(cells, deployment)):
                return number + len(text.encode().splitlines()) - 1, separator, cells
            if (-len(lacking), len(cells)) > closest[:2] or not closest[2]:
                closest = -len(lacking), len(cells), cells
    raise missing_columns(source, _lacking(closest[2], deployment), closest[2], deployment)


def _lacking(cells: list[str], deployment: Deployment) -> list[str]:
    keys = set(map(column_key, cells))
    return [name for name in deployment.required_fields if keys.isdisjoint(deployment.fields[name].keys)]
