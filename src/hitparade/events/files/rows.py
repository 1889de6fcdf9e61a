"""Defines the rows that every reader gives: a text column for each field, and where each row came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import TypeAlias

import pyarrow as pa

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.events.files.names import nearest_name
from hitparade.events.files.source import SourceFile

BATCH_ROWS = 50_000
_BATCH_CHARACTERS = 64_000_000

TextRow: TypeAlias = Sequence[str | int | None]
"""Holds a row's number, its raw text, why it cannot be read (or None), and then each field's text."""


@dataclass
class Findings:
    """Holds what a reader learns about a file on the way."""

    fields: set[str] = field(default_factory=set)
    first_columns: list[str] = field(default_factory=list)
    separator: str | None = None


def row_schema(deployment: Deployment) -> pa.Schema:
    text = [(name, pa.string()) for name in ("_raw", "_problem", *deployment.fields)]
    return pa.schema([("log_offset", pa.int64()), *text])


def unreadable(number: int, raw: str, problem: str, deployment: Deployment) -> TextRow:
    return (number, raw, problem, *[None] * len(deployment.fields))


def in_batches(rows: Iterable[TextRow], deployment: Deployment) -> Iterator[pa.RecordBatch]:
    schema = row_schema(deployment)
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
    wanted = " or ".join(f"'{deployment.fields[name].source}'" for name in lacking)
    seen = f" It has: {', '.join(name.strip()[:40] for name in found[:30])}." if found else ""
    name = nearest_name(deployment.fields[lacking[0]], found[:1000], deployment) or "NAME"
    return InputError(
        f"{source.path}: no column is named {wanted}.{seen} "
        f"If the file calls it something else, say so in the deployment, as in "
        f"`columns: {{{lacking[0]}: {name.strip()[:200]}}}`."
    )
