"""Shows the demo's boards side by side, read from Redis as a chart service would read them."""

from decimal import Decimal
from itertools import zip_longest

from hitparade.client import Client
from hitparade.config.model import ALL, Deployment
from hitparade.core.clock import format_instant
from hitparade.core.home import Home
from hitparade.devstack.demo.plots import Plot
from hitparade.serving.board import Board, Entry
from hitparade.serving.connection import connect
from hitparade.serving.reader import BoardReader

_ROWS = 8
_WIDTH = 38


def show_boards(home: Home, deployment: Deployment, plot: Plot, watched: tuple[str, str] | None) -> None:
    with connect(home.redis_url) as client:
        reader = BoardReader(client, deployment.name)
        boards = [
            reader.board(
                p.chart, p.window, dict.fromkeys(deployment.charts[p.chart].by, ALL) | dict(plot.segment)
            )
            for p in plot.panels
        ]
    (item, remark) = watched or (None, "")
    first = boards[0]
    assert first.stamp
    columns = [
        [f"  {panel.heading}", *(_line(entry, item, panel.decimals) for entry in board.entries[:_ROWS])]
        for panel, board in zip(plot.panels, boards, strict=True)
    ]
    lines = [f"\n{plot.title}: {first.stamp.layer}, as of {format_instant(first.stamp.as_of)}"]
    lines += [
        "".join(f"{cell:<{_WIDTH}}" for cell in row).rstrip() for row in zip_longest(*columns, fillvalue="")
    ]
    if item:
        places = (
            f"{_place(b, item, home, deployment)} on {b.window}" for b in boards if b.chart == first.chart
        )
        lines.append(f"  {item}: {', '.join(places)}. {remark}")
    print("\n".join(lines), flush=True)


def _line(entry: Entry, watched: str | None, places: int) -> str:
    marker = ">" if entry.item_id == watched else " "
    return f"{marker}{entry.rank:>3}  {entry.item_id:<16}{Decimal(entry.score):>9,.{places}f}"


def _place(board: Board, item_id: str, home: Home, deployment: Deployment) -> str:
    if not deployment.charts[board.chart].every_item:
        return next((f"#{entry.rank}" for entry in board.entries if entry.item_id == item_id), "not yet")
    with Client(deployment.name, home.redis_url, timeout=15) as client:
        found = client.rank(board.chart, board.window, item_id, **board.dimensions)
    return f"#{found.rank} of {found.total}" if found else "not yet"
