"""Records which events retention has folded into sealed standings, and so may remove from the log."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

from hitparade.config.chart import Chart
from hitparade.config.model import Deployment
from hitparade.config.spelling import FIRST_SPELLING, SPELLING
from hitparade.core.clock import Instant, format_instant, to_datetime, to_instant
from hitparade.core.console import warn
from hitparade.core.errors import InputError
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake
from hitparade.schemas.marks import Mark

ORPHANS = "sealed"
"""In `exclusions`, this is the `definition` of the copies that stay in the log after their event left."""


@dataclass(frozen=True)
class Seal:
    mark: Mark
    version: int
    """This is the version of the table `sealed` that holds the standings."""
    charts: Mapping[str, str]
    """Maps each chart to its `counting`, a hash of how it counted the sealed events."""


def counting(chart: Chart) -> str:
    return SPELLING.counting(chart)


def read_seal(lake: ReadableLake) -> Seal | None:
    if not (row := max(lake.rows("seals"), key=lambda row: row["sealed_version"], default=None)):
        return None
    mark = Mark(to_instant(row["as_of"]), row["log_position"], to_instant(row["last_arrival"]))
    return Seal(mark, row["sealed_version"], json.loads(row["charts"]))


def whole_since(lake: ReadableLake) -> Instant | None:
    """Returns the time from which the log has every event, or None if it has them all."""
    return seal.mark.as_of if (seal := read_seal(lake)) else None


def record_seal(lake: Lake, seal: Seal) -> None:
    row = {
        "as_of": to_datetime(seal.mark.as_of),
        "log_position": seal.mark.position,
        "last_arrival": to_datetime(seal.mark.last_arrival),
        "sealed_version": seal.version,
        "charts": json.dumps(seal.charts),
    }
    lake.add_rows("seals", [row], replacing=f"sealed_version = {seal.version}")


def respell_seal(lake: Lake) -> None:
    """Brings the seal's hashes to the present spelling. Release 0.1.0 hashed SQL with its spaces."""
    if seal := read_seal(lake):
        respelled = {FIRST_SPELLING.counting(c): counting(c) for c in lake.deployment.charts.values()}
        charts = {name: respelled.get(stored, stored) for name, stored in seal.charts.items()}
        if charts != seal.charts:
            record_seal(lake, replace(seal, charts=charts))


def warn_of_sealed(lake: ReadableLake) -> None:
    if seal := read_seal(lake):
        warn(f"the events before {format_instant(seal.mark.as_of)} are sealed, and stay counted as they were")


def require_countable(seal: Seal, deployment: Deployment, as_of: Instant) -> None:
    """Refuses boards that would need the sealed events one by one."""
    gone = f"Retention has removed the events before {format_instant(seal.mark.as_of)}"
    if deployment.events_change and deployment.charts:
        raise InputError(
            f"{gone}, so `duplicates: latest` and `reverses` could not find the events that they change."
        )
    for name, chart in deployment.charts.items():
        if seal.charts.get(name) not in (None, counting(chart), FIRST_SPELLING.counting(chart)):
            raise InputError(
                f"{gone}, so the changed chart '{name}' cannot be recounted and would lose its totals. "
                "Change it back, or give it a new name to count only the events that remain."
            )
        for window in chart.windows:
            start = window.earliest_start(as_of)
            if (as_of if start is None else start) < seal.mark.as_of:
                raise InputError(f"{gone}, and '{window.name}' as of {format_instant(as_of)} needs them.")
