"""Reads JSON Lines and JSON arrays."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import TextIO

import pyarrow as pa

from hitparade.config.model import Deployment
from hitparade.core.errors import InputError
from hitparade.events.decoding import DECODER, decode
from hitparade.events.files.names import value_paths
from hitparade.events.files.rows import BATCH_ROWS, Findings, row_schema
from hitparade.events.files.source import SourceFile
from hitparade.events.json_fields import RECORDS_AT_ONCE, field_texts

_CHUNK = 1 << 20
_LONGEST_ELEMENT = 10_000_000
_BETWEEN_ELEMENTS = re.compile(r"[\s,\[\]]*")


def read_json(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[pa.RecordBatch]:
    parts = _parts(source, deployment, findings)
    while batch := list(islice(parts, BATCH_ROWS // RECORDS_AT_ONCE)):
        yield pa.concat_batches(batch)


def _parts(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[pa.RecordBatch]:
    records = json_records(source)
    while part := list(islice(records, RECORDS_AT_ONCE)):
        numbers, raws, values = zip(*part, strict=True)
        texts, named = field_texts(values, deployment)
        findings.fields |= named
        if not findings.first_columns:
            first = next((value for value in values if value and type(value) is dict), {})
            findings.first_columns = list(value_paths(first))
        yield pa.record_batch({"log_offset": numbers, "_raw": raws, **texts}, row_schema(deployment))


def json_records(source: SourceFile) -> Iterator[tuple[int, str, object]]:
    with source.open_text(newline="") as file:
        start = file.read(_CHUNK)
    with source.open_text(newline="\r" if "\r" in start and "\n" not in start else "\n") as file:
        if source.kind == "json values":
            yield from _elements(file, source)
            return
        for number, line in enumerate(file, start=1):
            if raw := line.strip().lstrip("\ufeff"):
                raw = raw[:-1] if raw[-1] == "," and type(decode(raw[:-1])) is dict else raw
                yield number, raw, decode(raw)


def _elements(file: TextIO, source: SourceFile) -> Iterator[tuple[int, str, object]]:
    """Yields the values of one or more arrays, or values that simply follow each other."""
    text = ""
    position = 0
    number = 0
    while True:
        position = _BETWEEN_ELEMENTS.match(text, position).end()  # type: ignore[union-attr]
        try:
            value, end = DECODER.raw_decode(text, position)
        except (ValueError, RecursionError) as error:
            rest = text[position:]
            more = file.read(_CHUNK)
            if more and len(rest) < _LONGEST_ELEMENT:
                text = rest + more
                position = 0
                continue
            if not rest:
                return
            is_cut_off = isinstance(error, json.JSONDecodeError) and "}" not in text[error.pos :]
            if more or not is_cut_off:
                raise InputError(
                    f"{source.path}: element {number + 1} is not valid JSON, or is longer than "
                    f"{_LONGEST_ELEMENT:,} characters: {rest[:60]!r}"
                ) from None
            yield number + 1, rest, None
            return
        number += 1
        yield number, text[position:end], value
        position = end
