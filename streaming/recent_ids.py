"""The hashes of the event ids that arrived lately, in sorted files that executors write and search.

With them a tick finds the suspects among its deliveries, and the appends that hold their copies,
without reading ten minutes of the log.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.charts.duplicates import id_hash, losers
from hitparade.charts.pinning import broadcast_if_few, pin, release
from hitparade.charts.standings import arrived_lately
from hitparade.charts.totals import HASH, distinct, find_all
from hitparade.config.model import Deployment
from hitparade.schemas.marks import Mark

_POSITION = "log_position"


class _Page(NamedTuple):
    name: str
    mark: Mark
    """That the step which wrote it reached."""


class RecentIds:
    def __init__(self, folder: Path, shards: int, deployment: Deployment) -> None:
        self._folder, self._shards, self._deployment = folder, shards, deployment
        self._pages: list[_Page] = []
        folder.mkdir()

    def remember(self, log: DataFrame, mark: Mark) -> None:
        """Takes in deliveries whose duplicates were found in another way."""
        release(self._match(log.where(arrived_lately(mark, self._deployment)), mark))

    def new_duplicates(self, old: Mark, new: Mark, known: DataFrame, log: DataFrame) -> DataFrame:
        """Those that the deliveries after `old` reveal, pinned. All up to `old` must have been taken in."""
        matches = self._match(log, new)
        shards = matches.select("positions", F.array_size("hashes")).collect()
        has_suspects = F.col(_POSITION).isin(sorted({p for positions, _ in shards for p in positions}))
        is_compared = (F.col(_POSITION) > old.position) | arrived_lately(old, self._deployment)
        suspects = matches.select(F.explode("hashes").alias(HASH))
        suspects = broadcast_if_few(suspects, sum(count for _, count in shards))
        found = losers(log.where(has_suspects & is_compared), suspects, known.where(has_suspects))
        release(matches)
        return found

    def _match(self, log: DataFrame, mark: Mark) -> DataFrame:
        """Adds a page. A row for each shard: the hashes that occur twice, and the positions where they do."""
        after = self._pages[-1].mark.position if self._pages else 0
        rows = log.where(F.col(_POSITION).between(after + 1, mark.position)).select(id_hash(), _POSITION)
        page = _Page(f"{after}-{mark.position}", mark)
        search = partial(_search, self._folder, [earlier.name for earlier in self._pages], page.name)
        shards = rows.repartition(self._shards, HASH)
        matches = pin(shards.mapInArrow(search, "hashes array<long>, positions array<long>"))
        self._pages.append(page)
        while self._pages[0].mark.last_arrival < mark.last_arrival - self._deployment.stream.dedupe:
            for file in self._folder.glob(f"{self._pages.pop(0).name}.*"):
                file.unlink()
        return matches


def _search(
    folder: Path, earlier: Sequence[str], name: str, batches: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Runs on an executor, with one shard of the new hashes."""
    if not (received := list(batches)):
        return
    task, rows = TaskContext.get(), pa.Table.from_batches(received)
    assert task
    page = np.stack([rows[HASH].to_numpy(), rows[_POSITION].to_numpy()])
    page = page.take(np.argsort(page[0]), axis=1)
    draft = folder / f"{name}.attempt{task.taskAttemptId()}.npy"
    np.save(draft, page)
    draft.replace(folder / f"{name}.{task.partitionId()}.npy")

    hashes, wanted = page[0], distinct(page[0])
    copies = [page.take(np.flatnonzero(hashes[1:] == hashes[:-1]), axis=1)]
    for other in earlier:
        with suppress(FileNotFoundError):  # that page had no hash of this shard
            stored = np.load(folder / f"{other}.{task.partitionId()}.npy", mmap_mode="r")
            copies.append(stored.take(find_all(stored[0], wanted), axis=1))
    repeated, positions = np.concatenate(copies, axis=1)
    repeated = np.unique(repeated)
    positions = np.union1d(positions, page[1].take(find_all(hashes, repeated)))
    lists = pa.list_(pa.int64())
    yield pa.record_batch({"hashes": pa.array([repeated], lists), "positions": pa.array([positions], lists)})
