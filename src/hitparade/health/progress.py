"""How far the log and the batch runs have come."""

from dataclasses import dataclass
from typing import Any

from hitparade.clock import Instant
from hitparade.config.model import Deployment
from hitparade.folders import Folder
from hitparade.lake.head import Head, noted_head
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.reconciliations import read_reconciliations
from hitparade.lake.runs import Run, latest_full_run, read_runs

_RUNS_SHOWN = 5


@dataclass(frozen=True)
class Progress:
    head: Head | None
    """None if nothing was appended for so long that Delta has dropped the commit."""
    seam: Run | None
    first_write: Instant | None
    """Of the events that wait for a first batch run."""
    last_runs: list[dict[str, Any]]
    """Rows of `reconciliations`, the latest first."""


def read_progress(folder: Folder, deployment: Deployment) -> Progress:
    lake = ReadOnlyLake(folder, deployment)
    seam = latest_full_run(read_runs(lake))
    first_write = None if seam else _first_write(lake)
    return Progress(noted_head(lake), seam, first_write, read_reconciliations(lake)[::-1][:_RUNS_SHOWN])


def _first_write(lake: ReadOnlyLake) -> Instant | None:
    written = lake.open("events").get_add_actions().column("modification_time").to_pylist()
    return min(written) * 1000 if written else None
