"""Boards as a table for people, or as CSV or JSON for programs."""

import json
import re
from collections.abc import Iterable, Sequence
from decimal import Decimal
from typing import TextIO

from rich.cells import cell_len

from hitparade.boards.board import Board, Stamp
from hitparade.clock import epoch_seconds, format_instant
from hitparade.config.model import ALL
from hitparade.console import counted, printable

TABLE_ROWS = 10
_TABLE_BOARDS = 40
_WIDEST_ITEM = 60
_NEEDS_QUOTES = re.compile(r'[",\r\n]')


def write_boards(
    boards: Iterable[Board],
    dimensions: Sequence[str],
    form: str,
    k: int | None,
    out: TextIO,
    *,
    every: bool = True,
) -> None:
    """`k` cuts each board. Without `every`, a table of very many boards keeps to the broadest."""
    if form == "table":
        _write_tables(boards, k or TABLE_ROWS, every, out)
        return
    boards = (board.cut(k) for board in boards)
    if form == "csv":
        _write_csv(boards, dimensions, out)
        return
    separator = "[\n"
    for board in boards:
        out.write(separator + board_json(board))
        separator = ",\n"
    out.write("[]\n" if separator == "[\n" else "\n]\n")


def board_json(board: Board) -> str:
    """Scores are numbers with every digit, which `json` could only write through a float."""
    parts = {"chart": board.chart, "window": board.window, **board.dimensions}
    members = {name: json.dumps(value, ensure_ascii=False) for name, value in parts.items()}
    if stamp := board.stamp:
        members |= {"as_of": epoch_seconds(stamp.as_of), "generated_at": epoch_seconds(stamp.generated_at)}
        members |= {"layer": json.dumps(stamp.layer), "stale": json.dumps(stamp.is_stale)}
        members["version"] = json.dumps(stamp.version)
    entries = (
        f'{{"rank": {rank}, "item_id": {json.dumps(item, ensure_ascii=False)}, "score": {score}}}'
        for rank, item, score in board.entries
    )
    members["top"] = f"[{', '.join(entries)}]"
    return "{" + ", ".join(f'"{name}": {value}' for name, value in members.items()) + "}"


def _write_csv(boards: Iterable[Board], dimensions: Sequence[str], out: TextIO) -> None:
    out.write(",".join(["chart", "window", *dimensions, "rank", "item_id", "score"]) + "\n")
    for board in boards:
        place = ",".join(
            map(_cell, [board.chart, board.window, *(board.dimensions.get(d, "") for d in dimensions)])
        )
        out.write("".join(f"{place},{rank},{_cell(item)},{score}\n" for rank, item, score in board.entries))


def _cell(text: str) -> str:
    """The csv module would leave a carriage return unquoted when lines end in a line feed."""
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text


def _write_tables(boards: Iterable[Board], k: int, every: bool, out: TextIO) -> None:
    tables = [
        (sum(value != ALL for value in board.dimensions.values()), board.chart, table(board, k))
        for board in boards
    ]
    shown = [text for _, _, text in tables]
    if not every and len(tables) > _TABLE_BOARDS:
        broadest: dict[str, int] = {}
        for narrowness, chart, _ in tables:
            broadest[chart] = min(narrowness, broadest.get(chart, narrowness))
        shown = [text for narrowness, chart, text in tables if narrowness == broadest[chart]][:_TABLE_BOARDS]
    out.write("\n".join(shown) or "No board has an entry.\n")
    if hidden := len(tables) - len(shown):
        out.write(
            f"\n{counted(hidden, 'more board')}: add --all to see them, or --format csv for every entry.\n"
        )


def table(board: Board, k: int) -> str:
    title = "  ".join(
        [board.chart, board.window, *(f"{name}={value}" for name, value in board.dimensions.items())]
    )
    lines = [printable(title), *([_describe(board.stamp)] if board.stamp else [])]
    entries = board.entries[:k]
    places = max((len(score.partition(".")[2]) for _, _, score in entries), default=0)
    rows = [("rank", "item_id", "score")]
    rows += [(str(rank), printable(item), f"{Decimal(score):,.{places}f}") for rank, item, score in entries]
    item_width = min(max(cell_len(item) for _, item, _ in rows), _WIDEST_ITEM)
    score_width = max(len(score) for _, _, score in rows)
    for rank, item, score in rows if entries else ():
        lines.append(f"{rank:>6}  {item}{' ' * (item_width - cell_len(item))}  {score:>{score_width}}")
    if more := len(board.entries) - len(entries):
        lines.append(f"{'':>6}  and {more:,} more (-k shows them)")
    return "\n".join([*lines, *([] if entries else ["  no entries"])]) + "\n"


def _describe(stamp: Stamp) -> str:
    stale = f", stale since {format_instant(stamp.fresh_until)}" if stamp.is_stale else ""
    return f"{stamp.layer}, as of {format_instant(stamp.as_of)}{stale}"
