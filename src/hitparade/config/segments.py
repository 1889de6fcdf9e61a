"""Finds the segment that a user means by some dimension values."""

import unicodedata
from collections.abc import Mapping
from decimal import Decimal, InvalidOperation

from hitparade.config.chart import Chart, Segment
from hitparade.config.model import ALL, Field, FieldType

_BOOLEANS = {"1": "true", "yes": "true", "0": "false", "no": "false"}


def find_segment(chart: Chart, given: Mapping[str, str], fields: Mapping[str, Field]) -> Segment:
    """A dimension that is left out is `all`. Raises ValueError if there can be no such segment."""
    values = {name: as_published(name, given.get(name, ALL), fields[name].value_type) for name in chart.by}
    for name, value in values.items():
        if value == ALL and name not in chart.rollup:
            raise ValueError(f"{chart.name} has no rollup over {name}: give a value for it")
    return Segment(chart.name, tuple(values.values()))


def as_published(name: str, value: str, kind: FieldType) -> str:
    """Reads the value as an event's would be read, so that `country=US` finds `us`."""
    value = unicodedata.normalize("NFC", value.strip()) or ALL
    if kind == "string":
        return value
    value = value.lower()
    if kind == "label" or value == ALL:
        return value
    if kind == "boolean":
        return _BOOLEANS.get(value, value)
    try:
        return f"{Decimal(value).quantize(Decimal('1e-6')).normalize():f}"
    except InvalidOperation:
        raise ValueError(f"{name} is a number, not '{value}'") from None
