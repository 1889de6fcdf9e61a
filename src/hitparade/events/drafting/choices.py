"""Decides which column plays which part."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from hitparade.config.model import column_key
from hitparade.core.errors import InputError, unknown
from hitparade.events.drafting import vocabulary as names
from hitparade.events.drafting.column import SampleColumn, combinations, named
from hitparade.events.drafting.ids import find_event_ids, is_id
from hitparade.events.drafting.items import Item, find_item
from hitparade.events.drafting.kinds import Kinds, find_kinds
from hitparade.events.drafting.lists import line_list, list_around, tag_list
from hitparade.events.drafting.orders import filled_down, find_order
from hitparade.events.drafting.sample import Layout, Sample, read_sample
from hitparade.events.drafting.times import Time, find_times, read_as_time


@dataclass(frozen=True)
class Choices:
    sample: Sample
    kinds: Kinds
    times: list[Time]
    """The first is chosen, as it is in each of these lists."""
    item: Item
    event_ids: list[SampleColumn]
    users: list[SampleColumn]
    types: list[SampleColumn]
    order: SampleColumn | None
    is_order_and_item_unique: bool
    first_line_only: list[SampleColumn]

    @property
    def built_in(self) -> dict[str, tuple[SampleColumn, ...]]:
        parts = {
            "event_id": self.event_ids[:1],
            "item_id": self.item.columns,
            "user_id": self.users[:1],
            "type": self.types[:1],
            "ts": self.times[0].columns,
        }
        return {name: tuple(columns) for name, columns in parts.items() if columns}

    @property
    def free(self) -> list[SampleColumn]:
        """Returns the columns that hold no built-in field, and no other time."""
        taken = {column for columns in self.built_in.values() for column in columns}
        taken |= {column for time in self.times for column in time.columns}
        return [column for column in self.sample.columns if column not in taken]


class _NoItemError(InputError):
    """Says that the records name no item, although one of their lists still may."""


def choose(layout: Layout, item: Sequence[str], time: Sequence[str]) -> Choices:
    """`item` and `time` are the columns that the user named, if any."""
    item = [_spelled(name, "--item", layout) for name in item]
    time = [_spelled(name, "--time", layout) for name in time]

    def under(each: str | None) -> Choices:
        return _choices(read_sample(layout, each, [*item, *time]), item, time)

    each = list_around([*item, *time], layout.paths) or (None if item else line_list(layout.paths))
    each = each or layout.root
    if each or item or not (tags := tag_list(layout.paths)):
        return under(each)
    # A song's genres describe the item. Tags are the items only where nothing else is.
    try:
        plain = under(None)
    except _NoItemError:
        return under(tags)
    is_game = plain.item.columns[0].is_named(names.PLAYERS[0])
    return plain if plain.item.is_convincing or is_game else under(tags)


def _spelled(name: str, option: str, layout: Layout) -> str:
    spellings = {column_key(path.name): path.name for path in layout.paths}
    if column_key(name) not in spellings:
        problem = unknown("column", name, spellings)
        raise InputError(f"{option}: {problem[:1000]}")
    return spellings[column_key(name)]


def _choices(sample: Sample, item_names: Sequence[str], time_names: Sequence[str]) -> Choices:
    order = find_order([column for column in sample.columns if column.name not in item_names])
    filled = filled_down(sample.columns, order) if order and sample.separator else {}
    sample = replace(sample, columns=[filled.get(column, column) for column in sample.columns])
    kinds = find_kinds(sample.columns, sample.separator)
    times = _times(sample, time_names)
    in_times = {column for time in times for column in time.columns}
    free = [column for column in sample.columns if column not in in_times]
    if order:
        kinds.types[order] = "string"
    lines = [column for column in free if column is not order and column not in filled.values()]
    item = Item(_columns(item_names, sample)) if item_names else find_item(lines, kinds.types, sample)
    if item is None:
        raise _NoItemError(_lacks("items", "--item", sample))
    free = [column for column in free if column not in item.columns]
    event_ids = find_event_ids(free, sample)
    is_pair_unique = (
        order is not None
        and not (event_ids or order.gaps or sample.each)
        and combinations([order.texts, item.texts]) == sample.rows
    )
    return Choices(
        sample,
        kinds,
        times,
        item,
        event_ids,
        users=[column for column in named(free, *names.USERS) if is_id(column)],
        types=[column for column in named(free, "type", "event_type|action") if is_id(column)],
        order=order,
        is_order_and_item_unique=is_pair_unique,
        first_line_only=list(filled.values()),
    )


def _times(sample: Sample, stated: Sequence[str]) -> list[Time]:
    times = find_times(sample.columns)
    if stated:
        chosen = read_as_time(_columns(stated, sample), sample.columns)
        if chosen.misses == sample.rows:
            example = " ".join(column.first_values[0] for column in chosen.columns)
            raise InputError(f"--time: {' + '.join(stated)} holds no times, but values such as {example!r}")
        return [chosen, *(time for time in times if time.columns != chosen.columns)]
    if not times:
        raise InputError(_lacks("times", "--time", sample))
    return times


def _columns(stated: Sequence[str], sample: Sample) -> tuple[SampleColumn, ...]:
    by_name = {column.name: column for column in sample.columns}
    if absent := [name for name in stated if name not in by_name]:
        raise InputError(f"{sample.layout.sources[0].path}: no row has a value for '{absent[0]}'")
    return tuple(by_name[name] for name in dict.fromkeys(stated))


def _lacks(what: str, option: str, sample: Sample) -> str:
    seen = ", ".join(column.name[:60] for column in sample.columns[:30])
    return f"{sample.layout.sources[0].path}: no column holds {what}. It has: {seen}. Name one with {option}."
