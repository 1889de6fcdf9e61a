"""`hitparade top` and `hitparade export`."""

import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator

from hitparade.boards.board import Board
from hitparade.boards.connection import connect
from hitparade.boards.reader import BoardReader
from hitparade.config.model import Chart, Deployment
from hitparade.config.places import find_place
from hitparade.console import counted, warn
from hitparade.errors import InputError, unknown
from hitparade.home import Home
from hitparade.output import board_json, write_boards


def top(options: Namespace, deployment: Deployment, home: Home) -> None:
    chart = deployment.charts.get(options.chart)
    if chart is None:
        raise InputError(unknown("chart", options.chart, deployment.charts))
    if options.window not in (windows := [window.name for window in chart.windows]):
        raise InputError(unknown("window", options.window, windows))
    dimensions = _read_dimensions(options.dimensions, chart, deployment)
    with connect(home.redis_url) as client:
        reader = BoardReader(client, deployment.name)
        (board,) = _checked([reader.board(chart.name, options.window, dimensions)], reader, deployment)
    if options.format == "json":
        print(board_json(board.cut(options.k)))
    else:
        write_boards([board], deployment.dimensions, options.format, options.k, sys.stdout)


def export(options: Namespace, deployment: Deployment, home: Home) -> None:
    with connect(home.redis_url) as client:
        reader = BoardReader(client, deployment.name)
        boards = _checked(reader.all_boards(), reader, deployment)
        write_boards(boards, reader.manifest.dimensions, options.format, options.k, sys.stdout)


def _checked(boards: Iterable[Board], reader: BoardReader, deployment: Deployment) -> Iterator[Board]:
    if reader.manifest.definition != deployment.definition:
        warn("the published boards were made under another definition of the charts")
    stale = 0
    for board in boards:
        stale += bool(board.stamp and board.stamp.is_stale)
        yield board
    if stale:
        warn(f"{counted(stale, 'stale board')}: is `hitparade stream` or the hourly batch running?")


def _read_dimensions(words: list[str], chart: Chart, deployment: Deployment) -> dict[str, str]:
    given: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise InputError(
                f"'{word}' is not DIMENSION=VALUE; {chart.name} has: {', '.join(chart.by) or 'none'}"
            )
        if name not in chart.by:
            raise InputError(unknown("dimension", name, chart.by))
        if name in given:
            raise InputError(f"'{name}' is given twice")
        given[name] = value
    try:
        return dict(zip(chart.by, find_place(chart, given, deployment.fields).values, strict=True))
    except ValueError as error:
        raise InputError(str(error)) from None
