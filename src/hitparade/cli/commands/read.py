"""`hitparade top` and `hitparade export` print the boards that Redis holds, and `top` final ones too."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import suppress

from hitparade.cli.options.words import read_address, read_period
from hitparade.cli.output import TABLE_ROWS, board_json, table, write_boards
from hitparade.config.model import Deployment
from hitparade.core.clock import format_instant
from hitparade.core.console import counted, printable, warn
from hitparade.core.errors import UnavailableError
from hitparade.core.home import Home
from hitparade.serving.addresses import Address
from hitparade.serving.board import Board
from hitparade.serving.connection import connect
from hitparade.serving.finals.periods import NoFinalError, no_periods
from hitparade.serving.reader import BoardReader


def top(options: Namespace, deployment: Deployment, home: Home) -> None:
    period = read_period(options, deployment)
    address, window = read_address(options, deployment)
    if period is None:
        with connect(home.redis_url) as client:
            reader = BoardReader(client, deployment.name, in_full=True)
            (board,) = _checked(
                [reader.board(address.chart, window.name, address.dimensions)], reader, deployment
            )
    elif window.has_finals:
        board = _final(address, period, deployment, home)
    else:
        raise no_periods(window.name)
    if options.format == "json":
        print(board_json(board.cut(options.k), None if period is None else {"is_final": True}))
    elif options.format == "table" and period is not None and board.stamp:
        caption = f"final board of {printable(str(board.period))}, as of {format_instant(board.stamp.as_of)}"
        sys.stdout.write(table(board, options.k or TABLE_ROWS, caption))
    else:
        write_boards(
            [board], deployment.dimensions, options.format, options.k, sys.stdout, verbatim=options.verbatim
        )


def export(options: Namespace, deployment: Deployment, home: Home) -> None:
    with connect(home.redis_url) as client:
        reader = BoardReader(client, deployment.name)
        boards = _checked(reader.all_boards(), reader, deployment)
        write_boards(
            boards,
            reader.manifest.dimensions,
            options.format,
            options.k,
            sys.stdout,
            verbatim=options.verbatim,
        )


def _final(address: Address, period: str, deployment: Deployment, home: Home) -> Board:
    if home.address("redis"):
        with suppress(UnavailableError, NoFinalError), connect(home.redis_url) as client:
            return BoardReader(client, deployment.name).final(address, period)
    # These take longer to import than a board takes to read from Redis.
    from hitparade.lake.read_only import ReadOnlyLake
    from hitparade.serving.finals.archive import stored_final

    lake = ReadOnlyLake(home.tables(deployment.name), deployment)
    return stored_final(lake, address, period).as_board(address, has_periods=True)


def _checked(boards: Iterable[Board], reader: BoardReader, deployment: Deployment) -> Iterator[Board]:
    if not deployment.is_known_as(reader.manifest.definition):
        warn("the published boards were made under another definition of the charts")
    stale = 0
    for board in boards:
        stale += bool(board.stamp and board.stamp.is_stale)
        yield board
    if stale:
        warn(f"{counted(stale, 'stale board')}: is `hitparade stream` or the hourly batch running?")
