"""Makes the example event of the API's reference, which should count when it is sent as it stands.

So it has only what a chart needs. With no id and no time of its own, it is new each time that it is sent.
"""

import re

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment, Field

_WANTED = r"\s*(?:=|>=|LIKE|IN\s*\(|WHEN)\s*'([^'\\%]*)'"
_AT_LEAST = r"\s*(>=?|=)\s*(\d+)"


def example_values(deployment: Deployment, chart: Chart) -> dict[str, object]:
    """Returns values by the name of their field."""
    sql = " ; ".join(each.sql for each in (chart.where, *chart.values))
    needed = {"item_id", *chart.by, *chart.needed_fields}
    summed = {word for each in chart.values for word in each.words}
    values: dict[str, object] = {}
    for name, field in deployment.fields.items():
        value = _asked_for(field, sql)
        is_number = field.type in ("integer", "decimal")
        if value is None and (name in needed or (is_number and name.lower() in summed)):
            value = 1 if is_number else True if field.type == "boolean" else f"{name.removesuffix('_id')}_1"
        if value is not None and name != "event_id" and field.type != "timestamp":
            values[name] = value
    return values


def _asked_for(field: Field, sql: str) -> object:
    """Returns the first value that the chart's SQL compares the field with, if it plainly does."""
    name = rf"\b{re.escape(field.name)}\b`?"
    if field.type in ("integer", "decimal"):
        if not (found := re.search(name + _AT_LEAST, sql, re.IGNORECASE)):
            return None
        least = int(found[2]) + (found[1] == ">")
        return max(least, 1)  # An amount of 0 would move no board.
    found = re.search(name + _WANTED, sql, re.IGNORECASE)
    return found[1] if found else None
