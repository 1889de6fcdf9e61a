"""Reads CSV and TSV."""

from collections.abc import Iterator
from itertools import islice

from hitparade.config.model import Deployment
from hitparade.events.files.header import HEADER_WITHIN_LINES, Header, lacking, no_header
from hitparade.events.files.records import split_records
from hitparade.events.files.rows import Findings, TextRow, missing_columns, unreadable
from hitparade.events.files.source import SourceFile

SEPARATORS = ",;\t|"


def read_delimited(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[TextRow]:
    start = first_lines(source)
    if len(start) < HEADER_WITHIN_LINES and not "".join(start).strip():
        return
    last_line, separator, names = _find_header(start, source, deployment)
    header = Header(names, source, deployment)
    findings.separator = separator
    findings.sources.update(header.positions)
    findings.first_columns = [name.strip() for name in names]
    with source.open_text(newline="") as file:
        for number, text, cells in split_records(islice(file, last_line, None), separator, header.width):
            number = last_line + number
            raw = text.rstrip("\r\n")
            if cells is None:
                yield unreadable(number, raw, "a quote opens and does not close", deployment)
            elif len(cells) == header.width and cells[0].strip() and not header.is_replaced_by(cells):
                yield header.row(number, raw, cells)  # Nearly every row is such, and is spared the rest.
            elif not "".join(cells).strip():
                continue
            elif header.is_replaced_by(cells):
                header = Header(cells, source, deployment)
                findings.sources.update(header.positions)
            elif len(cells) < header.width and raw == text:
                yield unreadable(number, raw, "the last line is cut off", deployment)
            elif "".join(cells[header.width :]).strip():
                yield unreadable(number, raw, "more cells than the header has", deployment)
            else:
                yield header.row(number, raw, cells)


def first_lines(source: SourceFile) -> list[str]:
    """Returns the lines among which the header must be."""
    with source.open_text(newline="") as file:
        return list(islice(file, HEADER_WITHIN_LINES))


def _find_header(lines: list[str], source: SourceFile, deployment: Deployment) -> tuple[int, str, list[str]]:
    """Returns the header's last line, its separator and its cells. A stated `header` is on no line."""
    separators = sorted(SEPARATORS, key=lambda mark: -"".join(lines[:20]).count(mark))
    if names := list(deployment.header):
        if absent := lacking(names, source, deployment):
            raise missing_columns(source, absent, names, deployment)

        def fitting_rows(mark: str) -> int:
            return sum(len(cells or ()) == len(names) for *_, cells in split_records(lines, mark))

        return 0, max(separators, key=fitting_rows), names
    others = []
    for separator in separators:
        for number, text, cells in split_records(lines, separator):
            if cells is not None and not lacking(cells, source, deployment):
                return number + len(text.encode().splitlines()) - 1, separator, cells
            others += [cells] if cells else []
    raise no_header(others, source, deployment)
