"""Chooses the fields that are worth declaring, and names them."""

from collections.abc import Iterable
from itertools import count

from hitparade.config.model import BUILT_IN_FIELDS, column_key
from hitparade.config.read_fields import RESERVED
from hitparade.events.drafting.choices import Choices
from hitparade.events.drafting.column import SampleColumn, words
from hitparade.events.drafting.vocabulary import PRIVATE

_MOST_FIELDS = 20


def declare(choices: Choices, needed: Iterable[SampleColumn]) -> dict[SampleColumn, str]:
    """Returns the name of each column's field. `needed` are the columns that the charts use."""
    sample = choices.sample
    is_order_used = choices.is_order_and_item_unique or choices.first_line_only
    order = choices.order if is_order_used else None
    wanted = {*needed, *([order] if order else [])} - set(choices.types[:1])
    # A built-in field would read the column of its own name, unless another field has it.
    wanted |= {column for column in choices.free if column_key(column.name) in BUILT_IN_FIELDS}
    spare = [
        column
        for column in choices.free
        if column not in wanted
        and 2 * column.filled >= sample.rows
        and not column.mentions(f"{PRIVATE}|billing_name|shipping_name|customer_name|url")
    ]
    spare.sort(key=lambda column: _own_name(column, choices).count("."))
    wanted.update(spare[: max(0, _MOST_FIELDS - len(wanted))])
    keys = {column_key(path.name) for path in sample.layout.paths}
    fields: dict[SampleColumn, str] = {}
    for column in sorted(sample.columns, key=lambda column: column is not order):
        if column in wanted:
            # A field also reads the column of its own name, so that must not be another column's.
            taken = {*BUILT_IN_FIELDS, *fields.values(), *(keys - {column_key(column.name)})}
            name = "order" if column is order else _own_name(column, choices)
            fields[column] = _field_name(column.name if words(name) in taken else name, taken)
    return fields


def _own_name(column: SampleColumn, choices: Choices) -> str:
    each = choices.sample.each
    return column.name.removeprefix(f"{each}.") if choices.sample.is_of_element(column) else column.short_name


def _field_name(source: str, taken: set[str]) -> str:
    name = words(source)[:50] or "field"
    name = f"my_{name}" if name in RESERVED or name[0].isdigit() else name
    numbered = (name if number == 1 else f"{name}_{number}" for number in count(1))
    return next(each for each in numbered if each not in taken)
