"""Copies files of any format into one folder of Parquet text, which Spark or a producer then reads.

A refusal therefore comes before anything is stored or sent.
"""

import errno
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from hitparade.config.model import Deployment
from hitparade.core.console import counted, note, progress, warn
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder
from hitparade.events.deletes import count_deletes, without_deletes
from hitparade.events.files.amounts import Amounts
from hitparade.events.files.conflicts import require_one_item_an_id
from hitparade.events.files.conventions import Conventions
from hitparade.events.files.folders import find_files
from hitparade.events.files.reading import read_rows
from hitparade.events.files.rows import BATCH_ROWS, Findings, row_schema
from hitparade.events.files.source import SourceFile, source_name
from hitparade.events.joining import fields_among

_VALUE_SIGNS = {"item_id": r"\S", "ts": r"\d"}
_ADDED_COLUMNS = [
    ("log_source", pa.string()),
    ("log_sequence", pa.int64()),
    ("_fallback_id", pa.string()),
    ("_raw_is_message", pa.bool_()),
]


class NoRowsError(InputError):
    """The files are empty, or have only a header."""


@dataclass
class Staged:
    path: Path
    tables: Folder | None = None
    """Executors on other machines get a copy of the file by way of this lake."""
    cleanup: ExitStack = field(default_factory=ExitStack)
    rows: int = 0
    numbered: int = 0
    """This many rows were read. `log_sequence` counts them, also after some were taken out."""
    complete_rows: int = 0
    """This many rows have some text for the item, and a digit in the time, or are deletes."""
    deletes: int = 0
    fields: set[str] = field(default_factory=set)
    columns: set[str] = field(default_factory=set)
    """These are the names in each file's header or first record."""
    digests: dict[str, str] = field(default_factory=dict)
    """Holds the digest of each file, by its `log_source`."""
    unwanted: Collection[str] = ()
    origins: Mapping[Path, Folder] = field(default_factory=dict)
    """Says where a file is kept, if its path is only that of a copy."""
    skipped: list[Path] = field(default_factory=list)
    """These files have a digest that is unwanted, or that a file named before them has."""
    from_catalog: Collection[str] = ()
    """The catalog gives these fields, so the events need not have them."""
    amounts: Mapping[str, Amounts] = field(default_factory=lambda: defaultdict(Amounts))

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        with self.path.open("rb") as file:
            yield from pq.ParquetFile(file).iter_batches(BATCH_ROWS // 5, columns=columns)

    def rewrite(self, change: Callable[[pa.RecordBatch], pa.RecordBatch]) -> None:
        changed = self.path.with_suffix(".new")
        rows = 0
        with self.path.open("rb") as stored:
            schema = pq.read_schema(stored)
        with changed.open("wb") as file, _writer(file, schema) as writer:
            for batch in map(change, self.batches()):
                writer.write_batch(batch)
                rows += len(batch)
        changed.replace(self.path)
        self.rows = rows

    def drop(self, is_unwanted: Callable[[pa.RecordBatch], pa.Array]) -> None:
        self.rewrite(lambda batch: batch.filter(pc.invert(is_unwanted(batch))))


@contextmanager
def stage(
    arguments: Sequence[str | Path],
    deployment: Deployment,
    tables: Folder | None = None,
    unwanted: Collection[str] = (),
    origins: Mapping[Path, Folder] | None = None,
) -> Iterator[Staged]:
    """Stages the files in a temporary folder."""
    files, passed_over = find_files(arguments)
    if passed_over:
        warn(f"passed over {counted(len(passed_over), 'file')} of other kinds, such as {passed_over[0]}")
    with tempfile.TemporaryDirectory(prefix="staging-") as folder, ExitStack() as cleanup:
        with progress(f"Reading {counted(len(files), 'file')}") as report:
            staged = Staged(
                Path(folder, "rows.parquet"), tables, cleanup, unwanted=unwanted, origins=origins or {}
            )
            _write(files, deployment, staged, report)
        staged.numbered = staged.rows
        if skipped := staged.skipped:
            note(f"Passed over {counted(len(skipped), 'file')} that came before, such as {skipped[0]}.")
        yield staged


def _writer(file: IO[bytes], schema: pa.Schema) -> pq.ParquetWriter:
    """Looking for repeated values takes longer than the rest of the writing, and the file is soon gone."""
    return pq.ParquetWriter(file, schema, use_dictionary=["log_source"], write_statistics=False)


def _write(
    files: Sequence[Path], deployment: Deployment, staged: Staged, report: Callable[[str], None]
) -> None:
    schema = pa.schema([*row_schema(deployment.text_columns), *_ADDED_COLUMNS])
    with staged.path.open("wb") as file, _writer(file, schema) as writer:
        for path in files:
            with explained(path):
                for batch in _standard_batches(path, deployment, staged, report):
                    writer.write_batch(batch)
    if not (staged.rows or staged.skipped):
        raise NoRowsError(
            f"{files[0]}: the file has no rows" if len(files) == 1 else "the files have no rows"
        )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, pa.ArrowException, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:  # A full disk is no fault of the file.
            raise
        raise InputError(
            f"{path}: cannot read the file: {getattr(error, 'strerror', None) or error}"
        ) from None


def check_columns(staged: Staged, deployment: Deployment, any_event_counts: Callable[[], bool]) -> None:
    """Warns of the columns that some chart uses and no file has, or refuses if nothing is left to chart."""
    absent = [
        field.source
        for name, field in deployment.fields.items()
        if name not in {*staged.fields, *staged.from_catalog, "event_id"} and deployment.expects(name)
    ]
    if not absent or staged.deletes == staged.numbered:
        return
    problem = f"the charts use columns that no file has: {', '.join(absent)}"
    if not staged.from_catalog and not any_event_counts():
        raise InputError(f"{problem}. No chart is left with an event; check `columns` in the deployment.")
    warn(problem)


def _standard_batches(
    path: Path, deployment: Deployment, staged: Staged, report: Callable[[str], None]
) -> Iterator[pa.RecordBatch]:
    source = SourceFile.inspect(path, deployment.encoding)
    findings = Findings()
    conventions = Conventions(path, deployment, staged.amounts)
    is_unwanted = source.digest in staged.unwanted or source.content_digest in staged.unwanted
    if is_unwanted or source.digest in staged.digests.values():
        staged.skipped.append(path)
        return
    name = source_name(staged.origins.get(path, path))
    # The evidence for a date order may be on the last line, so the rows wait on disk until then.
    with tempfile.TemporaryFile(dir=staged.path.parent) as spool:
        rows = 0
        with pa.ipc.new_stream(spool, row_schema(deployment.text_columns)) as waiting:
            for batch in read_rows(source, deployment, findings, staged.path.parent):
                waiting.write_batch(conventions.observe(batch, findings.separator))
                rows += len(batch)
                report(f"{counted(staged.rows + rows, 'row')}, {path.name}")
        fields = fields_among(findings.sources | findings.partitioned, deployment)
        # A catalog has no ids, and an id that has the item in it cannot stand on two.
        may_conflict = "event_id" in fields or (deployment.unique and "item_id" not in deployment.unique)
        if may_conflict and "event_id" in deployment.fields and deployment.duplicates != "latest":
            spool.seek(0)
            require_one_item_an_id(pa.ipc.open_stream(spool), rows, path, deployment, staged.path.parent)
        staged.fields |= fields
        staged.columns.update(findings.first_columns)
        staged.digests[name] = source.digest
        is_whole = not (conventions.rewrites_dates or findings.partitioned)
        is_message = source.is_json and is_whole
        spool.seek(0)
        for batch in pa.ipc.open_stream(spool):
            padded = pc.utf8_lpad(batch["log_offset"].cast(pa.string()), 12, "0")
            added = [
                pa.repeat(name, len(batch)),
                pa.arange(staged.rows, staged.rows + len(batch)),
                pc.binary_join_element_wise(f"file:{source.digest}", padded, ":"),
                pa.repeat(is_message, len(batch)),
            ]
            columns = [*conventions.standardise(batch, findings.separator).columns, *added]
            yield pa.record_batch(columns, schema=pa.schema([*batch.schema, *_ADDED_COLUMNS]))
            staged.rows += len(batch)
            required = deployment.required_fields
            is_given = (pc.match_substring_regex(batch[name], _VALUE_SIGNS[name]) for name in required)
            deletes = count_deletes(batch)
            staged.complete_rows += without_deletes(reduce(pc.and_, is_given), batch).true_count + deletes
            staged.deletes += deletes
