"""The demo's view: two boards side by side, read from Redis as a chart service would read them."""

from decimal import Decimal
from itertools import zip_longest

from hitparade.boards.board import Board, Entry
from hitparade.boards.connection import connect
from hitparade.boards.reader import BoardReader
from hitparade.clock import format_instant
from hitparade.config.model import ALL, Deployment
from hitparade.demo.plots import Plot
from hitparade.home import Home

_ROWS = 8
_WIDTH = 38


def show_boards(home: Home, deployment: Deployment, plot: Plot, watched: tuple[str, str] | None) -> None:
    with connect(home.redis_url) as client:
        reader = BoardReader(client, deployment.name)
        left, right = (
            reader.board(
                p.chart, p.window, dict.fromkeys(deployment.charts[p.chart].by, ALL) | dict(plot.place)
            )
            for p in plot.panels
        )
    assert left.stamp
    (item, remark), (first, second) = watched or (None, ""), plot.panels
    lines = [
        f"\n{plot.title}: {left.stamp.layer}, as of {format_instant(left.stamp.as_of)}",
        f"{'  ' + first.heading:<{_WIDTH}}  {second.heading}",
    ]
    for a, b in zip_longest(left.entries[:_ROWS], right.entries[:_ROWS]):
        lines.append(f"{_line(a, item, first.decimals):<{_WIDTH}}{_line(b, item, second.decimals)}")
    if item:
        places = (
            f"{_place(board, item)} on {board.window}" for board in (left, right) if board.chart == left.chart
        )
        lines.append(f"  {item}: {', '.join(places)}. {remark}")
    print("\n".join(lines), flush=True)


def _line(entry: Entry | None, watched: str | None, places: int) -> str:
    if entry is None:
        return ""
    marker = ">" if entry.item_id == watched else " "
    return f"{marker}{entry.rank:>3}  {entry.item_id:<16}{Decimal(entry.score):>9,.{places}f}"


def _place(board: Board, item_id: str) -> str:
    return next((f"#{entry.rank}" for entry in board.entries if entry.item_id == item_id), "not yet")
