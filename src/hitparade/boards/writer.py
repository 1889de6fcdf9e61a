"""Writes boards to Redis, from the executors. A write can be repeated, and never undoes a later one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from enum import Enum, auto
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from hitparade.boards.board import Stamp, generation_of
from hitparade.boards.connection import connect, load_functions
from hitparade.boards.hiding import note_hidden, read_hidden, take_off
from hitparade.boards.index import Index
from hitparade.boards.keys import Keys
from hitparade.boards.manifest import EMPTY, Manifest
from hitparade.config.model import Deployment, Place
from hitparade.errors import UnavailableError
from hitparade.schemas.formats import REDIS_FORMAT, require_readable

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row

BOARDS_PER_ROUND_TRIP = 200

_EMPTY = {"top": "[]", "counts_24h": "[]", "max_error": ""}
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
    rendered: "DataFrame",
    deployment: Deployment,
    stamp: Stamp,
    url: str,
    places: Collection[Place] | None = None,
    hidden: Set[str] = frozenset(),
) -> Published:
    """Publishes the boards of `rendered`, and the other known boards as empty: all, or those of `places`.

    `hidden` are the items that it leaves out. Any that were hidden since are taken off afterwards.

    Pin `rendered` first if another thread publishes too. `DataFrame.rdd` runs its shuffles, and
    in Python 3.11 does so under one lock for all frames.
    """
    keys, manifest = Keys(deployment.name), Manifest.of(deployment)
    with connect(url) as client:
        reach = _reach(client, keys, stamp)
        load_functions(client)

    def write_partition(rows: Iterable["Row"]) -> Iterator[tuple[str, bool] | UnavailableError]:
        boards = ((key_of(row, keys, manifest), _content(row.asDict())) for row in rows)
        try:
            yield from _write_boards(boards, keys, stamp, url, reach)
        except UnavailableError as error:
            yield error  # raised here, it would reach the driver as a page of Java

    written: dict[str, bool] = {}
    for outcome in rendered.rdd.mapPartitions(write_partition).collect():
        if isinstance(outcome, UnavailableError):
            raise outcome
        written[outcome[0]] = outcome[1]
    if places is None:
        _finish(set(written), keys, manifest, stamp, url, reach)
    else:
        boards = {
            keys.board(chart, w, values)
            for chart, values in places
            for w in manifest.charts[chart]["windows"]
        }
        _empty(boards - written.keys(), keys, stamp, url, reach)
        if reach is _Reach.ALL:
            with connect(url) as client:
                Index(client, keys).add(boards | written.keys(), are_all=False)
    with connect(url) as client:
        hidden_now = read_hidden(client, keys)
        note_hidden(client, keys, hidden_now | hidden)
        take_off(client, written, hidden_now - hidden)
        _replace(client, keys.last_publication(stamp.layer), stamp, {"boards": str(len(written))})
    return Published(len(written), sum(not replaced for replaced in written.values()))


def key_of(row: "Row", keys: Keys, manifest: Manifest) -> str:
    values = (row[name] for name in manifest.charts[row["chart"]]["by"])
    return keys.board(row["chart"], row["window"], values)


def _content(row: Mapping[str, str | None]) -> dict[str, str]:
    """A sketch's boards also have `_error`."""
    return {
        "top": row["_top"] or "[]",
        "counts_24h": row["_counts"] or "[]",
        "max_error": row.get("_error") or "",
    }


def _reach(client: Any, keys: Keys, stamp: Stamp) -> _Reach:
    stored_format, version = client.hmget(keys.manifest, "format", "version")
    require_readable(f"{keys.manifest} in Redis", stored_format or REDIS_FORMAT, REDIS_FORMAT)
    if (version or "") <= stamp.version:
        return _Reach.ALL
    if generation_of(version) > generation_of(stamp.version):
        return _Reach.NONE
    # Without the index, a manifest says nothing of the boards that have no key.
    return _Reach.ALL if Index(client, keys).is_lost() else _Reach.INDEXED


def _finish(written: set[str], keys: Keys, manifest: Manifest, stamp: Stamp, url: str, reach: _Reach) -> None:
    with connect(url) as client:
        index = Index(client, keys)
        others = index.known() - written
        emptied = {key for key in others if manifest.describes(*keys.parse_board(key))}
        _empty(emptied, keys, stamp, url, reach)
        if reach is not _Reach.ALL:
            return
        if index.is_lost():
            _start_over(client, keys, stamp)
        index.add(boards := written | emptied, are_all=True)
        # Last, so that a manifest means that its boards are there.
        if _replace(client, keys.manifest, stamp, manifest.to_fields() | ({} if boards else {EMPTY: "1"})):
            index.remove(others - emptied)  # of charts that the deployment no longer has


def _start_over(client: Any, keys: Keys, stamp: Stamp) -> None:
    """The new index is complete as of this publication only, and any board's snapshots may be gone."""
    if generation_of(client.hget(keys.manifest, "version") or "") == generation_of(stamp.version):
        client.fcall("hitparade_amend", 1, keys.manifest, "version", stamp.version)
    client.delete(keys.snapshot_times)


def _empty(boards: Iterable[str], keys: Keys, stamp: Stamp, url: str, reach: _Reach) -> None:
    list(_write_boards(((key, _EMPTY) for key in boards), keys, stamp, url, reach))


def _write_boards(
    boards: Iterator[tuple[str, dict[str, str]]], keys: Keys, stamp: Stamp, url: str, reach: _Reach
) -> Iterator[tuple[str, bool]]:
    if reach is _Reach.NONE:
        yield from ((key, False) for key, _ in boards)
        return
    with connect(url) as client:
        index = Index(client, keys)
        while chunk := dict(islice(boards, BOARDS_PER_ROUND_TRIP)):
            indexed = index.holds(list(chunk))
            allowed = list(chunk if reach is _Reach.ALL else indexed)
            index.announce(set(allowed) - indexed)
            pipeline = client.pipeline(transaction=False)
            for key in allowed:
                _replace(pipeline, key, stamp, chunk[key])
            replies = dict(zip(allowed, pipeline.execute(), strict=True))
            restored = [keys.snapshots(key) for key in indexed if replies[key] == _CREATED]
            if restored and client.exists(*restored) < len(restored):
                client.delete(keys.snapshot_times)  # so that the snapshots are published again too
            yield from ((key, bool(replies.get(key))) for key in chunk)


def _replace(client: Any, key: str, stamp: Stamp, content: Mapping[str, str]) -> Any:
    fields = chain.from_iterable({**stamp.to_fields(), **content}.items())
    return client.fcall("hitparade_publish", 1, key, stamp.version, *fields)
