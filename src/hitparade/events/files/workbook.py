"""Reads .xlsx, a row at a time. Cells become the text of their values, whatever their format shows."""

import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from typing import IO, Any

from hitparade.config.model import Deployment
from hitparade.core.console import note
from hitparade.core.errors import InputError, unknown
from hitparade.events.files.header import HEADER_WITHIN_LINES, Header, lacking, no_header
from hitparade.events.files.rows import Findings, TextRow, unreadable
from hitparade.events.files.source import SourceFile
from hitparade.events.files.workbook_parts import LARGEST_ROW, MOST_ROWS, BoundedArchive, TooLarge

LARGEST_WORKBOOK = 1_000_000_000
"""A workbook may unpack to this many bytes."""

_CHUNK = 1 << 20
_FORMULA_ERROR = re.compile(r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)")
_UNCALCULATED = re.compile(rb'<c r="(\w+)"(?![^>]*t="str")[^>]*><f[^<]*(?:</f>|/>)(?:<v ?/>|<v></v>)?</c>')


def read_workbook(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[TextRow]:
    findings.separator = ","  # A number may also be stored as text.
    with opened(source) as sheets:
        for index, sheet in enumerate(_with_events(sheets, source, deployment)):
            _require_values(sheet, source)
            header = Header(list(deployment.header), source, deployment) if deployment.header else None
            if header:
                findings.first_columns = list(deployment.header)
                findings.sources.update(header.positions)
            for number, values in enumerate(_values(sheet), start=index * MOST_ROWS + 1):
                cells = _texts(values)
                if not cells:
                    continue
                is_header = header.is_replaced_by(cells) if header else not lacking(cells, source, deployment)
                if is_header:
                    header = Header(cells, source, deployment)
                    findings.first_columns = cells
                    findings.sources.update(header.positions)
                elif header:
                    yield _row(number, values, cells, header, deployment)


@contextmanager
def opened(source: SourceFile) -> Iterator[list[Any]]:
    """Opens the workbook, and yields its sheets."""
    from openpyxl.reader.excel import ExcelReader

    with source.open_bytes() as file, warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="openpyxl")  # It warns of styles that it drops.
        try:
            _require_workbook(file, source)
            reader = ExcelReader(file, read_only=True, data_only=True, keep_links=False)
            with BoundedArchive(file) as reader.archive:
                reader.read()
                yield list(reader.wb.worksheets)
        except InputError:
            raise
        except TooLarge as error:
            raise InputError(f"{source.path}: {error}. Remove that, or save the events as CSV.") from None
        except Exception as error:  # openpyxl lets through whatever a damaged part causes.
            raise InputError(f"{source.path}: cannot read the workbook: {str(error)[:200]}") from None


def first_rows(sheet: Any) -> list[list[str]]:
    return [_texts(values) for values in islice(_values(sheet), HEADER_WITHIN_LINES)]


def _require_workbook(file: IO[bytes], source: SourceFile) -> None:
    with zipfile.ZipFile(file) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(
                f"{source.path}: the file is a zip archive and no .xlsx; unpack it, or save it as CSV"
            )
        if sum(part.file_size for part in archive.infolist()) > LARGEST_WORKBOOK:
            raise InputError(f"{source.path}: a workbook may unpack to 1 GB at most; save it as CSV")


def _with_events(sheets: list[Any], source: SourceFile, deployment: Deployment) -> list[Any]:
    by_name = {sheet.title.strip(): sheet for sheet in sheets}
    for name in deployment.sheets:
        if name not in by_name:
            raise InputError(f"{source.path}: {unknown('sheet', name, by_name)}")
    named = [by_name[name] for name in deployment.sheets]
    starts = {sheet: first_rows(sheet) for sheet in named or sheets}
    stated = list(deployment.header)
    found = [
        sheet
        for sheet, rows in starts.items()
        if any(row and not lacking(stated or row, source, deployment) for row in rows)
    ]
    if not found or len(found) < len(named):
        raise no_header(
            (row for sheet in starts if sheet not in found for row in starts[sheet]), source, deployment
        )
    if len(found) > 1 and not named:
        raise InputError(
            f"{source.path}: several sheets hold events, and one may be a copy. Add those that count to the "
            f"deployment, as in `sheets: {[sheet.title for sheet in found]}`."
        )
    if others := [sheet.title for sheet, rows in starts.items() if sheet not in found and any(rows)]:
        note(f"{source.path}: passed over sheets that lack the item or the time: {', '.join(others)}.")
    return found


def _require_values(sheet: Any, source: SourceFile) -> None:
    """Refuses formulas that a program wrote with no values, since they would read as empty cells."""
    with sheet._get_source() as part:
        text = b""
        while chunk := part.read(_CHUNK):
            if match := _UNCALCULATED.search(text := text[-10_000:] + chunk):
                raise InputError(
                    f"{source.path}: the formula in {sheet.title}!{match[1].decode()} has never been "
                    "calculated. Open the workbook in a spreadsheet program, and save it."
                )


def _values(sheet: Any) -> Iterator[tuple[object, ...]]:
    """Yields each row, and measures it again: a text that is stored once may show in any number of cells."""
    sheet.reset_dimensions()  # Some programs state too few rows.
    total = 0
    for number, values in enumerate(islice(sheet.iter_rows(values_only=True), MOST_ROWS), start=1):
        size = len(values) + sum(len(value) for value in values if isinstance(value, str))
        total += size
        if size > LARGEST_ROW:
            raise TooLarge(f"row {number} of {sheet.title} holds over {LARGEST_ROW:,} characters")
        if total > LARGEST_WORKBOOK:
            raise TooLarge(f"the cells of {sheet.title} hold over {LARGEST_WORKBOOK:,} characters")
        yield values


def _texts(values: tuple[object, ...]) -> list[str]:
    cells = [_text(value) for value in values]
    while cells and not cells[-1].strip():
        cells.pop()
    return cells


def _text(value: object) -> str:
    if isinstance(value, float) and abs(value) >= 1e15:  # As in CSV, a rounded id is then refused.
        return f"{value:.14E}"
    if isinstance(value, float):  # A spreadsheet has 15 digits, and the rest is noise.
        return format(Decimal(f"{value:.15g}"), "f")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        return f"a duration, {value}"
    return "" if value is None else str(value)


def _row(
    number: int, values: tuple[object, ...], cells: list[str], header: Header, deployment: Deployment
) -> TextRow:
    raw = "\t".join(cells)
    for name, position in header.positions.items():
        field = deployment.sources[name]
        text = cells[position] if position < len(cells) else ""
        if _FORMULA_ERROR.fullmatch(text):
            return unreadable(number, raw, f"{field.source} holds a formula's error", deployment)
        if text and isinstance(values[position], timedelta) and _is_part_of_time(name, deployment):
            cells[position] = str(values[position])  # A time of day may be formatted as a duration.
        is_number = field.type in ("integer", "decimal")
        if is_number and re.fullmatch(r"-?\d+\.\d+", text) and isinstance(values[position], float):
            cells[position] += "e0"  # Then the decimal mark of the text cells does not apply to it.
    return header.row(number, raw, cells)


def _is_part_of_time(source: str, deployment: Deployment) -> bool:
    name, is_part, _ = source.partition("#")
    return bool(is_part) and deployment.fields[name].type == "timestamp"
