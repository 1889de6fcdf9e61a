"""Holds the last batch run's verdicts on the items of one chart, under `eligible` and `at_most`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.ranking.item_rules import GROUP, IS_ELIGIBLE
from hitparade.ranking.rendering import NO_GROUP
from hitparade.ranking.totals import Numbers
from hitparade.streaming.state.arrays import Names


class ItemVerdicts:
    """Holds the rows of `ItemRules`. If the chart `is_open`, it lists an item that is not among them."""

    def __init__(self, rows: list[pa.Table], *, is_open: bool) -> None:
        self._items = Names(pa.large_string())
        groups = Names(pa.large_string())
        eligible = []
        numbers = []
        for part in rows:
            self._items.numbers(part["item_id"].combine_chunks())
            eligible.append(part[IS_ELIGIBLE].to_numpy())
            texts = pc.dictionary_encode(part[GROUP].combine_chunks())
            own = groups.numbers(texts.dictionary).take(texts.indices.to_numpy())
            numbers.append(np.where(pc.equal(part[GROUP], "").to_numpy(), NO_GROUP, own))
        # An item that is not found has the number -1, which selects these last values.
        self._is_eligible = np.concatenate([*eligible, [is_open]])
        self._groups = np.concatenate([*numbers, [NO_GROUP]]).astype(np.int32)

    def look_up(self, items: pa.Array) -> tuple[Numbers, Numbers]:
        """Returns whether each item is eligible, and the number of its group."""
        numbers = self._items.find(items)
        return self._is_eligible.take(numbers), self._groups.take(numbers)
