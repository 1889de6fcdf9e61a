"""Reads snapshots with no Spark. The conditions go down to the scan, which skips files by statistics."""

from collections.abc import Iterator, Mapping, Sequence, Set
from decimal import Decimal
from itertools import groupby
from typing import Any, NamedTuple

from hitparade.config.model import ALL
from hitparade.core.clock import Instant, to_instant
from hitparade.core.formatting import digits
from hitparade.lake.moderation import read_moderation
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.runs import Run, read_runs
from hitparade.lake.selections import Selection, holds, stored_dimensions
from hitparade.lake.sql import sql_among, sql_name, sql_text, sql_time
from hitparade.serving.board import Board, Entry

NO_SNAPSHOT = "There is no snapshot yet: `hitparade batch hourly` stores them."


class Listing(NamedTuple):
    """Describes one item on one board in one snapshot."""

    chart: str
    window: str
    dimensions: Mapping[str, str]
    as_of: Instant
    rank: int
    item_id: str
    score: Decimal
    is_final: bool
    definition: str


def last_run(
    lake: ReadOnlyLake, window: str, at: Instant, dimensions: Mapping[str, str] | None = None
) -> Run | None:
    """Returns the run that left the last snapshot at or before that time, of one board or of them all."""
    own = lake.deployment.windows[window]
    own = own if dimensions is None else own.local_to(dimensions)
    runs = (run for run in read_runs(lake) if run.has_boards_of(own) and run.mark.as_of <= at)
    return max(runs, key=lambda run: (run.mark.as_of, run.number), default=None)


def board_at(
    lake: ReadOnlyLake, chart: str, window: str, dimensions: Mapping[str, str], as_of: Instant
) -> Board:
    found = listings(lake, [Selection(chart, [window], dimensions)], as_of, as_of)
    return Board(chart, window, dimensions, [Entry(x.rank, x.item_id, digits(x.score)) for x in found])


def is_restated(lake: ReadOnlyLake, board: Board, as_of: Instant) -> bool:
    """Tells whether a later run has changed the board since it was first stored."""
    selection = Selection(board.chart, [board.window], board.dimensions)

    def has_rows(table: str, condition: str) -> bool:
        on_board = holds(selection, stored_dimensions(lake, table))
        where = f"as_of = {sql_time(as_of)} AND {on_board} AND {condition}"
        return any(lake.query(table, f"SELECT item_id FROM {table} WHERE {where} LIMIT 1"))

    if not lake.has("restatements"):
        return False
    has_revisions = "revision" in lake.columns("snapshots")
    return has_rows("restatements", "true") or (has_revisions and has_rows("snapshots", "revision > 1"))


def listings(
    lake: ReadOnlyLake,
    boards: Sequence[Selection],
    first: Instant,
    last: Instant,
    item: str | None = None,
    *,
    finals: bool = False,
) -> Iterator[Listing]:
    """Yields listings in the order of `boards` and their windows, then rollups first, then by time and rank.

    Items that are hidden now are left out, and the ranks close up.
    """
    stored = stored_dimensions(lake)
    hidden = read_moderation(lake).hidden
    conditions = [
        f"as_of >= {sql_time(first)} AND as_of <= {sql_time(last)}",
        " OR ".join(holds(selection, stored) for selection in boards),
        *(["is_final"] if finals else []),
        *([] if item is None else [sql_among("item_id", {item, *hidden})]),
    ]
    pairs = [f"{selection.chart} {window}" for selection in boards for window in selection.windows]
    order = [f"""array_position([{", ".join(map(sql_text, pairs))}], chart || ' ' || "window")"""]
    for name in (name.lower() for name in lake.deployment.dimensions if name.lower() in stored):
        order.append(f"nullif({sql_name(stored[name])}, '{ALL}') NULLS FIRST")
    wanted = ["as_of", "chart", "window", "rank", "item_id", "score", "is_final", "definition"]
    rows = lake.scan(
        "snapshots",
        f"SELECT {', '.join(map(sql_name, [*wanted, *stored.values()]))} FROM snapshots "
        f"WHERE ({') AND ('.join(conditions)}) ORDER BY {', '.join(order)}, as_of, {sql_name('rank')}",
    )
    by = {selection.chart: selection.dimensions for selection in boards}

    def listing(row: dict[str, Any]) -> Listing:
        segment = {name: row.get(stored.get(name.lower(), "")) or ALL for name in by[row["chart"]]}
        rest = (row[name] for name in wanted[3:])
        return Listing(row["chart"], row["window"], segment, to_instant(row["as_of"]), *rest)

    return _closed_up(map(listing, rows), hidden)


def _closed_up(found: Iterator[Listing], hidden: Set[str]) -> Iterator[Listing]:
    for _, board in groupby(found, lambda x: (x.chart, x.window, x.dimensions, x.as_of)):
        above = 0
        for listing in board:
            if listing.item_id in hidden:
                above += 1
            else:
                yield listing._replace(rank=listing.rank - above)
