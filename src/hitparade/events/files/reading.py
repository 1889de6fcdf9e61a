"""Reads one file of any format into rows with the text of each field."""

from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import ELEMENT, Deployment, column_key
from hitparade.core.console import counted, note, warn
from hitparade.core.errors import InputError
from hitparade.events.arrays import NO_TEXT, has_values, with_columns
from hitparade.events.deletes import count_deletes, without_deletes
from hitparade.events.files.delimited import read_delimited
from hitparade.events.files.fill_down import filler
from hitparade.events.files.footers import Footers
from hitparade.events.files.json_text import read_json
from hitparade.events.files.parquet import read_parquet
from hitparade.events.files.rows import Findings, in_batches, missing_columns, row_schema
from hitparade.events.files.source import SourceFile
from hitparade.events.files.workbook import read_workbook
from hitparade.events.ids import is_of_element
from hitparade.events.joining import fields_among, joined
from hitparade.events.json_fields import NOT_SINGLE
from hitparade.events.passing import EMPTY_LIST, PASSED_OVER, take_passed_over

_LIST = r"""(?s)^\[\s*(?:".*"|'.*'|\{.*\}|\d+(?:,\s*\d+)+)?\s*\]\s*$"""


def read_rows(
    source: SourceFile, deployment: Deployment, findings: Findings, within: Path
) -> Iterator[pa.RecordBatch]:
    """Yields rows of the deployment's `text_columns`. `within` is a folder for temporary files."""
    passed = Counter[str]()
    has_rows = False
    for batch in _without_footers(
        _field_rows(source, deployment, findings, within), source, deployment, findings
    ):
        batch = _without_passed_over(batch, passed)
        has_rows |= len(batch) > count_deletes(batch)  # A file of deletes may have only their keys.
        if findings.separator:
            batch = _with_lists_rejected(batch, source, deployment)
        elif source.is_json and is_of_element(["item_id"], deployment):
            batch = _without_listless(batch, passed)
        yield batch
    if has_rows:
        _require_columns(source, deployment, findings)
    for kind, count in take_passed_over(passed).items():
        note(f"{source.path}: passed over {counted(count, kind)}.")


def _field_rows(
    source: SourceFile, deployment: Deployment, findings: Findings, within: Path
) -> Iterator[pa.RecordBatch]:
    schema = row_schema(deployment.text_columns)
    rule = None if source.is_json else deployment.fill_down
    with filler(rule, deployment, within) if rule else nullcontext() as filling:
        for batch in _source_rows(source, deployment, findings):
            batch = _with_partitions(batch, source, deployment, findings)
            batch = filling.filled(batch) if filling else batch
            columns = dict(zip(batch.column_names, batch.columns, strict=True))
            yield pa.record_batch(joined(columns, deployment), schema)


def _without_footers(
    batches: Iterator[pa.RecordBatch], source: SourceFile, deployment: Deployment, findings: Findings
) -> Iterator[pa.RecordBatch]:
    footers = None
    for batch in batches:
        if findings.separator and "ts" in deployment.fields and not footers:
            footers = Footers(source, findings, deployment.time_numbers)
        yield footers.without(batch) if footers else batch
    if footers:
        yield from footers.rest()
    if footers and footers.count:
        note(f"{source.path}: passed over {counted(footers.count, 'row')} of totals or remarks.")


def _source_rows(source: SourceFile, deployment: Deployment, findings: Findings) -> Iterator[pa.RecordBatch]:
    if source.kind in ("parquet", "delta"):
        return read_parquet(source, deployment, findings)
    if source.kind == "workbook":
        return in_batches(read_workbook(source, deployment, findings), deployment)
    if source.kind == "delimited":
        return read_delimited(source, deployment, findings)
    return read_json(source, deployment, findings)


def _with_partitions(
    batch: pa.RecordBatch, source: SourceFile, deployment: Deployment, findings: Findings
) -> pa.RecordBatch:
    """Gives the folders' values to the sources that the file itself has no column for."""
    columns = {}
    for name, field in deployment.sources.items():
        key = next((key for key in field.keys if key in source.partitions), None)
        if key is not None and name not in findings.sources:
            columns[name] = pa.repeat(pa.scalar(source.partitions[key], pa.string()), len(batch))
            findings.partitioned.add(name)
    return with_columns(batch, columns) if columns else batch


def _without_passed_over(batch: pa.RecordBatch, counts: Counter[str]) -> pa.RecordBatch:
    if not has_values(batch["_problem"]):
        return batch
    is_passed = pc.starts_with(batch["_problem"], PASSED_OVER).fill_null(False)
    counts.update(batch["_problem"].filter(is_passed).to_pylist())
    return batch.filter(pc.invert(is_passed))


def _without_listless(batch: pa.RecordBatch, counts: Counter[str]) -> pa.RecordBatch:
    """Takes a record that leaves its list out as one with an empty list.

    A message cannot be given this benefit: only a whole file shows that `each` is not simply misspelt.
    """
    has_nothing = pc.and_(batch[ELEMENT].is_null(), batch["item_id"].is_null())
    is_listless = without_deletes(pc.and_(has_nothing, batch["ts"].is_valid()), batch)
    if is_listless.true_count:
        counts[EMPTY_LIST] += is_listless.true_count
    return batch.filter(pc.invert(is_listless))


def _with_lists_rejected(batch: pa.RecordBatch, source: SourceFile, deployment: Deployment) -> pa.RecordBatch:
    """Rejects the rows of a table that have a list, as JSON or Python writes it, for an id or a dimension."""
    for name, field in deployment.fields.items():
        is_element = deployment.each and field.keys[0] == column_key(deployment.each)
        is_single = name in deployment.key_fields and not field.is_set
        if not (is_element or is_single) or not pc.starts_with(batch[name], "[").true_count:
            continue
        is_list = pc.match_substring_regex(batch[name], _LIST).fill_null(False)
        if is_element and is_list.true_count:
            raise InputError(
                f"{source.path}: the cells of {field.source} hold lists, and `each` reads only JSON, Parquet "
                "and messages. Save the file as JSON Lines, or with a row for each element."
            )
        problems = pc.if_else(is_list, f"{field.source} {NOT_SINGLE}", NO_TEXT)
        batch = with_columns(batch, {"_problem": pc.coalesce(batch["_problem"], problems)})
    return batch


def _require_columns(source: SourceFile, deployment: Deployment, findings: Findings) -> None:
    if source.kind == "json values" and not findings.first_columns:
        raise InputError(f"{source.path}: it holds no whole JSON object. The file may be cut off.")
    found = findings.sources | findings.partitioned
    fields = fields_among(found, deployment)
    if lacking := [name for name in deployment.required_fields if name not in fields]:
        raise missing_columns(source, lacking, findings.first_columns, deployment)
    for name, field in deployment.fields.items():
        absent = [part.source for part in field.part_sources if part.name not in found]
        if 0 < len(absent) < len(field.parts):
            warn(f"{source.path}: no column is named '{absent[0]}', so {name} is made without it")
