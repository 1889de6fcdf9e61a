"""Defines the rows that every reader gives: a text column for each source, and where each row came from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

import pyarrow as pa

from hitparade.config.model import Deployment, column_key
from hitparade.core.errors import InputError
from hitparade.events.files.names import nearest_name
from hitparade.events.files.source import SourceFile

BATCH_ROWS = 50_000
_BATCH_CHARACTERS = 64_000_000

TextRow: TypeAlias = Sequence[str | int | None]
"""Holds a row's number, its raw text, why it cannot be read (or None), and then each source's text."""


@dataclass
class Findings:
    """Holds what a reader learns about a file on the way."""

    sources: set[str] = field(default_factory=set)
    """The file has a column or a key for these of the deployment's `sources`."""
    partitioned: set[str] = field(default_factory=set)
    """The names of the file's folders give these."""
    first_columns: list[str] = field(default_factory=list)
    separator: str | None = None


def row_schema(columns: Iterable[str]) -> pa.Schema:
    text = [(name, pa.string()) for name in ("_raw", "_problem", *columns)]
    return pa.schema([("log_offset", pa.int64()), *text])


def unreadable(number: int, raw: str, problem: str, deployment: Deployment) -> TextRow:
    return (number, raw, problem, *[None] * len(deployment.sources))


def in_batches(rows: Iterable[TextRow], deployment: Deployment) -> Iterator[pa.RecordBatch]:
    schema = row_schema(deployment.sources)
    remaining = iter(rows)
    while batch := list(_next_batch(remaining)):
        yield pa.record_batch(list(zip(*batch, strict=True)), schema=schema)


def _next_batch(rows: Iterator[TextRow]) -> Iterator[TextRow]:
    """Ends the batch early if the rows are long, since a small packed file can hold gigabytes of them."""
    characters = 0
    for row in islice(rows, BATCH_ROWS):
        yield row
        characters += len(str(row[1]))
        if characters > _BATCH_CHARACTERS:
            return


def missing_columns(
    source: SourceFile, lacking: list[str], found: list[str], deployment: Deployment
) -> InputError:
    keys = set(map(column_key, found))
    fields = [deployment.fields[name] for name in lacking]
    columns = [column for field in fields for column in field.parts or [field.source]]
    absent = [column for column in columns if column_key(column) not in keys]
    wanted = " or ".join(f"'{column}'" for column in absent)
    seen = f" It has: {', '.join(name.strip()[:40] for name in found[:30])}." if found else ""
    paths = [column[:end] for column in absent for end, mark in enumerate(column) if mark == "."]
    if not deployment.each and (path := next((path for path in paths if column_key(path) in keys), None)):
        advice = f"If {path} is a list, add `each: {path}` to the deployment."
        return InputError(f"{source.path}: no column is named {wanted}.{seen} {advice}")
    if source.kind in ("delimited", "workbook") and any(re.match(r"\s*\d", name) for name in found):
        seen += " If it has no header line, list its columns under `header`."
    name = nearest_name(deployment.fields[lacking[0]], found[:1000], deployment) or "NAME"
    return InputError(
        f"{source.path}: no column is named {wanted}.{seen} "
        f"If the file calls it something else, say so in the deployment, as in "
        f"`columns: {{{lacking[0]}: {name.strip()[:200]}}}`."
    )
