"""Stores the row that each batch run leaves in `reconciliations`. schemas/tables.py explains its columns."""

from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Any, Literal, TypeAlias

from hitparade.core.clock import now, to_datetime
from hitparade.lake.reading import ReadableLake
from hitparade.lake.tables import Lake
from hitparade.schemas.marks import Mark

Kind: TypeAlias = Literal["hourly", "nightly", "backfill", "correction"]
Outcome: TypeAlias = Literal["passed", "warned", "forced", "blocked"]

# These are the causes for which a live board may differ from the exact one, as `live_cause` names them.
DUPLICATES = "duplicates"
LIMITS = "limits"
MODERATION = "moderation"
REVERSALS = "reversals"
SKETCH = "sketch"
UNEXPLAINED = "unexplained"
"""This cause is given when no other applies, or when the others are too small for the difference."""


@dataclass(frozen=True)
class Account:
    after_position: int
    received: int
    counted: int
    duplicates: int
    quarantined: int
    last_hour: int
    displaced: int = 0


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    findings: str | None
    gate_seconds: float


@dataclass(frozen=True)
class Drift:
    audited_days: int
    drifted_totals: int
    total_drift: Decimal
    repaired_items: int
    drift_cause: str | None


@dataclass(frozen=True)
class LiveError:
    mark: Mark
    live_boards: int
    live_overlap: float
    live_rank_error: float
    live_score_error: float
    live_cause: str | None


@dataclass
class Reconciliation:
    """Holds the parts of a run's row, which the run fills in as it goes."""

    kind: Kind
    mark: Mark
    run: int | None = None
    account: Account | None = None
    verdict: Verdict | None = None
    drift: Drift | None = None
    live: LiveError | None = None


def record_reconciliation(lake: Lake, reconciliation: Reconciliation) -> None:
    """Replaces the run's earlier row."""
    run = reconciliation.run
    mark = reconciliation.mark
    live = reconciliation.live
    row: dict[str, Any] = {
        "run": run,
        "kind": reconciliation.kind,
        "as_of": to_datetime(mark.as_of),
        "log_position": mark.position,
        "definition": lake.deployment.definition,
        "finished_at": to_datetime(now()),
        "live_as_of": live and to_datetime(live.mark.as_of),
    }
    for part in (reconciliation.account, reconciliation.verdict, reconciliation.drift, live):
        row |= asdict(part) if part else {}
    lake.add_rows("reconciliations", [row], replacing=f"run = {run}" if live else None)


def read_reconciliations(lake: ReadableLake) -> list[dict[str, Any]]:
    """Returns the rows, oldest first."""
    return sorted(lake.rows("reconciliations"), key=lambda row: row["finished_at"])
