"""Writes the order of each board in its last two snapshots."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING, cast

from hitparade.config.model import Deployment
from hitparade.core.errors import UnavailableError
from hitparade.serving.baselines import Baselines
from hitparade.serving.connection import connect, load_functions
from hitparade.serving.index import BoardIndex
from hitparade.serving.keys import Keys
from hitparade.serving.manifest import Manifest
from hitparade.serving.writer import BOARDS_PER_ROUND_TRIP, key_of

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, Row


def read_baselines(url: str, deployment: Deployment) -> dict[str, Baselines]:
    """By window; those of another definition count as none."""
    with connect(url) as client:
        stored = cast(dict[str, str], client.hgetall(Keys(deployment.name).snapshot_times))
    found = {window: Baselines.parse(stored.get(window)) for window in deployment.windows}
    return {w: each if deployment.is_known_as(each.definition) else Baselines() for w, each in found.items()}


def write_baseline(
    rendered: "DataFrame", windows: Sequence[str], time: str, deployment: Deployment, url: str
) -> None:
    """`rendered` has all of that snapshot's boards in these windows."""
    keys = Keys(deployment.name)
    manifest = Manifest.of(deployment)
    depth = deployment.batch.snapshot_top

    def write_partition(rows: Iterable["Row"]) -> Iterator[str | UnavailableError]:
        rows = iter(rows)
        try:
            with connect(url) as client:
                index = BoardIndex(client, keys)
                while chunk := {key_of(r, keys, manifest): r for r in islice(rows, BOARDS_PER_ROUND_TRIP)}:
                    index.announce(chunk.keys() - index.holds(list(chunk)))
                    pipeline = client.pipeline(transaction=False)
                    for key, row in chunk.items():
                        items = [entry[1] for entry in json.loads(row["_top"])[:depth]]
                        order = json.dumps(items, ensure_ascii=False, separators=(",", ":"))
                        pipeline.hset(keys.snapshots(key), time, order)
                    pipeline.execute()
                    yield from chunk
        except UnavailableError as error:
            yield error  # raised here, it would reach the driver as a page of Java

    written = set(rendered.rdd.mapPartitions(write_partition).collect())
    for outcome in written:
        if isinstance(outcome, UnavailableError):
            raise outcome
    with connect(url) as client:
        pipeline = client.pipeline(transaction=False)
        for key in BoardIndex(client, keys).known().difference(written):
            if keys.parse_board(key)[1] in windows:  # a restatement may have emptied it
                pipeline.hdel(keys.snapshots(key), time)
        pipeline.execute()


def adopt_baselines(baselines: Mapping[str, Baselines], deployment: Deployment, url: str) -> None:
    """Drops the other snapshots, and tells readers of these."""
    keys = Keys(deployment.name)
    with connect(url) as client:
        load_functions(client)
        pipeline = client.pipeline(transaction=False)
        for key in BoardIndex(client, keys).known():
            kept = baselines.get(keys.parse_board(key)[1], Baselines()).times
            pipeline.fcall("hitparade_keep", 1, keys.snapshots(key), *kept)
        pipeline.execute()
        texts = {
            window: json.dumps(asdict(each), separators=(",", ":")) for window, each in baselines.items()
        }
        client.hset(keys.snapshot_times, items=[part for pair in texts.items() for part in pair])
