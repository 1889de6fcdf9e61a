"""Gives each entry of a snapshot its rank in the one before. The rows of a board meet in one task."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from hitparade.batch.job import Job
from hitparade.config.model import ALL
from hitparade.core.clock import Instant
from hitparade.lake.arrivals import files_holding
from hitparade.lake.arrow_files import read_arrow
from hitparade.lake.file_commits import file_destination
from hitparade.ranking.arrow_rows import ArrowRows, exchange
from hitparade.ranking.segments import SEPARATOR
from hitparade.schemas.tables import columns

_BOARD = "_board"
_WAS = "_was_rank"


def with_previous_ranks(
    job: Job,
    rows: DataFrame,
    as_entries: Callable[[pa.Table], pa.Table],
    preceding: Mapping[str, Instant],
    tasks: int,
) -> ArrowRows:
    """Returns the entries that `as_entries` makes of `rows`, each with its `previous_rank`.

    `preceding` has the `as_of` of each window's snapshot before.
    """
    lake = job.lake
    fixed = {column.name.lower() for column in columns("snapshots", job.deployment)}
    others = (name for lowered, name in lake.columns("snapshots").items() if lowered not in fixed)
    key = ["chart", "window", *job.deployment.dimensions, *others]
    sources = [ArrowRows.of(rows).each(partial(_with_board, key))]
    if paths := files_holding(lake, "snapshots", "as_of", set(preceding.values())):
        table = file_destination(lake, "snapshots")
        stored = read_arrow(job.spark, table, paths, [*key, "as_of", "item_id", "rank"])
        sources.append(stored.each(partial(_preceding, key, preceding)))
    return exchange(sources, _BOARD, tasks).then(partial(_linked, as_entries))


def _with_board(key: Sequence[str], rows: pa.Table) -> pa.Table:
    """A chart without a dimension is the rollup of one that has gained it, or has since lost it."""
    given = dict(zip(map(str.lower, rows.column_names), rows.columns, strict=True))
    parts = (given[n].cast(pa.binary()) if n in given else ALL.encode() for n in map(str.lower, key))
    boards = pc.binary_join_element_wise(*parts, SEPARATOR, null_handling="replace", null_replacement=ALL)
    return rows.append_column(_BOARD, pc.dictionary_encode(boards.combine_chunks()))


def _preceding(key: Sequence[str], preceding: Mapping[str, Instant], rows: pa.Table) -> pa.Table:
    times = pa.array(preceding.values(), pa.int64()).take(pc.index_in(rows["window"], pa.array(preceding)))
    own = _with_board(key, rows.filter(pc.equal(rows["as_of"].cast(pa.int64()), times)))
    return own.select([_BOARD, "item_id", "rank"]).rename_columns({"rank": _WAS})


def _linked(as_entries: Callable[[pa.Table], pa.Table], tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    new, old = list[pa.Table](), list[pa.Table]()
    for rows in tables:
        (old if _WAS in rows.column_names else new).append(rows)
    if not new:
        return
    entries = as_entries(pa.concat_tables(new).combine_chunks())
    ranks = pa.nulls(len(entries), pa.int32())
    if old:
        before = pa.concat_tables(old)
        keys = _entry_keys(pa.concat_tables(each.select([_BOARD, "item_id"]) for each in (entries, before)))
        ranks = before[_WAS].take(pc.index_in(keys[: len(entries)], keys[len(entries) :]))
    kept = [name for name in entries.column_names if name not in (_BOARD, "previous_rank")]
    yield entries.select(kept).append_column("previous_rank", ranks)


def _entry_keys(rows: pa.Table) -> pa.Array:
    """Returns a number for each row that tells its board and its item."""
    boards = rows[_BOARD].combine_chunks().indices.to_numpy().astype(np.int64)
    items = pc.dictionary_encode(rows["item_id"].combine_chunks()).indices.to_numpy()
    return pa.array(boards << 32 | items)
