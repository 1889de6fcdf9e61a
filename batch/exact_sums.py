"""Adds up decimals by key with Arrow's own aggregation. The running totals are limbs, which NumPy adds."""

from collections.abc import Iterator, Sequence
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.ranking.arrow_rows import ArrowRows, exchange
from hitparade.ranking.limbs import EXACT

TOTAL = "total"

_ROWS_TO_BUFFER = 2_000_000


def exact_sums(
    sources: Sequence[ArrowRows], key: Sequence[str], by: str = "item_id", tasks: int | None = None
) -> ArrowRows:
    """Returns the `TOTAL` of each key, unless it is zero. `by` is the column of the key that picks a task."""
    alike = [rows.each(partial(_in_order, key)) for rows in sources]
    return exchange(alike, by, tasks).then(partial(_folded, key))


def added_up(key: Sequence[str], rows: pa.Table) -> pa.Table:
    sums = rows.group_by(key, use_threads=False).aggregate([(TOTAL, "sum")])
    return _in_order(key, sums.rename_columns([*key, TOTAL]))


def subtracted(rows: pa.Table) -> pa.Table:
    return rows.drop_columns(TOTAL).append_column(TOTAL, pc.negate(rows[TOTAL]))


def _in_order(key: Sequence[str], rows: pa.Table) -> pa.Table:
    return pa.table({name: rows[name] for name in key} | {TOTAL: rows[TOTAL].cast(EXACT)})


def _folded(key: Sequence[str], tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Adds up rows as they arrive, so that memory follows a task's keys and not its rows."""
    parts: list[pa.Table] = []
    for rows in tables:
        parts.append(rows)
        if sum(map(len, parts[1:])) >= max(_ROWS_TO_BUFFER, 2 * len(parts[0])):
            parts = [added_up(key, pa.concat_tables(parts))]
    if parts:
        sums = added_up(key, pa.concat_tables(parts))
        yield sums.filter(pc.not_equal(sums[TOTAL], pa.scalar(0, EXACT)))
