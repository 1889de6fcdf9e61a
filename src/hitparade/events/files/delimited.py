"""Reads CSV and TSV."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import TextIO

import pyarrow as pa

from hitparade.config.model import Deployment
from hitparade.events.files.header import HEADER_WITHIN_LINES, Header, lacking, no_header
from hitparade.events.files.plain_lines import split_plain_lines
from hitparade.events.files.records import split_records
from hitparade.events.files.rows import Findings, TextRow, in_batches, missing_columns, unreadable
from hitparade.events.files.source import SourceFile

SEPARATORS = ",;\t|"

_BLOCK_CHARACTERS = 3_000_000


def read_delimited(
    source: SourceFile, deployment: Deployment, findings: Findings
) -> Iterator[pa.RecordBatch]:
    start = first_lines(source)
    if len(start) < HEADER_WITHIN_LINES and not "".join(start).strip():
        return
    last_line, separator, names = _find_header(start, source, deployment)
    findings.separator = separator
    findings.first_columns = [name.strip() for name in names]
    with source.open_text(newline="") as file:
        for _ in range(last_line):
            file.readline()
        yield from _Table(file, last_line, names, source, deployment, findings).batches()


class _Table:
    """Reads the lines below a header, a block at a time. A block with any odd line is read row by row."""

    def __init__(
        self,
        file: TextIO,
        last_line: int,
        names: list[str],
        source: SourceFile,
        deployment: Deployment,
        findings: Findings,
    ) -> None:
        self._file = file
        self._last_line = last_line
        """This is the number of the last line that has become a row, or was passed over."""
        self._taken = last_line
        """This is the number of the last line that was taken from the file."""
        self._source = source
        self._deployment = deployment
        self._findings = findings
        self._separator = str(findings.separator)
        self._width = len(names)
        self._use_header(names)

    def batches(self) -> Iterator[pa.RecordBatch]:
        while block := self._file.readlines(_BLOCK_CHARACTERS):
            self._taken += len(block)
            plain = split_plain_lines(block, self._separator, self._header.width)
            if plain and not self._header.may_be_among(plain.columns[0]):
                yield self._header.rows(self._last_line + 1, plain)
                self._last_line = self._taken
            else:
                yield from in_batches(self._rows(block), self._deployment)

    def _use_header(self, names: list[str]) -> None:
        self._header = Header(names, self._source, self._deployment)
        self._findings.sources.update(self._header.positions)

    def _further_lines(self) -> Iterator[str]:
        while line := self._file.readline():
            self._taken += 1
            yield line

    def _rows(self, block: list[str]) -> Iterator[TextRow]:
        """Reads past the block's end for as long as a quoted cell goes on."""
        before = self._last_line
        records = split_records(chain(block, self._further_lines()), self._separator, self._width)
        for first, last, text, cells in records:
            if row := self._row(before + first, text, cells):
                yield row
            self._last_line = before + last
            if self._last_line == self._taken:
                return

    def _row(self, number: int, text: str, cells: list[str] | None) -> TextRow | None:
        header = self._header
        raw = text.rstrip("\r\n")
        if cells is None:
            return unreadable(number, raw, "a quote opens and does not close", self._deployment)
        if not (cells[0].strip() or "".join(cells).strip()):
            return None
        if header.is_replaced_by(cells):
            self._use_header(cells)
            return None
        if len(cells) < header.width and raw == text:
            return unreadable(number, raw, "the last line is cut off", self._deployment)
        if len(cells) > header.width and "".join(cells[header.width :]).strip():
            return unreadable(number, raw, "more cells than the header has", self._deployment)
        return header.row(number, raw, cells)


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
        for _, last_line, _, cells in split_records(lines, separator):
            if cells is not None and not lacking(cells, source, deployment):
                return last_line, separator, cells
            others += [cells] if cells else []
    raise no_header(others, source, deployment)
