"""Chooses what is ranked."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from hitparade.config.model import FieldType
from hitparade.events.drafting import vocabulary as names
from hitparade.events.drafting.column import SampleColumn, combinations, named, words
from hitparade.events.drafting.kinds import NUMBERS
from hitparade.events.drafting.sample import Sample
from hitparade.schemas.events import LONGEST_KEY

_CODES = names.ITEMS.index(names.ITEM_CODES)
_VAGUE = len(names.ITEMS) - 1
_ENOUGH_ROWS = 10
"""In fewer rows, any column may be unique by chance."""
_NO_ITEMS = "status|state|currency|country|type|method|zone|op|source|device|platform|session|location"


class Item(NamedTuple):
    columns: tuple[SampleColumn, ...]
    others: Sequence[SampleColumn] = ()
    """These could have been the item too."""

    @property
    def texts(self) -> pa.Array:
        text, *parts = (column.texts for column in self.columns)
        for part in parts:
            text = pc.coalesce(pc.binary_join_element_wise(text, part, " "), text, part)
        return text

    @property
    def is_convincing(self) -> bool:
        first = self.columns[0]
        return first.rank(names.ITEMS) < _VAGUE and (
            first.rank(names.ITEMS) <= _CODES or not first.is_nearly_unique
        )


def find_item(
    columns: Sequence[SampleColumn], types: Mapping[SampleColumn, FieldType], sample: Sample
) -> Item | None:
    """`columns` are those that hold neither a time nor an order's number."""
    usable = [
        column for column in columns if column.longest <= LONGEST_KEY and not column.has(r"^[\[{].*[\]}]$")
    ]
    ranked = sorted((c for c in usable if _may_be_item(c, types[c])), key=lambda c: _preference(c, sample))
    if player := _player(usable, types, ranked):
        ranked = [player, *(column for column in ranked if column is not player)]
    if not ranked:
        return None
    parts = _with_artist(ranked[0], usable)
    parts += _gap_fillers(parts, ranked)
    others = [column for column in ranked if column not in parts and 2 * column.filled > sample.rows]
    return Item(
        parts, [column for column in others if not (column.is_nearly_unique and column.is_named(names.ID))]
    )


def _may_be_item(column: SampleColumn, kind: FieldType) -> bool:
    if column.rank(names.ITEMS) < _VAGUE:
        is_count = kind in NUMBERS and column.mentions("per|total|count|number|price")
        return kind not in ("decimal", "boolean") and not is_count
    is_nameless_code = kind == "integer" and column.is_named(r"column_\d+")
    is_amount = column.has_only(r"[^\pL]*\d[.,]\d\d[^\pL]*") or column.mentions(names.MONEY)
    is_text = kind in ("string", "label") and not is_amount and not column.has_only(r"\d\d?:\d\d.*")
    is_person = column.mentions(names.PERSON) or column.has(r"^\S+@\S+\.\w+$")
    is_order = column.mentions("order|invoice|receipt|transaction|payment")
    return (is_text or is_nameless_code) and not is_person and not is_order


def _preference(column: SampleColumn, sample: Sample) -> tuple[int, ...]:
    rank = column.rank(names.ITEMS)
    is_of_element = sample.is_of_element(column)
    if is_of_element and words(column.name[len(sample.each or "") :]) in ("", "name", "title", "text", "tag"):
        rank = min(rank, 1)
    if column.is_named("title") and named(sample.columns, names.ARTIST):  # It is a track's.
        rank = 1
    is_row_id = column.is_nearly_unique and (
        rank > _CODES or (rank == _CODES and sample.rows >= 5 * _ENOUGH_ROWS)
    )
    is_dull = rank > _VAGUE and (column.mentions(_NO_ITEMS) or len(column.distinct) == 1)
    return (
        not is_of_element,
        2 * column.filled < sample.rows,
        is_row_id and (sample.rows >= _ENOUGH_ROWS or column.is_named(names.ID)),
        is_dull,
        rank > _VAGUE,
        # Other columns can fill the gaps of a track's name, and its artist would be a poor stand-in.
        column.gaps > 0 and not column.mentions("track|song"),
        rank,
        column.short_name.count("."),
        column.has_only(r"[^\pL]+"),
        -len(column.distinct) if rank > _VAGUE else 0,
    )


def _player(
    columns: list[SampleColumn], types: Mapping[SampleColumn, FieldType], ranked: list[SampleColumn]
) -> SampleColumn | None:
    """A game ranks its players, although a shop never ranks its customers."""
    has_results = any(types[column] in NUMBERS for column in named(columns, names.SCORE, names.RACE_TIME))
    has_scores = any(types[column] in NUMBERS for column in named(columns, names.SCORE))
    things = [column for column in ranked if column.rank(names.ITEMS) < _VAGUE]
    players = named(columns, *names.PLAYERS) if has_results or not things else []
    if has_scores and all(column.mentions("game") for column in things):
        players += named(columns, *names.USERS, "name")
    if named(things, names.ITEMS[0]):
        return None
    return min(players, key=lambda column: column.gaps, default=None)


def _with_artist(title: SampleColumn, columns: list[SampleColumn]) -> tuple[SampleColumn, ...]:
    """Two artists' songs of one title are two items."""
    artists = named(columns, names.ARTIST, "author(_name)?") if title.is_named(names.TITLE) else []
    for artist in artists[:1]:
        pairs = [column.texts.filter(title.texts.is_valid()) for column in (artist, title)]
        if artist is not title and combinations(pairs) > len(title.distinct):
            return artist, title
    return (title,)


def _gap_fillers(parts: tuple[SampleColumn, ...], ranked: list[SampleColumn]) -> tuple[SampleColumn, ...]:
    """A row with no item is rejected. A column that only such rows have, as a podcast's name, can name it."""
    fillers: tuple[SampleColumn, ...] = ()
    for column in ranked:
        has_item = Item(parts + fillers).texts.is_valid()
        if not has_item.false_count:
            return fillers
        if not pc.and_(has_item, column.texts.is_valid()).true_count:
            fillers += (column,)
    if not Item(parts + fillers).texts.null_count:
        return fillers
    spares = named(ranked, *names.ITEMS, r"(.*_)?(type|kind|category)")
    return next(((column,) for column in spares if not column.gaps), fillers)
