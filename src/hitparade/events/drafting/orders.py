"""Finds the order that a row is a line of, and the cells that only an order's first line has."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from hitparade.events.drafting.column import SampleColumn, combinations, named
from hitparade.events.drafting.vocabulary import ORDERS


def find_order(columns: Sequence[SampleColumn]) -> SampleColumn | None:
    # Shopify calls an order's number its name.
    numbered = [column for column in named(columns, "name") if column.has_only(r"#?[A-Z]{0,5}-?\d{3,}\S*")]
    hashed = [column for column in columns if column.has_only(r"#\d+")]
    candidates = [*named(columns, *ORDERS), *numbered, *hashed]
    return min(candidates, key=lambda column: column.gaps, default=None)


def filled_down(columns: Sequence[SampleColumn], order: SampleColumn) -> dict[SampleColumn, SampleColumn]:
    """Returns the columns that stand only on an order's first line, each with a copy that is filled."""
    if order.gaps:
        return {}
    codes = np.asarray(pc.dictionary_encode(order.texts).indices)
    first_rows = np.unique(codes, return_index=True)[1][codes]
    is_later = first_rows != np.arange(len(codes))
    filled = {}
    for column in columns:
        has_value = np.asarray(column.texts.is_valid())
        is_lacked = has_value[first_rows[is_later]].any() and not has_value[is_later].any()
        if is_lacked and not column.mentions("line|lineitem|item|product|sku|variant|modifiers?"):
            filled[column] = replace(column, texts=column.texts.take(first_rows))
    return filled


def is_order_total(column: SampleColumn, order: SampleColumn | None) -> bool:
    """Tells whether an amount is repeated on each of its order's lines."""
    if order is None or len(order.distinct) == order.filled or column.mentions("line|lineitem|item"):
        return False
    is_repeated = combinations([order.texts, column.texts]) == combinations([order.texts])
    return is_repeated and column.mentions("order|total|subtotal|cart|invoice|amount")
