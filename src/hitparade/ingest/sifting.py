"""Takes out of staged files the rows that earlier files have brought, so that each counts once.

An event with an id needs none of this until retention seals its first copy. Where the rows cannot show
whether they are old, the files are refused before anything is stored, and `--overlap` decides.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment
from hitparade.core.clock import MINUTE, Instant, format_instant
from hitparade.core.console import counted, note
from hitparade.core.errors import InputError
from hitparade.core.folders import Folder, has_table
from hitparade.events.files.staging import Staged
from hitparade.ingest.earlier import Earlier, split_by
from hitparade.ingest.fingerprints import fields_hash, hashes, instants, lacks_id
from hitparade.ingest.overlaps import FileRows, Overlap, compare
from hitparade.lake.file_rows import has_read_kafka, row_id
from hitparade.lake.loads import read_loads
from hitparade.lake.moderation import read_moderation
from hitparade.lake.people import ERASABLE, Erased, id_hash
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.seals import read_seal
from hitparade.lake.tables import Lake
from hitparade.schemas.events import SPACES

Choice: TypeAlias = Literal["skip", "keep"] | None
"""What to do with rows that may be old. None refuses them."""

_HOW_TO_CHOOSE = (
    "If they are the same events, add `--overlap skip`. If they are others, add `--overlap keep`."
)


@dataclass
class Sifted:
    """What the lake has to remember of the files, once they are stored."""

    rows: list[pa.Table] = field(default_factory=list)
    """The fingerprints of their new rows."""
    extends: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By digest, the earlier files that each holds whole."""
    repeats: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """By digest, the earlier files that brought any of its rows."""

    def take_rows(self) -> list[pa.Table]:
        """Gives them once, so that a retry does not note them twice."""
        rows = self.rows
        self.rows = []
        return rows


def loaded_digests(tables: Folder, deployment: Deployment) -> set[str]:
    """Of the files in the log, if there is one yet."""
    if not has_table(tables / "loads"):
        return set()
    return {load.digest for load in read_loads(ReadOnlyLake(tables, deployment))}


def sift(
    staged: Staged,
    deployment: Deployment,
    lake: Lake | None,
    choice: Choice,
    replaced: Collection[str] | None = None,
) -> Sifted:
    """With no lake, the files are compared only with each other.

    `replaced` is given for a replacement: the digests of the loads that are about to be taken back.
    """
    if lake:
        _sift_loaded(staged, lake, replaced or ())
        _sift_sealed(staged, lake, choice)
    elif len(staged.digests) < 2:
        return Sifted()
    if not (parts := list(_fingerprints(staged, deployment, read_moderation(lake).kept_out if lake else {}))):
        return Sifted()
    files = {
        source: FileRows(rows) for source, rows in split_by(pa.concat_tables(parts), "log_source").items()
    }
    earlier = Earlier(lake, files, replaced)
    sifted = Sifted()
    pairs = []
    for source, whole in files.items():
        digest = staged.digests[source]
        rest, found = _pair_with_earlier(source, digest, whole, earlier, choice)
        pairs += found
        sifted.rows.append(rest.table.drop_columns("log_sequence"))
        sifted.extends[digest] = earlier.held_whole(found, digest)
        partners = {each for part in found for each in part["digest"].cast(pa.string()).unique().to_pylist()}
        sifted.repeats[digest] = tuple(sorted(partners - {digest}))
        earlier.add(source, digest, sifted.rows[-1])
    if pairs:
        _apply(staged, pa.concat_tables(pairs), earlier)
    return sifted


def has_rows_without_ids(staged: Staged, deployment: Deployment) -> bool:
    batches = staged.batches(["event_id", *deployment.unique])
    return any(lacks_id(batch, deployment).true_count for batch in batches)


def _fingerprints(staged: Staged, deployment: Deployment, kept_out: Erased) -> Iterator[pa.Table]:
    """An erased person's rows get none, since whoever can guess a row could test it against one."""
    if not has_rows_without_ids(staged, deployment):
        return
    fields = fields_hash(deployment.fields.values())
    for batch in staged.batches():
        if len(rows := _not_of(kept_out, batch.filter(lacks_id(batch, deployment)))):
            sources = rows["log_source"].dictionary_encode()
            digests = pa.array([staged.digests[source] for source in sources.dictionary.to_pylist()])
            yield pa.table(
                {
                    "log_sequence": rows["log_sequence"],
                    "instant": instants(rows["ts"], deployment),
                    "digest": pa.DictionaryArray.from_arrays(sources.indices, digests),
                    "log_source": sources,
                    "line": rows["log_offset"],
                    **hashes(rows, deployment),
                    "fields_hash": pa.repeat(fields, len(rows)),
                }
            )


def _not_of(people: Erased, rows: pa.RecordBatch) -> pa.RecordBatch:
    for name in people.keys() & set(ERASABLE):
        ids = rows[name].drop_null().unique().to_pylist()
        theirs = pa.array([each for each in ids if id_hash(each.strip(SPACES)) in people[name]], pa.string())
        rows = rows.filter(pc.invert(pc.is_in(rows[name], theirs)))
    return rows


def _pair_with_earlier(
    source: str, digest: str, whole: FileRows, earlier: Earlier, choice: Choice
) -> tuple[FileRows, list[pa.Table]]:
    """The new rows, and the `log_sequence` of the others with their partner's `digest` and `line`."""
    rest = whole
    pairs = []

    def take(overlap: Overlap, old: FileRows) -> FileRows:
        partners = old.table.select(["digest", "line"]).take(overlap.old)
        pairs.append(partners.append_column("log_sequence", rest.table["log_sequence"].take(overlap.new)))
        return FileRows(rest.table.take(np.delete(np.arange(len(rest)), overlap.new)))

    if own := earlier.own_rows(digest):  # it was sent before, or its load died
        _, in_new, in_old = np.intersect1d(whole.table["line"], own.table["line"], return_indices=True)
        rest = take(Overlap("same events", in_new, in_old), own)
    first, last = whole.span
    for other, old in earlier.files(source, digest):
        is_near = old.span[0] < last + MINUTE and first < old.span[1] + MINUTE
        if len(rest) and (is_near or other == source):
            overlap = compare(rest, whole, old, is_same_path=other == source)
            if overlap.verdict == "unclear" and choice is None:
                raise _refusal(source, other, len(overlap.new), earlier)
            if overlap.verdict == "same events" or (overlap.verdict, choice) == ("unclear", "skip"):
                rest = take(overlap, old)
    return rest, pairs


def _refusal(source: str, other: str, shared: int, earlier: Earlier) -> InputError:
    path = source.removeprefix("file:")
    rows = counted(shared, "row")
    if other == source:
        problem = (
            f"it has changed since it was stored, in more than added rows. The two versions share {rows}"
        )
    else:
        name = other.removeprefix("file:") if other.startswith("file:") else "a file that was sent earlier"
        problem = f"it shares {rows} with {name}"
    advice = _HOW_TO_CHOOSE
    if load := earlier.last_load(other):
        command = "load --replace" if other == source else f"unload --number {load.log_position}"
        advice += f" If this file corrects the earlier one, run `hitparade {command}`."
    return InputError(f"{path}: {problem}, and they have no event ids, so some could count twice. {advice}")


def _apply(staged: Staged, pairs: pa.Table, earlier: Earlier) -> None:
    """A row whose partner may never have reached the log stays, under that partner's id."""
    is_stored = earlier.are_stored(pairs)
    is_dropped = np.zeros(staged.numbered, bool)
    is_dropped[np.asarray(pairs["log_sequence"].filter(is_stored))] = True
    others = pairs.filter(pc.invert(is_stored))
    ids = pa.array(map(row_id, others["digest"].to_pylist(), others["line"].to_pylist()), pa.string())
    place = np.full(staged.numbered, -1)
    place[np.asarray(others["log_sequence"])] = np.arange(len(others))

    def change(batch: pa.RecordBatch) -> pa.RecordBatch:
        numbers = np.asarray(batch["log_sequence"])
        old_ids = ids.take(pa.array(place[numbers], mask=place[numbers] < 0))
        column = batch.schema.get_field_index("_fallback_id")
        batch = batch.set_column(column, "_fallback_id", pc.coalesce(old_ids, batch["_fallback_id"]))
        return batch.filter(~is_dropped[numbers])

    staged.rewrite(change)
    if count := int(is_dropped.sum()):
        note(f"Passed over {counted(count, 'row')} that an earlier file has brought.")


def _sift_loaded(staged: Staged, lake: Lake, replaced: Collection[str]) -> None:
    """Another command may have loaded a file while this one read it."""
    loaded = {load.digest for load in read_loads(lake)}.difference(replaced)
    if sources := [source for source, digest in staged.digests.items() if digest in loaded]:
        staged.rewrite(
            lambda batch: batch.filter(pc.invert(pc.is_in(batch["log_source"], pa.array(sources))))
        )


def _sift_sealed(staged: Staged, lake: Lake, choice: Choice) -> None:
    """The log no longer has those events, so nothing could tell a copy from a new one."""
    if choice == "keep" or not (spans := _sealed_spans(lake)):
        return

    def may_be_sealed(batch: pa.RecordBatch) -> pa.Array:
        times = instants(batch["ts"], lake.deployment)
        values = np.asarray(times.fill_null(0))
        inside = np.logical_or.reduce([(first <= values) & (values <= last) for first, last in spans])
        return pc.and_(pa.array(inside), times.is_valid())

    found = (
        batch.filter(may_be_sealed(batch)) for batch in staged.batches(["ts", "log_source", "log_offset"])
    )
    if (rows := next(filter(len, found), None)) is None:
        return
    if choice is None:
        place = f"{rows['log_source'][0].as_py().removeprefix('file:')}:{rows['log_offset'][0]}"
        until = format_instant(max(last for _, last in spans))
        raise InputError(
            f"{place}: retention has sealed the events of this row's time, and others up to {until}. "
            f"Rows that repeat those would count twice. {_HOW_TO_CHOOSE}"
        )
    before = staged.rows
    staged.rewrite(lambda batch: batch.filter(pc.invert(may_be_sealed(batch))))
    note(f"Passed over {counted(before - staged.rows, 'row')} of times that retention has sealed.")


def _sealed_spans(lake: Lake) -> list[tuple[Instant, Instant]]:
    """The first and last times of sealed events. Those from Kafka may have had any time."""
    if not (seal := read_seal(lake)):
        return []
    end = seal.mark.as_of - 1
    if has_read_kafka(lake):
        return [(-(2**63), end)]
    sealed = (load for load in read_loads(lake) if load.is_sealed(seal))
    return sorted({(load.first_ts or 0, min(load.last_ts or 0, end)) for load in sealed})
