"""Fills the cells that a table has only on the first row of an order.

An order's rows need not be next to each other, so its last values have to be kept until the file ends.
They wait in SQLite, on disk, since a file may have any number of orders.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import Deployment, FillDown
from hitparade.events.arrays import with_columns
from hitparade.events.columns import trimmed
from hitparade.events.joining import text_of

_IDS_AT_ONCE = 900  # Older versions of SQLite take no more than 999 parameters.


class Filler:
    def __init__(self, database: sqlite3.Connection, rule: FillDown, deployment: Deployment) -> None:
        self._database = database
        self._within = deployment.fields[rule.within]
        self._sources = [source.name for name in rule.fields for source in deployment.fields[name].sources]
        columns = [f"c{number}" for number in range(len(self._sources))]
        changes = ", ".join(f"{column} = coalesce(excluded.{column}, {column})" for column in columns)
        self._remember = (
            f"INSERT INTO last VALUES (?{', ?' * len(columns)}) ON CONFLICT DO UPDATE SET {changes}"
        )
        database.execute("PRAGMA journal_mode = OFF")
        database.execute("PRAGMA synchronous = OFF")
        database.execute(f"CREATE TABLE last (id TEXT PRIMARY KEY, {', '.join(columns)}) WITHOUT ROWID")

    def filled(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        """Takes and returns rows of the deployment's `sources`. Batches must come in the file's order."""
        groups = trimmed(text_of(self._within, batch)).dictionary_encode()
        count = len(groups.dictionary)
        if not count:
            return batch
        codes = np.asarray(groups.indices.fill_null(count))
        # Each group gets a first row of what earlier batches left, and one more group has the rows of none.
        order = np.argsort(np.concatenate([np.arange(count + 1), codes]), kind="stable")
        is_first = order <= count
        last_of_groups = np.flatnonzero(is_first)[1:] - 1
        has_no_group = np.concatenate([np.zeros(count + 1, bool), codes == count]).take(order)
        ids = groups.dictionary.to_pylist()
        columns = {}
        lasts = []
        for name, earlier in zip(self._sources, self._recall(ids), strict=True):
            values = pa.concat_arrays([earlier, trimmed(batch[name])]).take(order)
            stays = np.asarray(values.is_valid()) | is_first | has_no_group
            values = values.take(np.maximum.accumulate(np.where(stays, np.arange(len(order)), 0)))
            lasts.append(values.take(last_of_groups).to_pylist())
            columns[name] = pc.coalesce(values.take(np.argsort(order)[count + 1 :]), batch[name])
        self._database.executemany(self._remember, zip(ids, *lasts, strict=True))
        return with_columns(batch, columns)

    def _recall(self, ids: list[str]) -> list[pa.Array]:
        """Returns for each source the last value of these groups, and a null for the rows of no group."""
        found: dict[str, tuple[str | None, ...]] = {}
        for start in range(0, len(ids), _IDS_AT_ONCE):
            some = ids[start : start + _IDS_AT_ONCE]
            query = f"SELECT * FROM last WHERE id IN ({', '.join('?' * len(some))})"
            found |= {row[0]: row[1:] for row in self._database.execute(query, some)}
        nothing = (None,) * len(self._sources)
        rows = [*(found.get(each, nothing) for each in ids), nothing]
        return [pa.array(column, pa.string()) for column in zip(*rows, strict=True)]


@contextmanager
def filler(rule: FillDown, deployment: Deployment, within: Path) -> Iterator[Filler]:
    with TemporaryDirectory(dir=within) as folder, closing(sqlite3.connect(Path(folder, "last"))) as database:
        yield Filler(database, rule, deployment)
