"""Pairs the rows of a staged file with those of earlier files, and takes the paired rows out."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.core.clock import MINUTE
from hitparade.core.console import counted, note
from hitparade.core.errors import InputError
from hitparade.events.files.staging import Staged
from hitparade.ingest.sifting.earlier import Earlier
from hitparade.ingest.sifting.overlaps import HOW_TO_CHOOSE, Choice, FileRows, Overlap, compare
from hitparade.lake.file_rows import row_id


def pair_with_earlier(
    source: str, digest: str, whole: FileRows, earlier: Earlier, choice: Choice
) -> tuple[FileRows, list[pa.Table]]:
    """Returns the new rows, and the `log_sequence` of the others with their partner's `digest` and `line`."""
    rest = whole
    pairs = []

    def take(overlap: Overlap, old: FileRows) -> FileRows:
        partners = old.table.select(["digest", "line"]).take(overlap.old)
        pairs.append(partners.append_column("log_sequence", rest.table["log_sequence"].take(overlap.new)))
        return FileRows(rest.table.take(np.delete(np.arange(len(rest)), overlap.new)))

    if own := earlier.own_rows(digest):  # It was sent before, or its load died.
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
    advice = HOW_TO_CHOOSE
    if load := earlier.last_load(other):
        command = "load --replace" if other == source else f"unload --number {load.log_position}"
        advice += f" If this file corrects the earlier one, run `hitparade {command}`."
    return InputError(f"{path}: {problem}, and they have no event ids, so some could count twice. {advice}")


def drop_paired(staged: Staged, pairs: pa.Table, earlier: Earlier) -> None:
    """Drops the paired rows. One whose partner may never have reached the log stays, under that one's id."""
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
