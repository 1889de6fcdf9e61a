"""Picks the rows of some boards from the snapshots, in SQL for the `deltalake` package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from hitparade.config.model import ALL
from hitparade.lake.reading import ReadableLake
from hitparade.lake.sql import sql_among, sql_name, sql_text
from hitparade.schemas.tables import columns


@dataclass(frozen=True)
class Selection:
    """Selects some boards of one chart."""

    chart: str
    windows: Sequence[str]
    dimensions: Mapping[str, str | None]
    """Gives a value for each of the chart's dimensions. None stands for any value."""


def stored_dimensions(lake: ReadableLake, table: str = "snapshots") -> dict[str, str]:
    """Returns the table's dimensions by their names in lower case, with any that the deployment has lost."""
    fixed = {column.name for column in columns(table, lake.deployment)} - {*lake.deployment.dimensions}
    return {key: name for key, name in lake.columns(table).items() if name not in fixed}


def holds(selection: Selection, stored: Mapping[str, str]) -> str:
    """Returns an SQL condition for the rows of the selected boards.

    A chart that lacked a dimension counted all of its values, so null is the same board as `all`.
    """
    wanted = {name.lower(): value for name, value in selection.dimensions.items()}
    if any(value not in (None, ALL) for name, value in wanted.items() if name not in stored):
        return "false"
    parts = [f"chart = {sql_text(selection.chart)}", sql_among(sql_name("window"), selection.windows)]
    for key, name in stored.items():
        if (value := wanted.get(key, ALL)) is not None:
            or_null = f" OR {sql_name(name)} IS NULL" if value == ALL else ""
            parts.append(f"({sql_name(name)} = {sql_text(value)}{or_null})")
    return " AND ".join(parts)
