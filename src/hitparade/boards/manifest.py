"""The manifest: which charts, windows and dimensions are published."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from hitparade.config.model import ALL, Deployment


class ChartShape(TypedDict):
    measure: str
    by: list[str]
    rollup: list[str]
    windows: dict[str, int]
    """The longest that each window's boards get."""


@dataclass(frozen=True)
class Manifest:
    definition: str
    charts: Mapping[str, ChartShape]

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
        return cls(deployment.definition, charts)

    @classmethod
    def from_fields(cls, fields: Mapping[str, str]) -> "Manifest":
        return cls(fields["definition"], json.loads(fields["charts"]))

    def to_fields(self) -> dict[str, str]:
        return {"definition": self.definition, "charts": json.dumps(self.charts, separators=(",", ":"))}

    @property
    def dimensions(self) -> list[str]:
        return list(dict.fromkeys(name for chart in self.charts.values() for name in chart["by"]))

    def describes(self, chart: str, window: str, values: list[str]) -> bool:
        shape = self.charts.get(chart)
        return shape is not None and window in shape["windows"] and len(values) == len(shape["by"])

    def reading_order(self, chart: str, window: str, values: list[str]) -> tuple[object, ...]:
        """Charts and windows as the deployment lists them, and rollups first."""
        windows = list(self.charts[chart]["windows"])
        return list(self.charts).index(chart), windows.index(window), [(v != ALL, v) for v in values]
