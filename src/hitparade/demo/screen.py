"""The demo's view: trending beside daily, read from Redis as a chart service would read them."""

from decimal import Decimal
from itertools import zip_longest

from hitparade.boards.board import Board, Entry
from hitparade.boards.connection import connect
from hitparade.boards.reader import BoardReader
from hitparade.clock import format_instant
from hitparade.config.model import ALL, Deployment
from hitparade.home import Home

_ROWS = 8
_WIDTH = 38


def show_boards(home: Home, deployment: Deployment, launch: str | None) -> None:
    worldwide = dict.fromkeys(deployment.charts["free"].by, ALL)
    with connect(home.redis_url) as client:
        reader = BoardReader(client, deployment.name)
        trending, daily = (reader.board("free", window, worldwide) for window in ("trending", "daily"))
    assert trending.stamp
    lines = [
        f"\nTop free apps, worldwide: {trending.stamp.layer}, as of {format_instant(trending.stamp.as_of)}",
        f"{'  Trending':<{_WIDTH}}  Daily installs",
    ]
    for left, right in zip_longest(trending.entries[:_ROWS], daily.entries[:_ROWS]):
        lines.append(f"{_line(left, launch, 1):<{_WIDTH}}{_line(right, launch, 0)}")
    if launch:
        lines.append(f"  {launch}: {_place(trending, launch)} on trending, {_place(daily, launch)} on daily")
    print("\n".join(lines), flush=True)


def _line(entry: Entry | None, launch: str | None, places: int) -> str:
    if entry is None:
        return ""
    marker = ">" if entry.item_id == launch else " "
    return f"{marker}{entry.rank:>3}  {entry.item_id:<16}{Decimal(entry.score):>9,.{places}f}"


def _place(board: Board, item_id: str) -> str:
    return next((f"#{entry.rank}" for entry in board.entries if entry.item_id == item_id), "not yet")
