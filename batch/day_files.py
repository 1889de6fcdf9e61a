"""Reads and replaces days of the table `day_totals`. Each file has one day, so a night rewrites few files."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from hitparade.batch.exact_sums import TOTAL, exact_sums
from hitparade.batch.job import Job
from hitparade.lake.arrivals import statistic
from hitparade.lake.arrow_files import append_arrow, read_arrow
from hitparade.lake.file_commits import file_destination
from hitparade.ranking.arrow_rows import ArrowRows, hashes_in
from hitparade.ranking.totals import Numbers

Days: TypeAlias = Sequence[tuple[int, int]]
"""Holds ranges of days, each as its first day and the one after its last."""

_TABLE = "day_totals"
_ROWS_PER_FILE = 1_000_000
_ROWS_PER_TASK = 4_000_000
_LONGEST = np.iinfo(np.int64)


class MostRows(NamedTuple):
    of_a_day: int
    in_all: int


@dataclass(frozen=True)
class DayFiles:
    job: Job
    key: Sequence[str]

    def count_rows(self, days: Days) -> int:
        files = self.job.lake.files(_TABLE)
        return int(statistic(files, "num_records", 0)[_may_hold(files, days)].sum())

    def read(self, days: Days) -> ArrowRows:
        """Returns the rows as they are now, even if they are replaced before they are used."""
        return self._rows(self._holding(days)).each(partial(_within, days, True))

    def replace(self, days: Days | None, sources: Sequence[ArrowRows], most: MostRows, note: str) -> None:
        """Puts the sums of `sources` in the place of these days, or of all."""
        leaving = self._holding(days or [(_LONGEST.min, _LONGEST.max)])
        if days and leaving:  # A file that Spark wrote, as in an erasure, may have other days too.
            sources = [*sources, self._rows(leaving).each(partial(_within, days, False))]
        in_pieces = [rows.each(partial(_with_piece, 1 + most.of_a_day // _ROWS_PER_FILE)) for rows in sources]
        # A task holds its sums in memory, so more history needs more tasks.
        tasks = self.job.spark.sparkContext.defaultParallelism + most.in_all // _ROWS_PER_TASK
        sums = exact_sums(in_pieces, ["_piece", "_day", *self.key], "_piece", tasks)
        append_arrow(sums, self.job.lake, _TABLE, note=note, removing=leaving, apart_by="_day")

    def _holding(self, days: Days) -> list[str]:
        files = self.job.lake.files(_TABLE)
        return list(files["path"].filter(_may_hold(files, days)).to_pylist())

    def _rows(self, paths: list[str]) -> ArrowRows:
        names = ["_day", *self.key, TOTAL]
        stored = read_arrow(self.job.spark, file_destination(self.job.lake, _TABLE), paths, names)
        return stored.each(partial(_named, names))


def _may_hold(files: pa.Table, days: Days) -> Numbers:
    first = statistic(files, "min._day", _LONGEST.min)
    last = statistic(files, "max._day", _LONGEST.max)
    return np.asarray(np.logical_or.reduce([(first < end) & (start <= last) for start, end in days]))


def _named(names: Sequence[str], rows: pa.Table) -> pa.Table:
    """A stored column keeps its first spelling, which may differ in case."""
    given = dict(zip(map(str.lower, rows.column_names), rows.columns, strict=True))
    return pa.table({name: given[name.lower()] for name in names})


def _within(days: Days, is_wanted: bool, rows: pa.Table) -> pa.Table:
    is_inside = np.searchsorted(np.ravel(days), rows["_day"].to_numpy(), side="right") % 2 == 1
    return rows.filter(is_inside == is_wanted)


def _with_piece(pieces: int, rows: pa.Table) -> pa.Table:
    """Cuts each day into that many pieces, by item. Each goes to one task."""
    of_item = hashes_in(rows["item_id"].combine_chunks()).astype(np.int64) % pieces
    return rows.append_column("_piece", pa.array(rows["_day"].to_numpy() % 2**31 * pieces + of_item))
