"""Takes one run through its gates, and stops it where one blocks."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.gates.check import Suite
from hitparade.batch.gates.data_docs import store_site
from hitparade.batch.gates.inputs import schema_suite, traffic_suite, usual_volume
from hitparade.batch.gates.outputs import LEADERS, boards_suite, inspect
from hitparade.batch.gates.validator import Validator
from hitparade.batch.job import Job
from hitparade.config.gates import Action, Limits
from hitparade.config.windows import Fading
from hitparade.core.clock import format_instant
from hitparade.core.console import warn
from hitparade.core.errors import BlockedError
from hitparade.core.folders import Folder
from hitparade.lake.reconciliations import (
    Account,
    Outcome,
    Reconciliation,
    Verdict,
    read_reconciliations,
    record_reconciliation,
)
from hitparade.lake.runs import Run
from hitparade.ranking.columns import any_of, at
from hitparade.ranking.listing import Hidden
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import without_items
from hitparade.ranking.zones import board_zone, span_start


class Gatekeeper:
    """Notes its verdict in the `reconciliation`, and stores that itself if it blocks the run."""

    def __init__(self, job: Job, reconciliation: Reconciliation, runs: list[Run]) -> None:
        self._job = job
        self._reconciliation = reconciliation
        self._settings = job.deployment.gates
        self._as_of = reconciliation.mark.as_of
        self._is_new = sum(run.standings_version is not None for run in runs) < self._settings.min_runs
        self._findings: dict[Action, dict[str, str]] = {"warn": {}, "block": {}}
        self._seconds = 0.0

    def check_input(self, arrived: DataFrame, account: Account) -> None:
        with self._gate():
            usual = usual_volume(read_reconciliations(self._job.lake), self._as_of)
            self._validate(schema_suite(arrived, account, self._job.deployment))
            self._validate(traffic_suite(self._job.spark, account, usual, self._settings, self._limits))

    def check_output(self, boards: DataFrame, boundary: Run | None, hidden: Hidden = ()) -> None:
        """Churn is measured from the snapshot of the `boundary`."""
        account = self._reconciliation.account
        rules = self._settings.rules
        churn = (
            self._limits.get("churn", {}) if account and account.received >= self._settings.min_events else {}
        )
        with self._gate(), Pins() as pins:
            if churn or rules.keys() & {"ranks", "order", "items"}:
                leaders = without_items(self._leaders(boundary), hidden) if boundary and churn else None
                inspected = pins.add(inspect(boards, leaders, self._job.deployment))
                self._validate(boards_suite(inspected, rules, churn))

    def let_through(self) -> None:
        outcome: Outcome = (
            "forced" if self._findings["block"] else "warned" if self._findings["warn"] else "passed"
        )
        if page := self._conclude(outcome):
            lead = "--force overrides a quality gate" if outcome == "forced" else "a quality gate warns"
            warn(f"{lead}: {self._reasons()}. Data Docs: {page}")

    @cached_property
    def _validator(self) -> Validator:
        return Validator()

    @cached_property
    def _limits(self) -> Mapping[str, Limits]:
        thresholds = self._settings.thresholds
        if self._is_new:
            return {gate: {"warn": min(limits.values())} for gate, limits in thresholds.items()}
        return thresholds

    @contextmanager
    def _gate(self) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._seconds += time.monotonic() - started
        if self._findings["block"] and not self._job.force:
            page = self._conclude("blocked")
            record_reconciliation(self._job.lake, self._reconciliation)
            raise BlockedError(
                f"A quality gate blocked the run as of {format_instant(self._as_of)}: {self._reasons()}. "
                f"Nothing was published; --force overrides the gate. Data Docs: {page}"
            )

    def _validate(self, suite: Suite) -> None:
        for check, observed in self._validator.failures(suite) if suite.checks else ():
            found = self._findings[check.action]
            words = check.describe(observed)
            found[check.gate] = f"{found[check.gate]}, and {words}" if check.gate in found else words

    def _reasons(self) -> str:
        blocking = self._findings["block"]
        return "; ".join(
            f"{gate}: {words}" for gate, words in (blocking | self._findings["warn"] | blocking).items()
        )

    def _conclude(self, outcome: Outcome) -> Folder | None:
        started = time.monotonic()
        name = format_instant(self._as_of).replace(":", "")
        page = (
            None
            if outcome == "passed"
            else store_site(self._validator.write_docs, self._job.lake.folder / "data_docs", name)
        )
        self._reconciliation.verdict = Verdict(
            outcome, self._reasons() or None, self._seconds + time.monotonic() - started
        )
        return page

    def _leaders(self, boundary: Run) -> DataFrame:
        """Returns the snapshot's leaders in the windows that still hold some of its events.

        Fading windows are left out, since they are meant to churn.
        """
        then = boundary.mark.as_of
        zone = board_zone(self._job.deployment)
        lasting = []
        for name, window in self._job.deployment.windows.items():
            if not isinstance(window.kind, Fading):
                start = span_start(window.kind, self._as_of, zone)
                lasting.append((F.col("window") == name) & (start is None or start < at(then)))
        snapshot = self._job.read("snapshots").where(F.col("as_of") == at(then))
        return snapshot.where(any_of(lasting) & (F.col("rank") <= LEADERS))
