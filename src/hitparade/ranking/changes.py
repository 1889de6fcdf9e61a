"""Holds changes: what some events, or rows of the standings, bring to the segments and items of a chart."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.chart import Chart
from hitparade.config.model import ALL
from hitparade.ranking.segments import SEPARATOR
from hitparade.ranking.totals import Numbers, merger, run_starts
from hitparade.schemas.tables import LIMBS

SET_AT = "_set_at"
EVENT_ID = "_event_id"
"""Beside its limbs, these tell which of two events sets the score of a `max`, `min` or `last` chart."""


def keeps_event_id(chart: Chart) -> bool:
    """Says whether it matters which of two events with one time sets a score."""
    return chart.measure == "last" or bool(chart.event_fields)


def segment_name(values: Sequence[str]) -> bytes:
    return SEPARATOR.join(value.encode() for value in values)


def segment_values(name: bytes) -> tuple[str, ...]:
    return tuple(part.decode() for part in name.split(SEPARATOR)) if name else ()


def owners(chart: str, segments: Sequence[bytes], shards: int) -> Numbers:
    """Returns the shard that holds each segment. All shards and all tasks must agree on it."""
    seed = zlib.crc32(chart.encode())
    hashes = np.array([zlib.crc32(segment, seed) for segment in segments], np.uint32)
    return np.asarray((hashes * np.uint32(0x9E3779B1) >> 16) % shards)


def precedence(chart: Chart, columns: Mapping[str, Numbers]) -> list[Numbers]:
    """Returns the keys that decide which of two events sets the score: the greater in the first to differ."""
    if chart.measure == "last":
        return [columns[SET_AT], columns[EVENT_ID]]
    sign = 1 if chart.measure == "max" else -1
    ids = [columns[EVENT_ID]] if keeps_event_id(chart) else []
    return [*(sign * columns[limb] for limb in LIMBS[::-1] if limb in columns), -columns[SET_AT], *ids]


@dataclass(frozen=True)
class Changes:
    """Holds rows whose `segment_of` and `item_of` are indexes into `segments` and `items`.

    A column that is zero throughout may be absent. Several may be one array, so none is ever written to.
    """

    segments: pa.Array
    items: pa.Array
    segment_of: Numbers
    item_of: Numbers
    columns: Mapping[str, Numbers]
    members: pa.Array | None = None
    """On a `distinct` chart, this has the value that each row counts. Such rows are never merged."""

    @classmethod
    def of(
        cls,
        dimensions: Sequence[pa.Array],
        items: pa.Array,
        columns: Mapping[str, Numbers],
        members: pa.Array | None = None,
    ) -> "Changes":
        """Takes a row for each event, in which a key may come many times."""
        segments = _encoded_segments(dimensions, len(items))
        names = pc.dictionary_encode(items)
        indexes = segments.indices.to_numpy(), names.indices.to_numpy()
        return cls(segments.dictionary, names.dictionary, *indexes, columns, members)

    def __len__(self) -> int:
        return len(self.segment_of)

    def take(self, rows: Numbers) -> "Changes":
        columns = self._mapped(lambda name: self.columns[name].take(rows))
        members = None if self.members is None else self.members.take(rows)
        keys = self.segment_of.take(rows), self.item_of.take(rows)
        return Changes(self.segments, self.items, *keys, columns, members)

    def trimmed(self) -> "Changes":
        """Drops the segments and items that no row has."""
        segments, segment_of = _used(self.segments, self.segment_of)
        items, item_of = _used(self.items, self.item_of)
        return Changes(segments, items, segment_of, item_of, self.columns, self.members)

    def among(self, items: pa.Array) -> Numbers:
        """Says whether each row is of one of these items."""
        return np.asarray(pc.is_in(self.items, items)).take(self.item_of)

    def rolled_up(self, chart: Chart) -> "Changes":
        """Puts each key once in every segment that it counts in. Rows merge first, as rollups double them."""
        changes = self._merged(chart)
        for name in chart.summed_rollup:
            changes = changes._with_rollup(chart, chart.by.index(name))
        return changes

    def for_shards(self, chart: Chart, shards: int) -> Iterator[tuple[int, "Changes"]]:
        changes = self.rolled_up(chart)
        owner_of = owners(chart.name, changes.segments.to_pylist(), shards).take(changes.segment_of)
        for shard in np.flatnonzero(np.bincount(owner_of)):
            yield int(shard), changes.take(np.flatnonzero(owner_of == shard)).trimmed()

    def _mapped(self, new_column: Callable[[str], Numbers]) -> dict[str, Numbers]:
        """Makes each column anew, once for all that are one array.

        That is common, since new events add the same to every window that does not fade.
        """
        names = {id(values): name for name, values in self.columns.items()}
        made = {array: new_column(name) for array, name in names.items()}
        return {name: made[id(values)] for name, values in self.columns.items()}

    def _merged(self, chart: Chart) -> "Changes":
        if self.members is not None:
            return self
        keys = self.segment_of.astype(np.int64) * len(self.items) + self.item_of
        order = np.argsort(keys)
        starts = run_starts(keys.take(order))
        if len(starts) == len(keys):
            return self
        if chart.is_picked:
            return self.take(_winners(keys, order, precedence(chart, self.columns)))
        sums = self._mapped(lambda name: merger(name).reduceat(self.columns[name].take(order), starts))
        return replace(replace(self, columns={}).take(order.take(starts)), columns=sums)

    def _with_rollup(self, chart: Chart, dimension: int) -> "Changes":
        parts = pc.split_pattern(self.segments, SEPARATOR)
        values = [pc.list_element(parts, index) for index in range(len(chart.by))]
        values[dimension] = pa.repeat(ALL.encode(), len(self.segments))
        wider = _encoded_segments(values, len(self.segments))
        both = pc.dictionary_encode(pa.concat_arrays([self.segments, wider.dictionary_decode()]))
        own, widened = np.split(both.indices.to_numpy(), 2)
        # The segments that there were keep their indexes, since they come first and differ.
        narrow = self.take(np.flatnonzero((own != widened).take(self.segment_of)))
        wide = replace(self, segments=both.dictionary, segment_of=widened.take(self.segment_of))
        wide = wide._merged(chart)
        return Changes(
            both.dictionary,
            self.items,
            np.concatenate([narrow.segment_of, wide.segment_of]),
            np.concatenate([narrow.item_of, wide.item_of]),
            self._mapped(lambda name: np.concatenate([narrow.columns[name], wide.columns[name]])),
            None if self.members is None else pa.concat_arrays([narrow.members, wide.members]),
        )


def _encoded_segments(dimensions: Sequence[pa.Array], size: int) -> pa.DictionaryArray:
    if not dimensions:
        return pa.DictionaryArray.from_arrays(np.zeros(size, np.int32), [b""])
    return pc.dictionary_encode(
        pc.binary_join_element_wise(*(d.cast(pa.binary()) for d in dimensions), SEPARATOR)
    )


def _used(names: pa.Array, indexes: Numbers) -> tuple[pa.Array, Numbers]:
    is_used = np.zeros(len(names), bool)
    is_used[indexes] = True
    return names.filter(is_used), (np.cumsum(is_used, dtype=np.int32) - 1).take(indexes)


def _winners(keys: Numbers, rows: Numbers, precedences: Sequence[Numbers]) -> Numbers:
    """Returns the row that sets the score of each key. `rows` are in the order of their keys."""
    for values in precedences:
        starts = run_starts(keys.take(rows))
        own = values.take(rows)
        if len(starts) < len(rows):
            rows = rows[own == np.repeat(np.maximum.reduceat(own, starts), np.diff(starts, append=len(rows)))]
    return rows.take(run_starts(keys.take(rows)))
