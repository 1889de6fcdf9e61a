"""Writes the order of each board in its last two snapshots."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any, cast

from hitparade.config.model import Deployment
from hitparade.serving import scripts
from hitparade.serving.baselines import Baselines
from hitparade.serving.board import compact_json
from hitparade.serving.connection import connect
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest
from hitparade.serving.plans import Command, in_batches
from hitparade.serving.wire import write_all
from hitparade.serving.writer import write_on_executors

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row


def read_baselines(url: str, deployment: Deployment) -> dict[str, Baselines]:
    """Returns the baselines by window. Those of another definition count as none."""
    with connect(url) as client:
        stored = cast(dict[str, str], client.hgetall(Keys(deployment.name).snapshot_times))
    found = {window: Baselines.parse(stored.get(window)) for window in deployment.windows}
    return {w: each if deployment.is_known_as(each.definition) else Baselines() for w, each in found.items()}


def write_baseline(
    orders: "DataFrame", windows: Sequence[str], time: str, deployment: Deployment, url: str
) -> None:
    """Writes the snapshot of that time. `orders` has all its boards of these windows, with their `_order`."""
    keys = Keys(deployment.name)

    def write(boards: Iterator[tuple[str, "Row"]]) -> Iterator[str]:
        with connect(url) as client:
            index = BoardIndex(client, keys)
            for batch in in_batches(boards):
                rows = dict(batch)
                index.announce(rows.keys() - index.holds(list(rows)))
                write_all(client, [("HSET", keys.snapshots(key), time, row["_order"]) for key, row in batch])
                yield from rows

    written = write_on_executors(orders, keys, Manifest.of(deployment), write)
    with connect(url) as client:
        # A restatement may have emptied a board that the snapshot had before.
        others = BoardIndex(client, keys).known().difference(written)
        emptied = (key for key in others if keys.parse_board(key)[1] in windows)
        write_all(client, (("HDEL", keys.snapshots(key), time) for key in emptied))


def adopt_baselines(baselines: Mapping[str, Baselines], deployment: Deployment, url: str) -> None:
    """Drops the other snapshots, and tells readers of these."""
    keys = Keys(deployment.name)
    with connect(url) as client:
        commands = list[Command]()
        for key in BoardIndex(client, keys).known():
            kept = baselines.get(keys.parse_board(key)[1], Baselines()).times
            commands.append(("EVAL", scripts.KEEP, 1, keys.snapshots(key), *kept))
        write_all(client, commands)
        texts: dict[Any, str] = {window: compact_json(asdict(each)) for window, each in baselines.items()}
        client.hset(keys.snapshot_times, mapping=texts)
