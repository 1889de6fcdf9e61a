"""The heaviest items of some boards, in bounded memory: Space-Saving, for weights of either sign.

A board holds what it has seen of each item since it last took the item in. Its floor bounds the sum of
any item that it does not hold. An item comes in with that floor as its slack, and so is off by no more.
When the board is over capacity, the items with the least weight, seen plus slack, leave and raise the floor.
The floor stays below the weight of all changes divided by the capacity.

Apache DataSketches' frequent items take neither a negative weight nor decay, which refunds and windows need.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.charts import limbs
from hitparade.charts.places import PLACE
from hitparade.charts.terms import terms_of
from hitparade.charts.totals import Numbers, Totals, add_up
from hitparade.config.windows import Decay, Window

_LABELS = [PLACE, "item_id"]
_SLACK, _IS_HELD = "_slack", "_is_held"


@dataclass(frozen=True)
class Summary:
    """Of one window."""

    window: Window
    held: Totals | None = None
    floors: dict[bytes, float] = field(default_factory=dict)
    """By place."""

    def add(self, changes: Totals, capacity: Callable[[bytes], int], *, is_first: bool = False) -> "Summary":
        """If `is_first`, no item of theirs has come before, and so needs no slack."""
        names = [term.column for term in terms_of(self.window) if term.column in changes.terms]
        own = replace(changes, terms={name: changes.terms[name] for name in names})
        parts = [own.take(np.flatnonzero(self._sizes(own)))]
        if self.held is not None:
            parts.append(replace(self.held, terms={**self.held.terms, _IS_HELD: np.ones(len(self.held))}))
        both = add_up(parts)
        encoded = pc.dictionary_encode(both.labels[PLACE].combine_chunks())
        places, numbers = encoded.dictionary.to_pylist(), encoded.indices.to_numpy()
        floors = dict(self.floors)
        entry = np.array([0.0 if is_first else floors.get(place, 0.0) for place in places]).take(numbers)
        slack = np.where(both.term(_IS_HELD), both.term(_SLACK), entry)
        weights = self._sizes(both) + slack
        stays, counts = weights > 0, np.bincount(numbers, minlength=len(places))
        for number, place in enumerate(places):
            if (excess := counts[number] - capacity(place)) > 0:
                rows = np.flatnonzero(numbers == number)
                leaving = rows.take(np.argpartition(weights.take(rows), excess - 1)[:excess])
                stays[leaving] = False
                floors[place] = max(floors.get(place, 0.0), float(weights.take(leaving).max()))
        terms = {name: values for name, values in both.terms.items() if name != _IS_HELD} | {_SLACK: slack}
        return Summary(self.window, replace(both, terms=terms).take(np.flatnonzero(stays)), floors)

    def faded(self, factor: float) -> "Summary":
        if self.held is None or factor == 1:
            return self
        held = replace(self.held, terms={name: values * factor for name, values in self.held.terms.items()})
        return Summary(self.window, held, {place: floor * factor for place, floor in self.floors.items()})

    def packed(self) -> bytes:
        assert self.held is not None
        floors = json.dumps({place.hex(): floor for place, floor in self.floors.items()})
        table, content = (
            self.held.to_arrow().replace_schema_metadata({"floors": floors}),
            pa.BufferOutputStream(),
        )
        with pa.ipc.new_stream(content, table.schema) as writer:
            writer.write_table(table)
        return bytes(content.getvalue())

    @classmethod
    def unpack(cls, window: Window, packed: bytes) -> "Summary":
        table = pa.ipc.open_stream(packed).read_all()
        floors = {
            bytes.fromhex(place): x for place, x in json.loads(table.schema.metadata[b"floors"]).items()
        }
        return cls(window, Totals.from_arrow(table.replace_schema_metadata(), _LABELS), floors)

    def _sizes(self, totals: Totals) -> Numbers:
        terms = [totals.term(term.column) for term in terms_of(self.window)]
        return np.abs(terms[0] if isinstance(self.window.kind, Decay) else limbs.approximately(terms))
