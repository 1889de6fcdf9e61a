"""`hitparade top` and `hitparade export` print the boards that Redis holds."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator

from hitparade.cli.options.words import read_board
from hitparade.cli.output import board_json, write_boards
from hitparade.config.model import Deployment
from hitparade.core.console import counted, warn
from hitparade.core.home import Home
from hitparade.serving.board import Board
from hitparade.serving.connection import connect
from hitparade.serving.reader import BoardReader


def top(options: Namespace, deployment: Deployment, home: Home) -> None:
    chart, window, dimensions = read_board(options, deployment)
    with connect(home.redis_url) as client:
        reader = BoardReader(client, deployment.name)
        (board,) = _checked([reader.board(chart.name, window.name, dimensions)], reader, deployment)
        board = reader.with_names(board)
    if options.format == "json":
        print(board_json(board.cut(options.k)))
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


def _checked(boards: Iterable[Board], reader: BoardReader, deployment: Deployment) -> Iterator[Board]:
    if not deployment.is_known_as(reader.manifest.definition):
        warn("the published boards were made under another definition of the charts")
    stale = 0
    for board in boards:
        stale += bool(board.stamp and board.stamp.is_stale)
        yield board
    if stale:
        warn(f"{counted(stale, 'stale board')}: is `hitparade stream` or the hourly batch running?")
