"""Gathers the files that staged ones are compared with: those that the lake knows, and those named before."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.core.clock import MINUTE, YEARS
from hitparade.ingest.sifting.fingerprints import fields_hash, hashes
from hitparade.ingest.sifting.overlaps import FileRows
from hitparade.lake.file_rows import logged_digests, logged_lines, logged_rows, noted_rows
from hitparade.lake.loads import Load, read_loads
from hitparade.lake.tables import Lake

_TEXT = pa.dictionary(pa.int32(), pa.string())
_COLUMNS = pa.schema(
    [("digest", _TEXT)]
    + [(name, pa.int64()) for name in ("line", "instant", "item_hash", "row_hash", "fields_hash")]
)


class Earlier:
    """Holds only the earlier files that have rows near the times of the `staged` ones."""

    def __init__(
        self, lake: Lake | None, staged: Mapping[str, FileRows], replaced: Collection[str] | None
    ) -> None:
        self._lake = lake
        self._is_replacing = replaced is not None
        self._loads = [x for x in read_loads(lake) if x.digest not in (replaced or ())] if lake else []
        self._stored = {load.digest for load in self._loads}
        self._rows: dict[str, pa.Table] = {}
        self._versions: dict[str, list[str]] = {}
        """Lists by source the digests of a file's versions."""
        self._joined: dict[tuple[str, ...], FileRows] = {}
        spans = [rows.span for rows in staged.values() if rows.is_dated.any()] or [(0, 0)]
        self._first = max(min(first for first, _ in spans) - MINUTE, YEARS[0])
        self._last = min(max(last for _, last in spans) + MINUTE, YEARS[-1])
        if not lake:
            return
        # A file that was moved, and has grown since, takes its earlier versions along.
        moved = {digest: load.log_source for load in self._loads for digest in load.extends}
        for digest, (source, rows) in self._read(lake, staged.keys(), replaced or ()).items():
            self._rows[digest] = _fingerprints(rows)
            self._versions.setdefault(moved.get(digest, source), []).append(digest)

    def add(self, source: str, digest: str, rows: pa.Table) -> None:
        """Adds the new rows of a staged file, which are stored together with any later file's."""
        if len(rows) and digest not in self._rows:
            self._rows[digest] = _fingerprints(rows)
            self._versions.setdefault(source, []).append(digest)
            self._stored.add(digest)

    def own_rows(self, digest: str) -> FileRows | None:
        return FileRows(self._rows[digest]) if digest in self._rows else None

    def files(self, source: str, but: str) -> Iterator[tuple[str, FileRows]]:
        """Yields each file with the rows of its versions, less the digest `but`. `source` comes first."""
        for other in sorted(self._versions, key=lambda other: other != source):
            if digests := tuple(digest for digest in self._versions[other] if digest != but):
                if digests not in self._joined:
                    self._joined[digests] = FileRows(pa.concat_tables(self._rows[each] for each in digests))
                yield other, self._joined[digests]

    def last_load(self, source: str) -> Load | None:
        return next((load for load in reversed(self._loads) if load.log_source == source), None)

    def held_whole(self, pairs: list[pa.Table], but: str) -> tuple[str, ...]:
        """Returns the digests of the files whose readable rows all have a partner."""
        counts = Counter[str]()
        for part in pairs:
            counts.update({digest: len(rows) for digest, rows in split_by(part, "digest").items()})
        sizes = {digest: pc.count(self._rows[digest]["instant"]).as_py() for digest in counts}
        return tuple(sorted(digest for digest in counts if digest != but and counts[digest] >= sizes[digest]))

    def are_stored(self, rows: pa.Table) -> pa.Array:
        """Tells whether each row, by its `digest` and `line`, is known to be in the lake for good."""
        digests = rows["digest"].cast(pa.string())
        lines = np.asarray(rows["line"])
        is_stored = np.array(pc.is_in(digests, pa.array(self._stored, pa.string())))
        sent = set(digests.unique().to_pylist()) - self._stored
        if self._lake and sent and not self._is_replacing:
            logged = logged_lines(self._lake, sent, self._first, self._last)
            for digest, found in split_by(logged, "digest").items():
                is_stored |= np.asarray(pc.equal(digests, digest)) & np.isin(lines, found["line"])
        return pa.array(is_stored)

    def _read(
        self, lake: Lake, sources: Collection[str], but: Collection[str]
    ) -> dict[str, tuple[str, pa.Table]]:
        noted = split_by(noted_rows(lake, self._first, self._last, sources), "digest")
        found = {digest: (rows["log_source"][0].as_py(), rows) for digest, rows in noted.items()}
        # A lake may hold files that were stored with no note of their rows.
        if unnoted := logged_digests(lake, self._first, self._last) - {*found, *but}:
            for digest, events in split_by(logged_rows(lake, unnoted), "_digest").items():
                source = events["log_source"][0].as_py()
                found[digest] = (source if source.startswith("file:") else digest, _of_events(events, lake))
        return {digest: each for digest, each in found.items() if digest not in but}


def split_by(rows: pa.Table, column: str) -> dict[str, pa.Table]:
    """Splits the rows by the text in that column, in the order of first appearance."""
    if not len(rows):
        return {}
    encoded = rows[column].dictionary_encode().unify_dictionaries().combine_chunks()
    codes = np.asarray(encoded.indices)
    order = np.argsort(codes, kind="stable")
    parts = sorted(np.split(order, np.flatnonzero(np.diff(codes[order])) + 1), key=lambda part: part[0])
    rows = rows.combine_chunks()
    return {encoded[int(part[0])].as_py(): rows.take(part) for part in parts}


def _fingerprints(rows: pa.Table) -> pa.Table:
    digest = pa.DictionaryArray.from_arrays(np.zeros(len(rows), np.int32), [rows["digest"][0].as_py()])
    return pa.table([digest, *(rows[name] for name in _COLUMNS.names[1:])], schema=_COLUMNS)


def _of_events(events: pa.Table, lake: Lake) -> pa.Table:
    """Makes fingerprints of logged events. A field that none has may be newer, so it counts as unread."""
    filled = {name for name in events.column_names if events[name].null_count < len(events)}
    read = [field for name, field in lake.deployment.fields.items() if name in filled or name == "ts"]
    return pa.table(
        {
            "digest": events["_digest"],
            "line": events["_line"],
            "instant": events["_instant"],
            **hashes(events, lake.deployment),
            "fields_hash": pa.repeat(fields_hash(read), len(events)),
        }
    )
