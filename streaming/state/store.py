"""Defines what all stores have: a row for each segment and item, and a note of when each segment changed."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.chart import Chart, Segment
from hitparade.config.model import Deployment
from hitparade.config.windows import Calendar, Window
from hitparade.core.clock import Instant
from hitparade.ranking.changes import Changes, segment_values
from hitparade.ranking.rendering import Rendered, within_caps
from hitparade.ranking.segments import SEPARATOR
from hitparade.ranking.totals import Numbers
from hitparade.ranking.zones import local_starts
from hitparade.streaming.state.arrays import (
    ABSENT,
    LOW_HALF,
    GrowingColumns,
    KeyIndex,
    Names,
    chunks,
    grown,
    marked,
)
from hitparade.streaming.state.contenders import NO_SCORE, Contenders
from hitparade.streaming.state.kept import Kept
from hitparade.streaming.state.moment import Moment
from hitparade.streaming.state.schedule import Schedule
from hitparade.streaming.state.verdicts import ItemVerdicts

FEWEST_TO_TIDY = 50_000


class Store(ABC):
    """Numbers its segments and items, and finds a row by the key `segment << 32 | item`."""

    def __init__(self, chart: Chart, moment: Moment) -> None:
        self.chart = chart
        self.moment = moment
        self.segments = Names(pa.large_binary())
        self.items = Names(pa.large_string())
        self.columns = GrowingColumns()
        self.by_segment = GrowingColumns()
        self.schedule = Schedule(self.by_segment)
        self._index = KeyIndex()
        self._hidden = np.zeros(0, np.int64)
        self._tidied_at = 0
        self._contenders: dict[str, Contenders] = {}
        """These are chosen when a board is first ranked."""
        self._kept: dict[str, Kept] = {}
        """Holds a ranking or a shortlist, by the name of its window."""
        self._marks = np.zeros(0, bool)
        """This is scratch space with a flag for each row. All are false between two calls."""
        self._verdicts: ItemVerdicts | None = None
        self._by_item = GrowingColumns()
        """Holds the verdicts by the numbers of the items, for as many as have been asked about."""

    def __len__(self) -> int:
        return self._index.size

    @abstractmethod
    def add(self, changes: Changes) -> None:
        """Adds changes, in which no key may come twice."""

    @abstractmethod
    def is_alive(self, rows: Numbers) -> Numbers:
        """Says whether each row holds anything."""

    @abstractmethod
    def boards(
        self, numbers: Numbers, segments: Sequence[Segment], window: Window, deployment: Deployment
    ) -> Iterator[Rendered]:
        """Returns the boards of these segments, whose `numbers` are in order."""

    def hot_boards(
        self, numbers: Numbers, segments: Sequence[Segment], window: Window, deployment: Deployment
    ) -> Iterator[Rendered]:
        """Does what `boards` does, for segments that the next tick will ask for again."""
        return self.boards(numbers, segments, window, deployment)

    @abstractmethod
    def _exported(self, rows: Numbers) -> dict[str, Numbers]:
        """Returns the columns of these rows, as `add` takes them."""

    def move(self, moment: Moment) -> None:
        self.moment = moment

    def export(self) -> Iterator[Changes]:
        for rows in chunks(len(self)):
            rows = rows[self.is_alive(rows)]
            keys = self.segment_of(rows), self.item_of(rows)
            yield Changes(self.segments.values, self.items.values, *keys, self._exported(rows)).trimmed()

    def clear(self, rows: Numbers) -> None:
        for name in self.columns:
            self.columns[name][rows] = 0
        self._note_change(rows)

    def succeed(self, old: "Store") -> None:
        """Takes over the segments that have boards to replace. Any other is forgotten."""
        listed = (old.segment_of(rows[old.is_alive(rows)]) for rows in chunks(len(old)))
        segments = np.unique(np.concatenate([old.schedule.unpublished(), *map(np.unique, listed)]))
        numbers = self.segment_numbers(old.segments.values.take(segments))
        self.schedule.continue_from(old.schedule, numbers, segments, self.moment.as_of)

    def segment_count(self) -> int:
        return len(self.segments)

    def segment_numbers(self, names: pa.Array) -> Numbers:
        numbers = self.segments.numbers(names)
        self.by_segment.grow(len(self.segments))
        return numbers

    def segment_of(self, rows: Numbers) -> Numbers:
        return np.asarray(self._index.keys.take(rows) >> 32)

    def item_of(self, rows: Numbers) -> Numbers:
        return np.asarray(self._index.keys.take(rows) & LOW_HALF)

    def named(self, numbers: Numbers) -> list[Segment]:
        return [
            Segment(self.chart.name, segment_values(n))
            for n in self.segments.values.take(numbers).to_pylist()
        ]

    def labels(self, rows: Numbers) -> pa.Array:
        """Returns the rows' items, as numbers into a dictionary."""
        return pa.DictionaryArray.from_arrays(self.item_of(rows), self.items.values, safe=False)

    def rows_of(self, items: pa.Array) -> Numbers:
        return self._rows_of_numbers(self.items.find(items))

    def rows_in(self, numbers: Numbers) -> Iterator[Numbers]:
        """Yields all the rows of these segments, a few at a time."""
        is_wanted = marked(numbers, self.segment_count())
        for rows in chunks(len(self)):
            yield np.flatnonzero(is_wanted.take(self._index.keys[rows[0] : rows[-1] + 1] >> 32)) + rows[0]

    def without(self, rows: Numbers, others: Numbers) -> Numbers:
        marks = self._marks = grown(self._marks, len(self))
        marks[others] = True
        rest = rows[~marks.take(rows)]
        marks[others] = False
        return np.asarray(rest)

    def hide(self, items: pa.Array) -> None:
        """Sets the items that no board lists. It has to be called again once rows have been added."""
        old = self._hidden
        self._hidden = self.items.find(items)
        if self._kept and len(rows := self._rows_of_numbers(np.setxor1d(old, self._hidden))):
            self._tell_kept(rows, self.segment_of(rows), list(self._kept))

    def follow(self, verdicts: ItemVerdicts | None) -> None:
        """Sets the verdicts of `eligible` and `at_most`. New ones may change every board."""
        if verdicts is not self._verdicts:
            self._verdicts = verdicts
            self._by_item = GrowingColumns()
            self._contenders.clear()
            self._kept.clear()
            self.schedule.note_change(np.arange(self.segment_count()), self.moment.as_of)

    def is_shown(self, rows: Numbers) -> Numbers:
        is_eligible = self._verdict("is_eligible", rows) if self._verdicts else np.ones(len(rows), bool)
        if not len(self._hidden):
            return is_eligible
        return np.asarray(is_eligible & np.isin(self.item_of(rows), self._hidden, invert=True, kind="table"))

    def may_fill(self, rows: Numbers, scores: Numbers) -> Numbers:
        """Says which rows a board would list, if it had only these and were long enough."""
        is_listed = self.is_shown(rows)
        if self._verdicts and self.chart.at_most:
            order = np.flatnonzero(is_listed)
            best_first = rows.take(order := order.take(np.argsort(-scores.take(order))))
            caps = np.full(self.segment_count(), self.chart.at_most.entries)
            is_listed[order] = within_caps(
                self.segment_of(best_first), self._verdict("group", best_first), caps
            )
        return is_listed

    def turned(self, calendar: Calendar, since: Instant) -> Numbers:
        """Returns the segments in whose time zones a new period has begun since that time."""
        as_of = self.moment.as_of
        if not (len(self) and any(zone.start(since) != zone.start(as_of) for zone in calendar.every_zone())):
            return np.arange(0)
        assert self.chart.zoned_by
        parts = pc.split_pattern(self.segments.values, SEPARATOR)
        values = pc.list_element(parts, self.chart.by.index(self.chart.zoned_by)).cast(pa.string())
        return np.flatnonzero(local_starts(calendar, since, values) != local_starts(calendar, as_of, values))

    def tidy(self) -> None:
        """Each time that the rows have doubled, drops those that hold nothing, if they are many."""
        if len(self) > max(2 * self._tidied_at, FEWEST_TO_TIDY):
            is_alive = np.concatenate([self.is_alive(rows) for rows in chunks(len(self))])
            if is_alive.mean() < 0.75:
                self._keep(np.flatnonzero(is_alive))
            self._tidied_at = len(self)

    def _verdict(self, name: str, rows: Numbers) -> Numbers:
        assert self._verdicts
        known = self._by_item.size
        self._by_item.grow(len(self.items))
        columns = {
            "is_eligible": self._by_item.writable("is_eligible", bool),
            "group": self._by_item.writable("group", np.int32),
        }
        if known < len(self.items):
            columns["is_eligible"][known:], columns["group"][known:] = self._verdicts.look_up(
                self.items.values[known:]
            )
        return columns[name].take(self.item_of(rows))

    def _entry_labels(self, rows: Numbers) -> dict[str, pa.Array | Numbers]:
        has_groups = self._verdicts and self.chart.at_most
        return {"item_id": self.labels(rows)} | (
            {"group": self._verdict("group", rows)} if has_groups else {}
        )

    def _new_contenders(self, score: Callable[[Numbers], Numbers], length: int) -> Contenders:
        """An item that is not eligible is no contender, since on a chart of new releases most are not."""

        def if_eligible(rows: Numbers) -> Numbers:
            return np.where(self._verdict("is_eligible", rows), score(rows), NO_SCORE)

        return Contenders(self, if_eligible if self._verdicts else score, length)

    def _rows_of_numbers(self, items: Numbers) -> Numbers:
        if not (len(items := items[items != ABSENT]) and len(self)):
            return np.arange(0)
        is_wanted = marked(items, len(self.items))
        return np.concatenate([rows[is_wanted.take(self.item_of(rows))] for rows in chunks(len(self))])

    def _rows_for(self, changes: Changes) -> Numbers:
        segments = self.segment_numbers(changes.segments).take(changes.segment_of)
        keys = segments << 32 | self.items.numbers(changes.items).take(changes.item_of)
        rows = self._index.find(keys)
        new = np.flatnonzero(rows == ABSENT)
        rows[new] = self._index.add(keys.take(new))
        self.columns.grow(len(self))
        return rows

    def _note_change(self, rows: Numbers) -> None:
        self.schedule.note_change(segments := self.segment_of(rows), self.moment.as_of)
        for contenders in self._contenders.values():
            contenders.consider(rows, segments)
        self._tell_kept(rows, segments, list(self._kept))

    def _tell_kept(self, rows: Numbers, segments: Numbers, windows: Iterable[str]) -> None:
        for name in windows:
            if name in self._kept and not self._kept[name].note_change(rows, segments):
                del self._kept[name]

    def _keep(self, rows: Numbers) -> None:
        """Keeps only these rows, under new numbers. An empty segment stays until its boards are published."""
        segment_of = self.segment_of(rows)
        item_of = self.item_of(rows)
        segments = np.unique(np.concatenate([segment_of, self.schedule.unpublished()]))
        items, item_of = np.unique(item_of, return_inverse=True)
        names = self.segments.values.take(segments), self.items.values.take(items)
        self.segments = Names(pa.large_binary())
        self.items = Names(pa.large_string())
        self._index = KeyIndex()
        self.segments.numbers(names[0])
        for some in chunks(len(items)):
            self.items.numbers(names[1].take(some))
        self._index.add(np.searchsorted(segments, segment_of) << 32 | item_of)
        self.columns.keep(rows)
        self.by_segment.keep(segments)
        self._contenders.clear()
        self._kept.clear()
        self._hidden = np.arange(0)
        self._by_item = GrowingColumns()
