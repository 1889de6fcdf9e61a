"""Writes boards to Redis, from the executors. A write can be repeated, and never undoes a later one."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from hitparade.boards.board import Stamp
from hitparade.boards.connection import connect, load_functions
from hitparade.boards.hiding import read_hidden, take_off
from hitparade.boards.keys import Keys
from hitparade.boards.manifest import Manifest
from hitparade.config.model import Deployment, Place
from hitparade.errors import UnavailableError
from hitparade.schemas.formats import REDIS_FORMAT, require_readable

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row

BOARDS_PER_ROUND_TRIP = 200

_EMPTY = {"top": "[]", "counts_24h": "[]", "max_error": ""}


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
        stored_format, stored_version = client.hmget(keys.manifest, "format", "version")
        require_readable(f"{keys.manifest} in Redis", str(stored_format or REDIS_FORMAT), REDIS_FORMAT)
        # A later manifest also says that the boards without a key are empty by now.
        may_write = str(stored_version or "") <= stamp.version
        load_functions(client)

    def write_partition(rows: Iterable["Row"]) -> Iterator[tuple[str, bool] | UnavailableError]:
        boards = ((key_of(row, keys, manifest), _content(row.asDict())) for row in rows)
        try:
            yield from _write_boards(boards, keys, stamp, url, may_write)
        except UnavailableError as error:
            yield error  # raised here, it would reach the driver as a page of Java

    written: dict[str, bool] = {}
    for outcome in rendered.rdd.mapPartitions(write_partition).collect():
        if isinstance(outcome, UnavailableError):
            raise outcome
        written[outcome[0]] = outcome[1]
    if places is None:
        _finish(set(written), keys, manifest, stamp, url)
    else:
        boards = {
            keys.board(chart, w, values)
            for chart, values in places
            for w in manifest.charts[chart]["windows"]
        }
        list(_write_boards(((key, _EMPTY) for key in boards - written.keys()), keys, stamp, url, may_write))
    with connect(url) as client:
        take_off(client, written, read_hidden(client, keys) - hidden)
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


def _finish(written: set[str], keys: Keys, manifest: Manifest, stamp: Stamp, url: str) -> None:
    with connect(url) as client:
        others = set(client.sscan_iter(keys.index, count=10_000)) - written
        emptied = {key for key in others if manifest.describes(*keys.parse_board(key))}
        list(_write_boards(((key, _EMPTY) for key in emptied), keys, stamp, url))
        # Last, so that a manifest means that its boards are there.
        if _replace(client, keys.manifest, stamp, manifest.to_fields()):
            pipeline = client.pipeline(transaction=False)
            for key in others - emptied:  # of charts that the deployment no longer has
                pipeline.delete(key)
                pipeline.delete(keys.snapshots(key))
                pipeline.srem(keys.index, key)
                pipeline.zrem(keys.heat, key)
            pipeline.execute()


def _write_boards(
    boards: Iterator[tuple[str, dict[str, str]]], keys: Keys, stamp: Stamp, url: str, may_write: bool = True
) -> Iterator[tuple[str, bool]]:
    if not may_write:
        yield from ((key, False) for key, _ in boards)
        return
    with connect(url) as client:
        while chunk := dict(islice(boards, BOARDS_PER_ROUND_TRIP)):
            client.sadd(keys.index, *chunk)  # first: a board outside the index would never be emptied
            pipeline = client.pipeline(transaction=False)
            for key, content in chunk.items():
                _replace(pipeline, key, stamp, content)
            yield from zip(chunk, map(bool, pipeline.execute()), strict=True)


def _replace(client: Any, key: str, stamp: Stamp, content: Mapping[str, str]) -> Any:
    fields = chain.from_iterable({**stamp.to_fields(), **content}.items())
    return client.fcall("hitparade_publish", 1, key, stamp.version, *fields)
