"""Writes boards to Redis, from the executors. A write can be repeated, and never undoes a later one."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeAlias

from hitparade.config.model import Deployment
from hitparade.core.errors import UnavailableError
from hitparade.schemas.formats import REDIS_FORMAT, require_readable
from hitparade.serving.board import Stamp, generation_of
from hitparade.serving.connection import connect, load_functions
from hitparade.serving.hiding import note_hidden, read_hidden, take_off
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import EMPTY, Manifest
from hitparade.serving.wire import Command, send, whole_command

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row

BOARDS_PER_ROUND_TRIP = 200

Content: TypeAlias = tuple[str | bytes, ...]
"""A board's fields and their values, in turn."""

_CREATED = 2  # the reply of hitparade_publish for a board that had no key


class _Reach(Enum):
    """Which boards a publication may write, given the manifest in Redis."""

    ALL = auto()
    INDEXED = auto()
    """A later manifest says that the other boards are empty by now. So it can only restore lost ones."""
    NONE = auto()
    """A later definition has taken over."""


@dataclass(frozen=True)
class Published:
    boards: int
    superseded: int
    """Boards left alone, because Redis holds a later version."""


def publish(
    rendered: "DataFrame", deployment: Deployment, stamp: Stamp, url: str, hidden: Set[str] = frozenset()
) -> Published:
    """Publishes the boards of `rendered`, and all other known boards as empty.

    `hidden` are the items that it leaves out.
    """
    publication = Publication.begin(deployment.name, stamp, url)
    manifest = Manifest.of(deployment)

    def write_partition(rows: Iterable["Row"]) -> Iterator[dict[str, bool] | UnavailableError]:
        boards = ((key_of(r, publication.keys, manifest), content(r["_top"], r["_counts"])) for r in rows)
        try:
            yield publication.write(boards)
        except UnavailableError as error:
            yield error  # raised here, it would reach the driver as a page of Java

    written: dict[str, bool] = {}
    for outcome in rendered.rdd.mapPartitions(write_partition).collect():
        if isinstance(outcome, UnavailableError):
            raise outcome
        written |= outcome
    publication.complete(written.keys(), manifest)
    publication.hide_since(written, hidden)
    publication.end(len(written))
    return Published(len(written), sum(not replaced for replaced in written.values()))


def key_of(row: "Row", keys: Keys, manifest: Manifest) -> str:
    values = (row[name] for name in manifest.charts[row["chart"]]["by"])
    return keys.board(row["chart"], row["window"], values)


def content(top: str | bytes | None = None, counts: str | None = None, max_error: str = "") -> Content:
    return "top", top or "[]", "counts_24h", counts or "[]", "max_error", max_error


@dataclass(frozen=True)
class Publication:
    """One version of some boards. The driver begins and ends it, and any process may write for it."""

    keys: Keys
    stamp: Stamp
    url: str
    reach: _Reach

    @classmethod
    def begin(cls, deployment_name: str, stamp: Stamp, url: str) -> "Publication":
        keys = Keys(deployment_name)
        with connect(url) as client:
            reach = _reach(client, keys, stamp)
            load_functions(client)
        return cls(keys, stamp, url, reach)

    def write(self, boards: Iterable[tuple[str, Content]]) -> dict[str, bool]:
        """Says of each whether it was written. A new one stays pending until it is indexed."""
        return dict(_write_boards(iter(boards), self.keys, self.stamp, self.url, self.reach))

    def empty(self, boards: Iterable[str], *, only_indexed: bool = False) -> dict[str, bool]:
        reach = _Reach.INDEXED if only_indexed and self.reach is _Reach.ALL else self.reach
        return dict(
            _write_boards(((key, content()) for key in boards), self.keys, self.stamp, self.url, reach)
        )

    def index(self, written: Set[str]) -> None:
        """For a publication of some of the boards."""
        if self.reach is _Reach.ALL:
            with connect(self.url) as client:
                BoardIndex(client, self.keys).add(written, are_all=False)

    def complete(self, written: Set[str], manifest: Manifest) -> None:
        """For a publication of all boards: any others are empty."""
        keys = self.keys
        stamp = self.stamp
        with connect(self.url) as client:
            index = BoardIndex(client, keys)
            others = index.known() - written
            emptied = {key for key in others if manifest.describes(*keys.parse_board(key))}
            self.empty(emptied)
            if self.reach is not _Reach.ALL:
                return
            if index.is_lost():
                _start_over(client, keys, stamp)
            index.add(boards := emptied | set(written), are_all=True)
            # Last, so that a manifest means that its boards are there.
            if _replace(
                client, keys.manifest, stamp, manifest.to_fields() | ({} if boards else {EMPTY: "1"})
            ):
                index.remove(others - emptied)  # of charts that the deployment no longer has

    def hide_since(self, written: Iterable[str], hidden: Set[str]) -> None:
        """The boards left out the `hidden` items. This takes off any that were hidden meanwhile."""
        with connect(self.url) as client:
            hidden_now = read_hidden(client, self.keys)
            note_hidden(client, self.keys, hidden_now | hidden)
            take_off(client, written, hidden_now - hidden)

    def end(self, boards: int) -> None:
        with connect(self.url) as client:
            _replace(
                client, self.keys.last_publication(self.stamp.layer), self.stamp, {"boards": str(boards)}
            )


def _reach(client: Any, keys: Keys, stamp: Stamp) -> _Reach:
    stored_format, version = client.hmget(keys.manifest, "format", "version")
    require_readable(f"{keys.manifest} in Redis", stored_format or REDIS_FORMAT, REDIS_FORMAT)
    if (version or "") <= stamp.version:
        return _Reach.ALL
    if generation_of(version) > generation_of(stamp.version):
        return _Reach.NONE
    # Without the index, a manifest says nothing of the boards that have no key.
    return _Reach.ALL if BoardIndex(client, keys).is_lost() else _Reach.INDEXED


def _start_over(client: Any, keys: Keys, stamp: Stamp) -> None:
    """The new index is complete as of this publication only, and any board's snapshots may be gone."""
    if generation_of(client.hget(keys.manifest, "version") or "") == generation_of(stamp.version):
        client.fcall("hitparade_amend", 1, keys.manifest, "version", stamp.version)
    client.delete(keys.snapshot_times)


def _write_boards(
    boards: Iterator[tuple[str, Content]], keys: Keys, stamp: Stamp, url: str, reach: _Reach
) -> Iterator[tuple[str, bool]]:
    if reach is _Reach.NONE:
        yield from ((key, False) for key, _ in boards)
        return
    with connect(url) as client:
        index = BoardIndex(client, keys)
        stamped = _stamped(stamp)
        while chunk := dict(islice(boards, BOARDS_PER_ROUND_TRIP)):
            indexed = index.holds(list(chunk))
            allowed = list(chunk if reach is _Reach.ALL else indexed)
            index.announce(set(allowed) - indexed)
            commands = [_publishing(key, stamped, chunk[key]) for key in allowed]
            replies = dict(zip(allowed, send(client, commands), strict=True))
            restored = [keys.snapshots(key) for key in indexed if replies[key] == _CREATED]
            if restored and client.exists(*restored) < len(restored):
                client.delete(keys.snapshot_times)  # so that the snapshots are published again too
            yield from ((key, bool(replies.get(key))) for key in chunk)


def _replace(client: Any, key: str, stamp: Stamp, fields: Mapping[str, str]) -> Any:
    return send(client, [_publishing(key, _stamped(stamp), tuple(chain.from_iterable(fields.items())))])[0]


def _stamped(stamp: Stamp) -> Content:
    return stamp.version, *chain.from_iterable(stamp.to_fields().items())


def _publishing(key: str, stamped: Content, fields: Content) -> Command:
    return whole_command(key, "FCALL", "hitparade_publish", 1, key, *stamped, *fields)
