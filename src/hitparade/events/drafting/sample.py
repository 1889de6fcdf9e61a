"""Reads a file that no deployment describes yet, with the readers that the draft will use."""

import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import ELEMENT, Field, column_key
from hitparade.core.errors import InputError
from hitparade.events.columns import trimmed
from hitparade.events.drafting.column import SampleColumn
from hitparade.events.drafting.lists import ValuePath, inside
from hitparade.events.drafting.paths import envelope_of, json_paths, typed_paths, wrapping_of
from hitparade.events.drafting.tables import find_table
from hitparade.events.drafting.times import looks_like_time, plain_deployment
from hitparade.events.files.footers import Footers
from hitparade.events.files.json_text import json_records
from hitparade.events.files.parquet import typed_rows
from hitparade.events.files.reading import read_rows
from hitparade.events.files.rows import Findings
from hitparade.events.files.source import SourceFile
from hitparade.events.files.wrappers import Wrapper, find_wrapper
from hitparade.events.passing import PASSED_OVER
from hitparade.events.records import record_texts

_MOST_COLUMNS = 200
_MOST_BYTES = 200_000_000
"""Reading stops after this much text, which keeps a draft of a huge file quick."""


@dataclass(frozen=True)
class Layout:
    """Says which values the files have, and where they are."""

    sources: list[SourceFile]
    paths: list[ValuePath]
    header: tuple[str, ...] = ()
    """These names are made up, for a table that has none."""
    sheet: str | None = None
    wrapper: Wrapper | None = None
    root: str | None = None
    """If `each` has to name the list that is wrapped, this is its path, with which all others begin."""

    @property
    def envelope(self) -> str:
        return f"{self.root}." if self.root else envelope_of(self.paths)


@dataclass(frozen=True)
class Sample:
    layout: Layout
    each: str | None
    columns: list[SampleColumn]
    """Only the columns that have some value are here."""
    rows: int
    is_whole: bool
    unreadable: int
    separator: str | None
    """Only a table has one."""
    positions: pa.Array | None
    """Under `each`, these are the rows' positions in their lists."""

    def is_of_element(self, column: SampleColumn) -> bool:
        return bool(self.each) and f"{column.name}.".startswith(f"{self.each}.")


def find_layout(sources: list[SourceFile]) -> Layout:
    source = sources[0]
    if source.kind in ("parquet", "delta"):
        with typed_rows(source) as rows:
            layout = Layout(sources, typed_paths(rows.schema))
    elif source.is_json:
        wrapper, is_unclear = wrapping_of(source)
        layout = Layout(sources, json_paths(source, wrapper), wrapper=wrapper)
        if wrapper and is_unclear:
            root = ".".join(wrapper.path)
            layout = Layout(sources, [inside(root, path) for path in layout.paths], root=root)
    else:
        names, has_header, sheet = find_table(source)
        layout = Layout(sources, list(map(ValuePath, names)), () if has_header else tuple(names), sheet)
    keys = {column_key(path.name) for path in layout.paths}
    paths = [*layout.paths, *(ValuePath(key) for key in source.partitions if key and key not in keys)]
    if len(paths) < 2:
        raise InputError(f"{source.path}: a sample needs 2 or more named columns, and has {len(paths)}")
    return replace(layout, paths=paths)


def read_sample(layout: Layout, each: str | None, wanted: Collection[str]) -> Sample:
    """Reads the commonest columns, and those that are `wanted` however rare they are."""
    names = [path.name for path in layout.paths if path.is_read_under(each)]
    usual = [name for name in names if _is_of_row(name, layout.envelope)][:_MOST_COLUMNS]
    names = list(dict.fromkeys([*usual, *(name for name in names if name in wanted)]))
    findings = Findings()
    batches = []
    size = 0
    for batch in _batches(layout, each, names, findings) if names else ():
        batches.append(batch)
        if (size := size + batch.nbytes) > _MOST_BYTES:
            break
    if not sum(map(len, batches)):
        raise InputError(f"{layout.sources[0].path}: the file has no rows")
    rows = pa.concat_batches(batches)
    problems = rows["_problem"].drop_null().to_pylist()
    rows = rows.filter(rows["_problem"].is_null())
    keys = _keys(names)
    if each and rows[ELEMENT].null_count:
        rows = _without_listless(
            rows, [key for key, name in keys.items() if f"{name}.".startswith(f"{each}.")]
        )
    if findings.separator:
        rows = _without_footers(rows, list(keys), findings, layout.sources[0])
    columns = [
        SampleColumn(name, trimmed(rows[key]), name.removeprefix(layout.envelope))
        for key, name in keys.items()
    ]
    return Sample(
        layout,
        each,
        columns=[column for column in columns if column.filled],
        rows=len(rows),
        is_whole=size <= _MOST_BYTES,
        unreadable=sum(not problem.startswith(PASSED_OVER) for problem in problems),
        separator=findings.separator,
        positions=rows[ELEMENT] if each else None,
    )


def _is_of_row(name: str, envelope: str) -> bool:
    """The rest of Debezium's envelope describes the database, or the row as it was before."""
    outer = envelope.removesuffix("after.")
    return name.startswith(envelope) or name in (f"{outer}op", f"{outer}ts_ms")


def _keys(names: list[str]) -> dict[str, str]:
    """The readers know a header by its item's column, so the first column stands in for that."""
    return {f"column_{number}" if number else "item_id": name for number, name in enumerate(names)}


def _batches(layout: Layout, each: str | None, names: list[str], found: Findings) -> Iterator[pa.RecordBatch]:
    fields = {key: Field(key, "string", name, (column_key(name),)) for key, name in _keys(names).items()}
    sheets = (layout.sheet,) if layout.sheet else ()
    everything = replace(plain_deployment(), fields=fields, each=each, header=layout.header, sheets=sheets)
    for source in layout.sources:
        if not source.is_json:
            yield from read_rows(source, everything, found, Path(tempfile.gettempdir()))
            continue
        # `read_rows` knows a wrapper by the item and the time, which are not chosen yet.
        wrapper = find_wrapper(source, everything) if layout.root else layout.wrapper
        for part in record_texts(json_records(source, wrapper), everything):
            folders = {
                key: pa.repeat(pa.scalar(source.partitions[field.keys[0]], pa.string()), len(part.origins))
                for key, field in fields.items()
                if key not in part.named and field.keys[0] in source.partitions
            }
            yield pa.record_batch(part.columns | folders)


def _without_listless(rows: pa.RecordBatch, element_keys: list[str]) -> pa.RecordBatch:
    """A record that leaves its list out gives no event, so its gaps are no reason for another choice."""
    return rows.filter(pc.coalesce(rows[ELEMENT], *(rows[key] for key in element_keys)).is_valid())


def _without_footers(
    rows: pa.RecordBatch, keys: list[str], findings: Findings, source: SourceFile
) -> pa.RecordBatch:
    """A footer has no time, and the column with the most times shows that as well as the chosen one will."""

    def times(key: str) -> tuple[int, int]:
        texts = [text.strip() for text in rows[key][:200].drop_null().to_pylist()]
        return sum(looks_like_time(text, least_digits=20) for text in texts), sum(map(looks_like_time, texts))

    footers = Footers(source, findings, None)
    body = footers.without(rows.append_column("ts", rows[max(keys, key=times)].fill_null("")))
    return pa.concat_batches([body, *footers.rest()])
