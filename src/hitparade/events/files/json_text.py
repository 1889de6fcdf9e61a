"""Reads JSON Lines, JSON arrays, and lists that an object wraps."""

from collections.abc import Iterator

import pyarrow as pa

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.events.arrays import gathered
from hitparade.events.decoding import decode
from hitparade.events.files.json_stream import LONGEST_VALUE, BrokenJsonError, JsonStream
from hitparade.events.files.names import value_paths
from hitparade.events.files.rows import BATCH_ROWS, Findings, row_schema
from hitparade.events.files.source import SourceFile
from hitparade.events.files.wrappers import Wrapper, find_wrapper
from hitparade.events.records import Record, record_texts

_CHUNK = 1 << 20
_BATCH_BYTES = 16_000_000


def read_json(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[pa.RecordBatch]:
    for table in gathered(_parts(source, deployment, findings), BATCH_ROWS, _BATCH_BYTES):
        yield pa.concat_batches(table.to_batches())


def _parts(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[pa.RecordBatch]:
    first_row = 1
    for numbers, texts, named in record_texts(
        json_records(source, find_wrapper(source, deployment)), deployment
    ):
        findings.sources |= named
        if not findings.first_columns:
            first = next(filter(None, (list(value_paths(raw.as_py())) for raw in texts["_raw"])), [])
            findings.first_columns = first
        # A row with no id is known by its number, so each element needs its own.
        offsets = pa.arange(first_row, first_row + len(numbers)) if deployment.each else numbers
        yield pa.record_batch({"log_offset": offsets, **texts}, row_schema(deployment.sources))
        first_row += len(numbers)


def json_records(source: SourceFile, wrapper: Wrapper | None = None) -> Iterator[Record]:
    with source.open_text(newline="") as file:
        start = file.read(_CHUNK)
    with source.open_text(newline="\r" if "\r" in start and "\n" not in start else "\n") as file:
        if wrapper or source.kind == "json values":
            stream = JsonStream(file)
            yield from _numbered(wrapper.records(stream) if wrapper else _values(stream), source)
            return
        for number, line in enumerate(file, start=1):
            if raw := line.strip().lstrip("\ufeff"):
                raw = raw[:-1] if raw[-1] == "," and type(decode(raw[:-1])) is dict else raw
                yield number, raw, decode(raw)


def _values(stream: JsonStream) -> Iterator[tuple[str, object]]:
    """Yields the values of one or more arrays, or values that simply follow each other."""
    while mark := stream.peek():
        if mark in "[]":
            stream.skip(mark)
        else:
            yield stream.value()


def _numbered(values: Iterator[tuple[str, object]], source: SourceFile) -> Iterator[Record]:
    number = 0
    try:
        for number, (raw, value) in enumerate(values, start=1):
            yield number, raw, value
    except BrokenJsonError as error:
        if not error.is_cut_off:
            raise InputError(
                f"{source.path}: element {number + 1} is not valid JSON, or is longer than "
                f"{LONGEST_VALUE:,} characters: {error.rest[:60]!r}"
            ) from None
        yield number + 1, error.rest, None
