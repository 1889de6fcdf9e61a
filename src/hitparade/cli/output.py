"""Prints boards as a table for people, or as CSV or JSON for programs."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, TextIO

from hitparade.config.model import ALL
from hitparade.core.clock import format_instant
from hitparade.core.console import counted, warn
from hitparade.core.formatting import (
    aligned,
    csv_cell,
    exact_json,
    seconds,
    title,
    write_json_array,
)
from hitparade.serving.board import Board, Stamp
from hitparade.serving.finals.tenure import UNKNOWN, Tenure

TABLE_ROWS = 10
TABLE_BOARDS = 40

_MOST_REASONS = 20


def report_rejects(rejected: Counter[str]) -> None:
    reasons = rejected.most_common()
    for reason, count in reasons[:_MOST_REASONS]:
        warn(f"{counted(count, 'message')} quarantined: {reason}", reason=reason, count=count)
    if others := sum(count for _, count in reasons[_MOST_REASONS:]):
        warn(f"{counted(others, 'message')} quarantined for other reasons", count=others)


def write_boards(
    boards: Iterable[Board],
    dimensions: Sequence[str],
    form: str,
    k: int | None,
    out: TextIO,
    *,
    every: bool = True,
    verbatim: bool = False,
) -> None:
    """`k` cuts each board. Without `every`, a table of very many boards keeps to the broadest."""
    if form == "table":
        _write_tables(boards, k or TABLE_ROWS, every, out)
        return
    boards = (board.cut(k) for board in boards)
    if form == "csv":
        _write_csv(boards, dimensions, verbatim, out)
        return
    write_json_array(map(board_json, boards), out)


def board_json(board: Board, facts: Mapping[str, object] | None = None) -> str:
    """`facts` are further members, such as those of a board that has no stamp."""
    members: dict[str, object] = {"chart": board.chart, "window": board.window, **board.dimensions}
    if stamp := board.stamp:
        members |= {"as_of": seconds(stamp.as_of), "generated_at": seconds(stamp.generated_at)}
        members |= {"layer": stamp.layer, "stale": stamp.is_stale, "version": stamp.version}
        members |= {"approximate": True, "max_error": Decimal(board.max_error)} if board.max_error else {}
    if board.tenures is not None:
        members.setdefault("period", board.period)  # A dimension may have that name.
    described = {*board.names, *board.attributes, *(board.tenures or ())}
    more = {item: ", " + exact_json(_further_members(board, item))[1:-1] for item in described}
    entries = (
        f'{{"rank": {rank}, "item_id": {json.dumps(item, ensure_ascii=False)}, "score": {score}'
        f"{more.get(item, '')}}}"
        for rank, item, score in board.entries
    )
    return f'{exact_json({**members, **(facts or {})})[:-1]}, "top": [{", ".join(entries)}]}}'


def catalog_members(name: str | None, attributes: Mapping[str, Any] | None) -> dict[str, object]:
    return {member: value for member, value in (("name", name), ("attributes", attributes)) if value}


def attribute_columns(entries: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    """Takes each entry's attributes, and returns a table's column for each attribute, with its heading."""
    names = dict.fromkeys(name for own in sorted(entries, key=len, reverse=True) for name in own)
    return [[name, *(_attribute_cell(own.get(name, "")) for own in entries)] for name in names]


def _attribute_cell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(value)
    return value if isinstance(value, str) else exact_json(value)


def _further_members(board: Board, item: str) -> dict[str, object]:
    tenure = board.tenures[item]._asdict() if board.tenures else {}
    return catalog_members(board.names.get(item), board.attributes.get(item)) | tenure


def _tenure_columns(tenures: Sequence[Tenure]) -> list[list[str]]:
    if all(each == UNKNOWN for each in tenures):
        return []
    return [
        ["last", *(str(each.last_period_rank or each.period_movement or "") for each in tenures)],
        ["peak", *(str(each.peak_rank or "") for each in tenures)],
        ["periods", *(str(each.periods_on_chart or "") for each in tenures)],
    ]


def _write_csv(boards: Iterable[Board], dimensions: Sequence[str], verbatim: bool, out: TextIO) -> None:
    cell = partial(csv_cell, verbatim=verbatim)
    out.write(",".join(["chart", "window", *dimensions, "rank", "item_id", "score"]) + "\n")
    for board in boards:
        segment = ",".join(
            map(cell, [board.chart, board.window, *(board.dimensions.get(d, "") for d in dimensions)])
        )
        out.write("".join(f"{segment},{rank},{cell(item)},{score}\n" for rank, item, score in board.entries))


def _write_tables(boards: Iterable[Board], k: int, every: bool, out: TextIO) -> None:
    tables = [
        (sum(value != ALL for value in board.dimensions.values()), board.chart, table(board, k))
        for board in boards
    ]
    shown = [text for _, _, text in tables]
    if not every and len(tables) > TABLE_BOARDS:
        broadest: dict[str, int] = {}
        for narrowness, chart, _ in tables:
            broadest[chart] = min(narrowness, broadest.get(chart, narrowness))
        shown = [text for narrowness, chart, text in tables if narrowness == broadest[chart]][:TABLE_BOARDS]
    out.write("\n".join(shown) or "No board has an entry.\n")
    if hidden := len(tables) - len(shown):
        out.write(
            f"\n{counted(hidden, 'more board')}: add --all to see them, or --format csv for every entry.\n"
        )


def table(board: Board, k: int, caption: str | None = None) -> str:
    caption = caption or (_describe(board.stamp) if board.stamp else None)
    lines = [title(board.chart, board.window, board.dimensions), *([caption] if caption else [])]
    if board.max_error:
        lines.append(f"approximate: a score may be off by {board.max_error}")
    entries = board.entries[:k]
    places = max((len(score.partition(".")[2]) for _, _, score in entries), default=0)
    items = [entry.item_id for entry in entries]
    numbers = [["score", *(f"{Decimal(entry.score):,.{places}f}" for entry in entries)]]
    numbers += _tenure_columns([board.tenures[item] for item in items] if board.tenures else [])
    texts = [["name", *(board.names.get(item, "") for item in items)]] if board.names else []
    texts += attribute_columns([board.attributes.get(item, {}) for item in items])
    columns = [["rank", *(str(entry.rank) for entry in entries)], ["item_id", *items], *numbers, *texts]
    alignments = "><" + ">" * len(numbers) + "<" * len(texts)
    lines += aligned(list(zip(*columns, strict=True)), alignments) if entries else ["  no entries"]
    if more := len(board.entries) - len(entries):
        lines.append(f"{'':>6}  and {more:,} more (-k shows them)")
    return "\n".join(lines) + "\n"


def _describe(stamp: Stamp) -> str:
    stale = f", stale since {format_instant(stamp.fresh_until)}" if stamp.is_stale else ""
    return f"{stamp.layer}, as of {format_instant(stamp.as_of)}{stale}"
