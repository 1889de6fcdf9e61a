"""Chooses how an event is known. A wrong id drops rows in silence, so the sample has to bear it out."""

from collections.abc import Sequence

import pyarrow as pa

from hitparade.events.drafting import vocabulary as names
from hitparade.events.drafting.column import SampleColumn, combinations, named
from hitparade.events.drafting.sample import Sample
from hitparade.schemas.events import LONGEST_KEY

_ANY_ID = r".*_(id|uuid|guid)|(order|transaction|play|score|rating)id"
_IDS = (
    "event_id",
    r"(.*_)?(event|message|play|line|row|record|order_item)_?(id|uuid)",
    "id|id_str|uuid|guid",
    _ANY_ID,
)
_OTHERS = "session|device|product|variant|store|location|repo|org|artist|album|track|player|game|match|app"


def find_event_ids(columns: Sequence[SampleColumn], sample: Sample) -> list[SampleColumn]:
    """Returns the columns that tell all rows apart, with the best first."""
    candidates = [
        column
        for column in named(columns, *_IDS)
        if _IDS[column.rank(_IDS)] != _ANY_ID or not column.mentions(f"{names.PERSON}|{_OTHERS}|item")
    ]
    # The id of an element may be its product's, while the record's id and the position are always safe.
    candidates.sort(key=lambda column: column.short_name.count("."))
    return [column for column in candidates if is_id(column) and _is_key_column(column, sample)]


def is_id(column: SampleColumn) -> bool:
    """The readers refuse ids that are too long, that are nested, or that a spreadsheet has rounded."""
    return column.longest <= LONGEST_KEY and not column.has(r"^\d[.,]\d+E\+\d\d$|^[\[{].*[\]}]$")


def is_key(arrays: Sequence[pa.Array], sample: Sample) -> bool:
    """Tells whether every row has these values, and only rows that are alike in all else share them."""
    if any(array.null_count for array in arrays):
        return False
    count = combinations(arrays)
    if count == sample.rows:
        return True
    return count == combinations([*arrays, *(column.texts for column in sample.columns)])


def _is_key_column(column: SampleColumn, sample: Sample) -> bool:
    if sample.positions is not None and not sample.is_of_element(column):
        return is_key([column.texts, sample.positions.fill_null("")], sample)
    if _IDS[column.rank(_IDS)] == _ANY_ID:  # This may be an order's id, whose two equal lines are two sales.
        return len(column.distinct) == sample.rows
    return is_key([column.texts], sample)
