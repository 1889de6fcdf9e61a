"""Takes out of staged files the rows that earlier files have brought, so that each counts once.

An event with an id needs none of this until retention seals its first copy. Where the rows cannot show
whether they are old, the files are refused before anything is stored, and `--overlap` decides.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment
from hitparade.core.delta_access import has_table
from hitparade.core.folders import Folder
from hitparade.events.files.staging import Staged
from hitparade.ingest.sifting.earlier import Earlier, split_by
from hitparade.ingest.sifting.fingerprints import fields_hash, hashes, instants, lacks_id
from hitparade.ingest.sifting.overlaps import Choice, FileRows
from hitparade.ingest.sifting.pairing import drop_paired, pair_with_earlier
from hitparade.ingest.sifting.sealed import sift_sealed
from hitparade.lake.loads import read_loads
from hitparade.lake.moderation import read_moderation
from hitparade.lake.people import ERASABLE, Erased, id_hash
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.tables import Lake
from hitparade.schemas.events import SPACES

__all__ = ["Choice", "Sifted", "has_rows_without_ids", "loaded_digests", "sift"]


@dataclass
class Sifted:
    """Holds what the lake has to remember of the files, once they are stored."""

    rows: list[pa.Table] = field(default_factory=list)
    """These are the fingerprints of their new rows."""
    extends: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Lists by digest the earlier files that each holds whole."""
    repeats: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Lists by digest the earlier files that brought any of its rows."""

    def take_rows(self) -> list[pa.Table]:
        """Hands out the fingerprints once, so that a retry does not note them twice."""
        rows = self.rows
        self.rows = []
        return rows


def loaded_digests(tables: Folder, deployment: Deployment) -> set[str]:
    """Returns the digests of the files in the log, if there is one yet."""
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
    """Takes the old rows out of `staged`. With no lake, the files are compared only with each other.

    `replaced` is given for a replacement: the digests of the loads that are about to be taken back.
    """
    if lake:
        _sift_loaded(staged, lake, replaced or ())
        sift_sealed(staged, lake, choice)
    elif len(staged.digests) < 2:
        return Sifted()
    kept_out = read_moderation(lake).kept_out if lake else {}
    if not (parts := list(_fingerprints(staged, deployment, kept_out))):
        return Sifted()
    files = {
        source: FileRows(rows) for source, rows in split_by(pa.concat_tables(parts), "log_source").items()
    }
    earlier = Earlier(lake, files, replaced)
    sifted = Sifted()
    pairs = []
    for source, whole in files.items():
        digest = staged.digests[source]
        rest, found = pair_with_earlier(source, digest, whole, earlier, choice)
        pairs += found
        sifted.rows.append(rest.table.drop_columns("log_sequence"))
        sifted.extends[digest] = earlier.held_whole(found, digest)
        partners = {each for part in found for each in part["digest"].cast(pa.string()).unique().to_pylist()}
        sifted.repeats[digest] = tuple(sorted(partners - {digest}))
        earlier.add(source, digest, sifted.rows[-1])
    if pairs:
        drop_paired(staged, pa.concat_tables(pairs), earlier)
    return sifted


def has_rows_without_ids(staged: Staged, deployment: Deployment) -> bool:
    batches = staged.batches(["event_id", *deployment.unique])
    return any(lacks_id(batch, deployment).true_count for batch in batches)


def _fingerprints(staged: Staged, deployment: Deployment, kept_out: Erased) -> Iterator[pa.Table]:
    """Leaves out an erased person's rows, since whoever can guess a row could test it against its hash."""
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


def _sift_loaded(staged: Staged, lake: Lake, replaced: Collection[str]) -> None:
    """Drops the files that another command has loaded while this one read them."""
    loaded = {load.digest for load in read_loads(lake)}.difference(replaced)
    if sources := [source for source, digest in staged.digests.items() if digest in loaded]:
        staged.drop(lambda batch: pc.is_in(batch["log_source"], pa.array(sources)))
