"""Tells whether the last batch run or the last audit found a difference that it could not explain."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hitparade.core.clock import format_instant, to_instant
from hitparade.lake.reconciliations import UNEXPLAINED


def unexplained_differences(reconciliations: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """Yields the problems in these rows, which come oldest first. A later clean run ends a problem."""
    runs = [row for row in reconciliations if row["run"] and row["kind"] in ("hourly", "nightly")]
    audits = [row for row in runs if row["kind"] == "nightly"]
    if runs and UNEXPLAINED in (runs[-1]["live_cause"] or ""):
        yield (
            f"the run as of {_time(runs[-1])} found live boards wrong for no known reason: start "
            "`hitparade stream` again, then run `hitparade batch nightly --only audit` to compare them anew"
        )
    if audits and UNEXPLAINED in (audits[-1]["drift_cause"] or ""):
        yield (
            f"the audit as of {_time(audits[-1])} repaired totals that were wrong for no known reason: "
            "run `hitparade batch nightly --only audit --full` to see that none is left"
        )


def _time(row: Mapping[str, Any]) -> str:
    return format_instant(to_instant(row["as_of"]))
