"""Chooses the charts that a person would want of the sample."""

from typing import NamedTuple

from hitparade.events.drafting import vocabulary as names
from hitparade.events.drafting.choices import Choices
from hitparade.events.drafting.column import SampleColumn, named
from hitparade.events.drafting.kinds import NUMBERS
from hitparade.events.drafting.lists import line_list
from hitparade.events.drafting.orders import is_order_total

_MOST_SUMS = 3
_MOST_DIMENSIONS = 2
_CLOCKS = {2: r"\d{1,3}:\d\d(\.\d+)?", 3: r"\d{1,3}:\d\d:\d\d(\.\d+)?"}


class DraftChart(NamedTuple):
    name: str | None
    """A chart with no name is called after its field."""
    measure: str
    factors: tuple[SampleColumn, ...] = ()
    """An event's value is their product."""
    currency: SampleColumn | None = None
    """Amounts in several currencies must not be added up, so this column splits them."""
    clock_parts: int = 0
    """A result such as 1:23.456 is text with this many parts, of which the chart makes seconds."""


def find_charts(choices: Choices) -> list[DraftChart]:
    numbers = _own_numbers(choices)
    popular = DraftChart("popular", "sum")
    if results := _results(numbers, choices):
        return [*results, popular]
    ratings = named(numbers, names.RATING)[:1]
    currencies = [column for column in named(choices.free, r"(.*_)?currency") if len(column.distinct) > 1]
    currency = next((column for column in currencies if choices.kinds.types[column] != "boolean"), None)
    quantities = named(numbers, names.QUANTITY)[:1]
    # Amazon's item-price is that of the whole line.
    prices = [c for c in named(numbers, *names.UNIT_PRICES) if c.name != "item-price"]
    prices = [c for c in prices if not c.mentions("total|subtotal|extended|line_price")]
    charts = [popular, *(DraftChart("rated", "mean", (column,)) for column in ratings)]
    if quantities and prices:
        charts.append(DraftChart("revenue", "sum", (quantities[0], prices[0]), currency))
    rest = [c for c in numbers if c not in (*ratings, *quantities, *(prices if quantities else ()))]
    sums = [DraftChart(None, "sum", (column,)) for column in quantities]
    sums += [DraftChart(None, "sum", (column,), currency) for column in rest if column.mentions(names.MONEY)]
    counts = [column for column in rest if not column.mentions(names.MONEY)]
    sums += [DraftChart(None, "sum", (c,)) for c in counts if c.mentions(names.COUNTS) or _may_be_amount(c)]
    return charts + sums[:_MOST_SUMS]


def _may_be_amount(column: SampleColumn) -> bool:
    """With no header to go by, a long whole number is more likely a receipt's or an id."""
    return column.is_named(r"column_\d+") and (column.has("[.,]") or column.has_only(r"-?\d\d?"))


def find_dimensions(choices: Choices) -> list[SampleColumn]:
    labels = [
        column
        for column in (*choices.free, *choices.types[:1])
        if choices.kinds.types[column] == "label"
        and len(column.distinct) > 1
        and 2 * column.filled > choices.sample.rows
        and not column.mentions(f"{names.PRIVATE}|{names.MONEY}|name|title|description|url|op|currency")
        and (named([column], *names.DIMENSIONS) or not named([column], *names.ITEMS, *names.USERS))
    ]
    ranked = sorted(labels, key=lambda column: (column.rank(names.DIMENSIONS), column.mentions("billing")))
    # A second country, such as that of the bill, would mostly repeat the first.
    countries = named(ranked, names.DIMENSIONS[0])
    return [column for column in ranked if column not in countries[1:]][:_MOST_DIMENSIONS]


def _own_numbers(choices: Choices) -> list[SampleColumn]:
    """Returns the numbers that belong to one event. An order's total would count for each of its lines."""
    sample = choices.sample
    has_lines = sample.each is not None and sample.each == line_list(sample.layout.paths)
    numbers = [
        column
        for column in choices.free
        if choices.kinds.types[column] in NUMBERS
        and 2 * column.filled >= sample.rows
        and not column.mentions(names.NOT_TAKINGS)
        and column not in choices.first_line_only
        and not is_order_total(column, choices.order)
        and (sample.is_of_element(column) or not has_lines)
    ]
    return sorted(numbers, key=lambda column: column.short_name.count("."))


def _results(numbers: list[SampleColumn], choices: Choices) -> list[DraftChart]:
    """A player is ranked by one best result, and not by how often they played."""
    item = choices.item.columns[0]
    if not named([item], *names.PLAYERS, *names.USERS, "name|team"):
        return []
    best = [
        DraftChart("best", "max", (column,))
        for column in named(numbers, r"(.*_)?(high_?)?score", names.SCORE)
    ]
    times = named(numbers, names.RACE_TIME)
    races = [column for column in times if column.mentions("lap|laptime|finish|race|best")]
    fastest = [DraftChart("fastest", "min", (column,)) for column in races or ([] if best else times)]
    for parts, pattern in _CLOCKS.items():
        clocks = [column for column in named(choices.free, names.RACE_TIME) if column.has_only(pattern)]
        fastest += [DraftChart("fastest", "min", (column,), clock_parts=parts) for column in clocks]
    return best[:1] + fastest[:1]
