"""Lays boards out as Arrow tables. Scores are decimals, and times are in UTC."""

from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal

import pyarrow as pa

from hitparade.analysis.movers import Movers
from hitparade.analysis.snapshots import Listing
from hitparade.serving.board import Board

_TIME = pa.timestamp("us", "UTC")
_ENTRY = {"rank": pa.int32(), "item_id": pa.string(), "score": pa.decimal128(38, 6)}


def board_rows(boards: Iterable[Board], dimensions: Sequence[str]) -> pa.Table:
    rows = [
        (board.chart, board.window, *map(board.dimensions.get, dimensions), rank, item, Decimal(score))
        for board in boards
        for rank, item, score in board.entries
    ]
    return _table(rows, _board_columns(dimensions) | _ENTRY)


def listing_rows(listings: Iterable[Listing], dimensions: Sequence[str]) -> pa.Table:
    rows = [
        (
            x.as_of,
            x.chart,
            x.window,
            *map(x.dimensions.get, dimensions),
            x.rank,
            x.item_id,
            x.score,
            x.is_final,
        )
        for x in listings
    ]
    return _table(rows, {"as_of": _TIME} | _board_columns(dimensions) | _ENTRY | {"is_final": pa.bool_()})


def mover_rows(movers: Movers) -> pa.Table:
    rows = [
        (
            x.movement,
            x.change,
            x.previous_rank,
            x.line.rank,
            x.line.item_id,
            Decimal(x.line.score),
            x.line.name,
        )
        for x in (*movers.rises, *movers.falls, *movers.new)
    ]
    moves = {"movement": pa.string(), "change": pa.int32(), "previous_rank": pa.int32()}
    return _table(rows, moves | _ENTRY | {"name": pa.string()})


def _board_columns(dimensions: Sequence[str]) -> dict[str, pa.DataType]:
    return dict.fromkeys(("chart", "window", *dimensions), pa.string())


def _table(rows: Sequence[tuple[object, ...]], columns: Mapping[str, pa.DataType]) -> pa.Table:
    values = zip(*rows, strict=True) if rows else [[]] * len(columns)
    return pa.table(dict(zip(columns, values, strict=True)), pa.schema(columns))
