"""`hitparade explain` says why an item is where it is, or absent."""

from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import NamedTuple

from hitparade.analysis.explain import Explanation, explain, one_board
from hitparade.analysis.snapshots import board_at, last_run
from hitparade.analysis.wording import as_record, as_text
from hitparade.cli.options.words import read_board, read_item, read_time
from hitparade.cli.sessions import spark_over
from hitparade.config.chart import Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Fading, Window
from hitparade.core.clock import Instant, this_second
from hitparade.core.console import note, progress, warn
from hitparade.core.errors import HitparadeError, InputError
from hitparade.core.formatting import exact_json
from hitparade.core.home import Home
from hitparade.lake.log import EventLog
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.seals import read_seal, require_countable
from hitparade.serving.board import Board
from hitparade.serving.connection import connect
from hitparade.serving.reader import BoardReader

_MOST_EVENTS = 10_000
_ROUNDING = Decimal("1e-5")


class _Shown(NamedTuple):
    """Holds a board that the user may have seen, and what it was made from."""

    called: str
    board: Board
    as_of: Instant
    position: int
    depth: int | None = None
    """This is set if the board keeps only so many of its entries."""


def main(options: Namespace, deployment: Deployment, home: Home) -> None:
    chart, window, dimensions = read_board(options, deployment)
    item = read_item(options.item)
    as_of = read_time("--as-of", options.as_of, deployment)
    if options.k > _MOST_EVENTS:
        raise InputError(f"-k may be {_MOST_EVENTS:,} at most: query the events table for more")
    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    lake.require_types(deployment)
    shown = _published(home, deployment, chart.name, window.name, dimensions) if as_of is None else None
    shown = shown or _snapshot(lake, chart.name, window.name, dimensions, as_of)
    as_of = shown.as_of if shown else this_second() if as_of is None else as_of
    if seal := read_seal(lake):
        require_countable(seal, one_board(deployment, chart, window), as_of)
    with spark_over(lake) as spark:
        with progress("Reading the event log"):
            mark = EventLog(spark, lake).head().at(as_of)
            mark = replace(mark, position=shown.position) if shown else mark
            segment = Segment(chart.name, tuple(dimensions.values()))
            is_live = bool(shown and shown.board.stamp and shown.board.stamp.layer == "live")
            found = explain(spark, lake, segment, window, item, mark, options.k, is_live=is_live)
        print(
            exact_json(as_record(found))
            if options.format == "json"
            else as_text(found, chart, window.local_to(dimensions))
        )
        if shown:
            _compare(found, shown, window)


def _published(
    home: Home, deployment: Deployment, chart: str, window: str, dimensions: Mapping[str, str]
) -> _Shown | None:
    with suppress(HitparadeError), connect(home.redis_url) as client:
        reader = BoardReader(client, deployment.name)
        board = reader.board(chart, window, dimensions)
        if board.stamp and reader.manifest.definition == deployment.definition:
            position = int(board.stamp.version.split("-")[2])
            return _Shown(f"the {board.stamp.layer} board in Redis", board, board.stamp.as_of, position)
    return None


def _snapshot(
    lake: ReadOnlyLake, chart: str, window: str, dimensions: Mapping[str, str], as_of: Instant | None
) -> _Shown | None:
    """Returns the snapshot of exactly this time, or the last one if no time is given."""
    run = last_run(lake, window, this_second() if as_of is None else as_of, dimensions)
    if run is None or as_of not in (None, run.mark.as_of) or run.definition != lake.deployment.definition:
        return None
    board = board_at(lake, chart, window, dimensions, run.mark.as_of)
    depth = lake.deployment.batch.snapshot_top
    return _Shown("the snapshot", board, run.mark.as_of, run.mark.position, depth)


def _compare(found: Explanation, shown: _Shown, window: Window) -> None:
    ours = found.board_entry(found.board.cut(shown.depth))
    theirs = found.board_entry(shown.board)
    agrees = ours == theirs
    if ours and theirs and isinstance(window.kind, Fading):
        agrees = ours.rank == theirs.rank and found.gap(theirs) <= _ROUNDING * (1 + Decimal(ours.score))
    if agrees:
        note(f"This agrees with {shown.called}.")
        return
    has = f"has it at number {theirs.rank:,} with {theirs.score}" if theirs else "does not list it"
    warn(f"{shown.called} {has}. The usual cause is a duplicate, limit or correction that was settled later.")
