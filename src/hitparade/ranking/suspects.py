"""Finds the hashes that the ids of several deliveries share. Only hashes and positions leave a task."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from hitparade.ranking.arrow_rows import ArrowRows, exchange
from hitparade.ranking.columns import HASH
from hitparade.ranking.pinning import has_few_rows

EARLIER_AT = "_earlier_at"
"""This is the position of an earlier delivery, or 0 for one that has just arrived."""

_FEW_ARRIVALS = 500_000


def id_hash() -> Column:
    return F.xxhash64("event_id").alias(HASH)


def find_suspects(arrived: DataFrame, earlier: DataFrame | None) -> DataFrame:
    """Returns each hash that a delivery of `arrived` shares, and again for each earlier one that has it."""
    hashes = arrived.select(id_hash(), F.lit(0).cast("long").alias(EARLIER_AT))
    if earlier is not None:
        known = earlier.select(id_hash(), "log_position")
        if has_few_rows(arrived, _FEW_ARRIVALS):  # Nearly all earlier hashes can then stay where they are.
            known = known.join(F.broadcast(hashes.select(HASH)), HASH, "left_semi")
        hashes = hashes.union(known)
    return shared_hashes(exchange([ArrowRows.of(hashes)], HASH))


def shared_hashes(together: ArrowRows) -> DataFrame:
    """Works like `find_suspects`, on rows of `HASH` and `EARLIER_AT` whose equal hashes are in one task."""
    return together.then(_shared).as_frame(f"{HASH} long, {EARLIER_AT} long")


def _shared(tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    if not (parts := list(tables)):
        return
    rows = pa.concat_tables(parts)
    in_order = np.sort(rows[HASH].to_numpy())
    repeated = rows.filter(pc.is_in(rows[HASH], pa.array(in_order[1:][in_order[1:] == in_order[:-1]])))
    is_new = pc.equal(repeated[EARLIER_AT], 0)
    shared = pc.unique(repeated[HASH].filter(is_new))
    yield pa.table({HASH: shared, EARLIER_AT: np.zeros(len(shared), np.int64)})
    yield repeated.filter(pc.and_not(pc.is_in(repeated[HASH], shared), is_new))
