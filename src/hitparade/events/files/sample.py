"""Reads the first rows of a file that no deployment describes yet."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow.parquet as pq

from hitparade.config.loader import load_deployment
from hitparade.config.model import DEFAULT_ENCODING, Field, column_key
from hitparade.core.errors import InputError
from hitparade.events.files.delimited import SEPARATORS, first_lines
from hitparade.events.files.header import HEADER_WITHIN_LINES
from hitparade.events.files.json_text import json_records
from hitparade.events.files.names import value_paths
from hitparade.events.files.parquet import single_valued
from hitparade.events.files.records import split_records
from hitparade.events.files.rows import Findings
from hitparade.events.files.source import SourceFile, find_files
from hitparade.events.files.staging import explained, read_rows
from hitparade.events.files.workbook import first_rows, opened

_MOST_COLUMNS = 200
_ROWS = 10_000


def read_sample(argument: str, encoding: str = DEFAULT_ENCODING) -> tuple[Path, dict[str, list[str]], int]:
    """Returns the file, the values that each column has, and the number of rows."""
    path = find_files([argument])[0][0]
    with explained(path):
        source = SourceFile.inspect(path, encoding)
        names, sheets = _columns(source)
        names = list({column_key(name): name.strip() for name in names if name.strip()}.values())
        if not 2 <= len(names) <= _MOST_COLUMNS:
            raise InputError(
                f"{path}: a sample needs from 2 to {_MOST_COLUMNS} named columns, and has {len(names)}"
            )
        keys = ["item_id", *(f"column_{number}" for number in range(1, len(names)))]
        sources = dict(zip(keys, names, strict=True))
        fields = {key: Field(key, "string", name, (column_key(name),)) for key, name in sources.items()}
        everything = replace(load_deployment("counters"), fields=fields, sheets=sheets)
        if (batch := next(read_rows(source, everything, Findings()), None)) is None:
            raise InputError(f"{path}: the file has no rows")
    batch = batch.slice(0, _ROWS)
    values = {
        name: [text.strip() for text in batch[key].to_pylist() if text and text.strip()]
        for key, name in sources.items()
    }
    return path, values, len(batch)


def _columns(source: SourceFile) -> tuple[list[str], tuple[str, ...]]:
    """Returns the names of the columns and, for a workbook, the sheet that has the most rows."""
    if source.kind == "parquet":
        with source.open_bytes() as file:
            return single_valued(pq.ParquetFile(file).schema_arrow), ()
    if source.kind == "workbook":
        with opened(source) as sheets:
            starts = {sheet.title.strip(): first_rows(sheet) for sheet in sheets}
            title = max(starts, key=lambda title: len(starts[title]))
        return _header(starts[title]), (title,)
    if source.kind == "delimited":
        lines = first_lines(source)
        tables = ([cells for *_, cells in split_records(lines, mark) if cells] for mark in SEPARATORS)
        return _header(max(tables, key=lambda rows: sum(map(len, rows)))), ()
    records = islice(json_records(source), HEADER_WITHIN_LINES)
    return [path for *_, value in records if type(value) is dict for path in value_paths(value)], ()


def _header(rows: list[list[str]]) -> list[str]:
    """Returns the fullest row in which no cell starts with a digit. A title has fewer cells."""
    named = (row for row in rows if not any(cell.strip()[:1].isdigit() for cell in row))
    best = max(named, key=_filled, default=[])
    return best if _filled(best) > 1 else max(rows, key=_filled, default=[])


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)
