"""Keeps the hash of every id in a large log, so that an audit need not read the old events to find a copy.

Each audit adds the ids that have arrived since the last. Each file has one range of hashes, in order, and a
task compares one new file with the old ones that overlap it.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.lake.arrivals import events_between, statistic
from hitparade.lake.arrow_files import append_arrow, read_arrow
from hitparade.lake.data_files import Destination, read_files
from hitparade.lake.file_commits import file_destination
from hitparade.lake.kept import noted
from hitparade.ranking.arrow_rows import ArrowRows, exchange
from hitparade.ranking.columns import HASH
from hitparade.ranking.suspects import EARLIER_AT, id_hash, shared_hashes

_TABLE = "id_hashes"
_IDS_PER_FILE = 8_000_000


class _IndexFile(NamedTuple):
    path: str
    lowest: int
    highest: int
    last_position: int


def indexed_up_to(job: Job) -> int:
    return int(job.lake.last_note(_TABLE) or 0)


def drop_index(job: Job) -> None:
    """An id may name a person. The next audit indexes what an erasure has left."""
    if _files(job):
        job.lake.writable(_TABLE).delete(commit_properties=noted("0"))


def index_ids(job: Job, events: DataFrame, after: int, up_to: int) -> DataFrame:
    """Indexes the ids between two positions, in place of any later ones, and returns their suspects."""
    lake = job.lake
    count = events_between(lake, after, up_to)
    parts = max(-(-count // _IDS_PER_FILE), job.spark.sparkContext.defaultParallelism)
    hashes = events.where(F.col("log_position") > after).select(id_hash().alias("_id_hash"), "log_position")
    in_ranges = exchange([ArrowRows.of(hashes).each(partial(_with_range, parts))], "range", parts)
    # Retention may have removed all events of a file.
    oldest = statistic(lake.files("events"), "min.log_position", 0).min(initial=up_to)
    leaving = [file.path for file in _files(job) if not oldest <= file.last_position <= after]
    append_arrow(in_ranges.then(_in_order), lake, _TABLE, note=str(up_to), removing=leaving)

    table = file_destination(lake, _TABLE)
    files = _files(job)
    new = read_arrow(job.spark, table, [file.path for file in files if file.last_position > after])
    old = [file for file in files if file.last_position <= after]
    return shared_hashes(new.then(partial(_with_earlier, table, old)))


def _files(job: Job) -> list[_IndexFile]:
    files = job.lake.files(_TABLE)
    ends = (
        statistic(files, name, 0).tolist() for name in ("min._id_hash", "max._id_hash", "max.log_position")
    )
    return list(map(_IndexFile, files["path"].to_pylist(), *ends))


def _with_range(parts: int, rows: pa.Table) -> pa.Table:
    upper_half = (rows["_id_hash"].to_numpy() >> 32) + 2**31
    return rows.append_column("range", pa.array((upper_half * parts >> 32).astype(np.int32)))


def _in_order(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    if parts := list(tables):
        rows = pa.concat_tables(parts).combine_chunks()
        yield rows.take(np.argsort(rows["_id_hash"].to_numpy()))


def _with_earlier(
    table: Destination, old: list[_IndexFile], tables: Iterator[pa.Table]
) -> Iterator[pa.Table]:
    """Yields the hashes of a new file, and then those of the old files that are among them."""
    if not (parts := list(tables)):
        return
    new = pa.concat_tables(parts)["_id_hash"].to_numpy()
    yield pa.table({HASH: new, EARLIER_AT: np.zeros(len(new), np.int64)})
    overlapping = (unquote(file.path) for file in old if file.lowest <= new[-1] and new[0] <= file.highest)
    for rows in read_files(table, overlapping):
        hashes = rows["_id_hash"].to_numpy()
        is_shared = new.take(np.searchsorted(new, hashes), mode="clip") == hashes
        yield pa.table(rows.filter(is_shared)).rename_columns([HASH, EARLIER_AT])
