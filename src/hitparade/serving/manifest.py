"""Defines the manifest, which tells readers what charts, windows and dimensions are published."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

from hitparade.config.interface import interface_hash
from hitparade.config.model import ALL, Deployment, FieldType

EMPTY = "empty"
"""This field is set while no board has a key, and so the index has none either."""

MODERATED = "moderated"
"""This field is set once an item has been hidden, so that a loss of the list of hidden items shows."""


class ChartShape(TypedDict):
    measure: str
    by: list[str]
    rollup: list[str]
    windows: dict[str, int]
    """Holds the most entries that a board of each window can have."""


def windows_with_finals(deployment: Deployment) -> list[str]:
    charted = (window for chart in deployment.charts.values() for window in chart.windows)
    return list(dict.fromkeys(window.name for window in charted if window.has_finals))


@dataclass(frozen=True)
class Manifest:
    definition: str
    charts: Mapping[str, ChartShape]
    types: Mapping[str, FieldType] = field(default_factory=dict)
    """Holds each dimension's type, so that a reader can clean a value as an event's is cleaned."""
    interface: str = ""
    """With `definition`, it tells a running service which file is published."""
    periods: Sequence[str] | None = None
    """Names the windows that have final boards. It is None if the writer did not say."""
    every_item: Sequence[str] | None = None
    """Names the charts that keep every item. It too may be unknown."""

    @classmethod
    def of(cls, deployment: Deployment) -> "Manifest":
        charts = {
            name: ChartShape(
                measure=chart.measure,
                by=list(chart.by),
                rollup=list(chart.rollup),
                windows={window.name: chart.length(window) for window in chart.windows},
            )
            for name, chart in deployment.charts.items()
        }
        types = {name: deployment.fields[name].value_type for name in deployment.dimensions}
        every_item = [name for name, chart in deployment.charts.items() if chart.every_item]
        periods = windows_with_finals(deployment)
        return cls(deployment.definition, charts, types, interface_hash(deployment), periods, every_item)

    @classmethod
    def from_fields(cls, fields: Mapping[str, str]) -> "Manifest":
        charts = json.loads(fields["charts"])
        types = json.loads(fields.get("types", "{}"))
        periods = json.loads(fields.get("periods", "null"))
        every_item = json.loads(fields.get("every_item", "null"))
        return cls(fields["definition"], charts, types, fields.get("interface", ""), periods, every_item)

    def to_fields(self) -> dict[str, str]:
        parts = {
            "charts": self.charts,
            "types": self.types,
            "periods": self.periods,
            "every_item": self.every_item,
        }
        texts = {name: json.dumps(part, separators=(",", ":")) for name, part in parts.items()}
        return {"definition": self.definition, **texts, "interface": self.interface}

    @property
    def dimensions(self) -> list[str]:
        return list(dict.fromkeys(name for chart in self.charts.values() for name in chart["by"]))

    def describes(self, chart: str, window: str, values: Sequence[str]) -> bool:
        shape = self.charts.get(chart)
        if shape is None or window not in shape["windows"] or len(values) != len(shape["by"]):
            return False
        return all(name in shape["rollup"] for name, v in zip(shape["by"], values, strict=True) if v == ALL)

    def reading_order(self, chart: str, window: str, values: Sequence[str]) -> tuple[object, ...]:
        """Returns a sort key that orders charts and windows as the deployment does, with rollups first."""
        windows = list(self.charts[chart]["windows"])
        return list(self.charts).index(chart), windows.index(window), [(v != ALL, v) for v in values]
