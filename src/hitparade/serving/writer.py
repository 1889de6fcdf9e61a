"""Writes boards to Redis, from the executors. A write can be repeated, and never undoes a later one."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from hitparade.config.model import Deployment
from hitparade.core.errors import UnavailableError
from hitparade.schemas.formats import REDIS_FORMAT
from hitparade.serving import scripts
from hitparade.serving.board import Stamp, is_same_generation, require_format
from hitparade.serving.condition import LASTING
from hitparade.serving.connection import connect
from hitparade.serving.hiding import note_hidden, read_hidden, take_off
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import EMPTY, Manifest
from hitparade.serving.plans import in_batches
from hitparade.serving.wire import pack, send

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row

_Result = TypeVar("_Result")

Content: TypeAlias = tuple[str | bytes, ...]
"""Holds the names and the values of a board's fields, in turn."""

_CREATED = 2  # The script replies with this for a board that had no key.


class _Reach(Enum):
    """Says which boards a publication may write, given the manifest in Redis."""

    ALL = auto()
    INDEXED = auto()
    """A later manifest says that the other boards are empty by now. So it can only restore lost ones."""
    NONE = auto()
    """A later definition has taken over."""


@dataclass(frozen=True)
class Published:
    boards: int
    superseded: int
    """Counts the boards that were left alone, because Redis holds a later version."""


def publish(
    rendered: "DataFrame", deployment: Deployment, stamp: Stamp, url: str, hidden: Set[str] = frozenset()
) -> Published:
    """Publishes the boards of `rendered`, and all other known boards as empty.

    `hidden` has the items that were left out when the boards were rendered.
    """
    publication = Publication.begin(deployment.name, stamp, url)
    manifest = Manifest.of(deployment)

    def write(boards: Iterator[tuple[str, "Row"]]) -> Iterable[tuple[str, bool]]:
        return publication.write((key, content(row["_top"], row["_counts"])) for key, row in boards).items()

    written = dict(write_on_executors(rendered, publication.keys, manifest, write))
    publication.complete(written.keys(), manifest)
    publication.hide_since(written, hidden)
    publication.end(len(written))
    return Published(len(written), sum(not replaced for replaced in written.values()))


def write_on_executors(
    rendered: "DataFrame",
    keys: Keys,
    manifest: Manifest,
    write: Callable[[Iterator[tuple[str, "Row"]]], Iterable[_Result]],
) -> list[_Result]:
    """Calls `write` with the keys and rows of each partition's boards, and gathers all that it gives."""

    def keyed(row: "Row") -> tuple[str, "Row"]:
        values = (row[name] for name in manifest.charts[row["chart"]]["by"])
        return keys.board(row["chart"], row["window"], values), row

    def write_partition(rows: Iterable["Row"]) -> Iterator[_Result | UnavailableError]:
        try:
            yield from write(map(keyed, rows))
        except UnavailableError as error:
            yield error  # If it were raised here, it would reach the driver as a page of Java.

    results = []
    for outcome in rendered.rdd.mapPartitions(write_partition).collect():
        if isinstance(outcome, UnavailableError):
            raise outcome
        results.append(outcome)
    return results


def content(top: str | bytes | None = None, counts: str | None = None, max_error: str = "") -> Content:
    return "top", top or "[]", "counts_24h", counts or "[]", "max_error", max_error


@dataclass(frozen=True)
class Publication:
    """Writes one version of some boards. The driver begins and ends it, and any process may write for it."""

    keys: Keys
    stamp: Stamp
    url: str
    reach: _Reach

    @classmethod
    def begin(cls, deployment_name: str, stamp: Stamp, url: str) -> "Publication":
        keys = Keys(deployment_name)
        with connect(url) as client:
            reach = _reach(client, keys, stamp)
            scripts.offer_rank_function(client)
        return cls(keys, stamp, url, reach)

    def write(self, boards: Iterable[tuple[str, Content]]) -> dict[str, bool]:
        """Says of each board whether it was written. A new one stays pending until it is indexed."""
        if self.reach is _Reach.NONE:
            return {key: False for key, _ in boards}
        written: dict[str, bool] = {}
        with connect(self.url) as client:
            for batch in in_batches(boards):
                written |= self._write_batch(client, dict(batch))
        return written

    def empty(self, boards: Iterable[str], *, only_indexed: bool = False) -> dict[str, bool]:
        reach = _Reach.INDEXED if only_indexed and self.reach is _Reach.ALL else self.reach
        return replace(self, reach=reach).write((key, content()) for key in boards)

    def index(self, written: Set[str]) -> None:
        """Adds the boards to the index, after a publication of only some boards."""
        if self.reach is _Reach.ALL:
            with connect(self.url) as client:
                BoardIndex(client, self.keys).add(written, are_all=False)

    def complete(self, written: Set[str], manifest: Manifest) -> None:
        """Empties all other boards and writes the manifest, after a publication of all boards."""
        keys = self.keys
        with connect(self.url) as client:
            index = BoardIndex(client, keys)
            others = index.known() - written
            emptied = {key for key in others if manifest.describes(*keys.parse_board(key))}
            self.empty(emptied)
            if self.reach is not _Reach.ALL:
                return
            if index.is_lost():
                _start_over(client, keys, self.stamp)
            boards = emptied | set(written)
            index.add(boards, are_all=True)
            # The manifest comes last, so that it means that its boards are there.
            fields = manifest.to_fields() | ({} if boards else {EMPTY: "1"})
            if self._replace_hashes(client, {keys.manifest: _flat(fields)})[keys.manifest]:
                index.remove(others - emptied)  # The deployment no longer has their charts.

    def hide_since(self, written: Iterable[str], hidden: Set[str]) -> None:
        """Takes off the items that were hidden after the boards were rendered without `hidden`."""
        with connect(self.url) as client:
            hidden_now = read_hidden(client, self.keys)
            note_hidden(client, self.keys, hidden_now | hidden)
            take_off(client, written, hidden_now - hidden)

    def end(self, boards: int, *, is_lasting: bool = False) -> None:
        with connect(self.url) as client:
            key = self.keys.last_publication(self.stamp.layer)
            self._replace_hashes(client, {key: ("boards", str(boards), LASTING, str(int(is_lasting)))})

    def _write_batch(self, client: Any, boards: Mapping[str, Content]) -> dict[str, bool]:
        index = BoardIndex(client, self.keys)
        indexed = index.holds(list(boards))
        allowed = boards if self.reach is _Reach.ALL else {key: boards[key] for key in indexed}
        index.announce(allowed.keys() - indexed)
        replies = self._replace_hashes(client, allowed)
        restored = [self.keys.snapshots(key) for key in indexed if replies[key] == _CREATED]
        if restored and client.exists(*restored) < len(restored):
            client.delete(self.keys.snapshot_times)  # This has the snapshots published again too.
        return {key: bool(replies.get(key)) for key in boards}

    def _replace_hashes(self, client: Any, hashes: Mapping[str, Content]) -> dict[str, int]:
        """Stamps and writes each hash. Its reply is 0 if Redis holds a later version."""
        stamped = self.stamp.version, *_flat(self.stamp.to_fields())
        commands = [pack("EVAL", scripts.PUBLISH, 1, key, *stamped, *own) for key, own in hashes.items()]
        return dict(zip(hashes, send(client, commands), strict=True))


def _reach(client: Any, keys: Keys, stamp: Stamp) -> _Reach:
    stored_format, version = client.hmget(keys.manifest, "format", "version")
    require_format(keys.manifest, stored_format or REDIS_FORMAT)
    if (version or "") <= stamp.version:
        return _Reach.ALL
    if not is_same_generation(version, stamp.version):
        return _Reach.NONE
    # Without the index, a manifest says nothing of the boards that have no key.
    return _Reach.ALL if BoardIndex(client, keys).is_lost() else _Reach.INDEXED


def _start_over(client: Any, keys: Keys, stamp: Stamp) -> None:
    """The new index is complete as of this publication only, and any board's snapshots may be gone."""
    if is_same_generation(client.hget(keys.manifest, "version") or "", stamp.version):
        client.eval(scripts.AMEND, 1, keys.manifest, "version", stamp.version)
    client.delete(keys.snapshot_times)


def _flat(fields: Mapping[str, str]) -> Content:
    return tuple(chain.from_iterable(fields.items()))
