"""Hands a batch run's metrics to Prometheus. All but its own time and success are read from the lake."""

import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any, get_args

from prometheus_client import CollectorRegistry, Gauge, push_to_gateway, write_to_textfile

from hitparade.config.model import Deployment
from hitparade.core.clock import SECOND
from hitparade.core.console import warn
from hitparade.core.errors import HitparadeError
from hitparade.core.folders import Folder
from hitparade.lake.landed import refused_files
from hitparade.lake.read_only import ReadOnlyLake
from hitparade.lake.reconciliations import UNEXPLAINED, Outcome, read_reconciliations
from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.lake.sql import sql_text

_MOST_REASONS = 50
_PUSH_WITHIN_S = 10


@contextmanager
def metered(runs: Sequence[str], deployment: Deployment, tables: Folder) -> Iterator[None]:
    """Exports the metrics when the block ends, however it does. `runs` are of hourly, audit and upkeep."""
    began = time.monotonic()
    has_succeeded = False
    try:
        yield
        has_succeeded = True
    finally:
        seconds = time.monotonic() - began
        for run in runs:
            metrics = _RunMetrics(deployment, run)
            metrics.add("success", "Whether the last run ended well", has_succeeded)
            metrics.add("duration_seconds", "The time that it took", seconds)
            metrics.add("finished_timestamp_seconds", "When it ended", time.time())
            with suppress(HitparadeError, OSError):  # The run may have failed for want of the lake.
                if run != "upkeep":
                    _add_from_lake(metrics, ReadOnlyLake(tables, deployment), is_audit=run == "audit")
            metrics.export()


class _RunMetrics:
    def __init__(self, deployment: Deployment, run: str) -> None:
        self._settings = deployment.metrics
        self._labels = {"deployment": deployment.name, "run": run}
        self._registry = CollectorRegistry()

    def add(self, name: str, meaning: str, value: Any) -> None:
        """A value of None is left out."""
        self.add_by((), name, meaning, {(): value})

    def add_by(self, labels: tuple[str, ...], name: str, meaning: str, values: Mapping[Any, Any]) -> None:
        gauge = Gauge(f"hitparade_batch_{name}", meaning, [*self._labels, *labels], registry=self._registry)
        for own, value in values.items():
            if value is not None:
                gauge.labels(*self._labels.values(), *([own] if isinstance(own, str) else own)).set(value)

    def export(self) -> None:
        """A failure only warns, since the run itself is done. The alert on a missing run then fires."""
        if folder := self._settings.folder:
            with _warning_of(folder):
                name = "hitparade-{deployment}-{run}.prom".format_map(self._labels)
                write_to_textfile(str(folder / name), self._registry)
        if gateway := self._settings.pushgateway:
            with _warning_of(gateway):
                push_to_gateway(gateway, "hitparade", self._registry, self._labels, _PUSH_WITHIN_S)


@contextmanager
def _warning_of(place: object) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        warn(f"the metrics did not reach {place}: {error}")


def _add_from_lake(metrics: _RunMetrics, lake: ReadOnlyLake, *, is_audit: bool) -> None:
    deployment = lake.deployment
    if boundary := latest_full_run(read_runs(lake)):
        metrics.add("as_of_timestamp_seconds", "The time of the exact boards", boundary.mark.as_of / SECOND)
    metrics.add("fresh_for_seconds", "The age of a stale board", deployment.batch.fresh_for / SECOND)
    if deployment.source and deployment.source.folder and not is_audit:
        metrics.add("refused_files", "Files of the source that cannot be loaded", len(refused_files(lake)))
    kind = "nightly" if is_audit else "hourly"
    every = read_reconciliations(lake)
    if audits := every[:1] + [row for row in every if row["kind"] == "nightly" and row["run"]]:
        meaning = "When the last audit ended, or before one, the first run"
        metrics.add("audited_timestamp_seconds", meaning, audits[-1]["finished_at"].timestamp())
    if not (rows := [row for row in every if row["kind"] == kind]):
        return
    row = rows[-1]
    outcomes = {outcome: outcome == row["outcome"] for outcome in get_args(Outcome)}
    metrics.add_by(("outcome",), "gate_outcome", "1 for what the gates made of it", outcomes)
    metrics.add("gate_seconds", "The time that the gates took", row["gate_seconds"])
    fates = {fate: row.get(fate) for fate in ("counted", "duplicates", "quarantined", "displaced")}
    metrics.add_by(("fate",), "events", "What became of the events since the run before", fates)
    if row["after_position"] is not None:
        _add_reasons(metrics, lake, row)
    metrics.add("live_overlap", "The share of entries on both live and exact boards", row["live_overlap"])
    metrics.add("live_rank_error", "Their mean distance in rank", row["live_rank_error"])
    metrics.add("live_score_error", "Their largest difference in score, as a share", row["live_score_error"])
    metrics.add("drifted_totals", "Totals that differed from the audit's recount", row["drifted_totals"])
    metrics.add("total_drift", "The sum of those differences", row["total_drift"])
    metrics.add("repaired_items", "Items that the audit recomputed", row["repaired_items"])
    doubts = {check: UNEXPLAINED in (row[f"{check}_cause"] or "") for check in ("live", "drift")}
    metrics.add_by(("check",), "unexplained", "1 for a difference with no known cause", doubts)


def _add_reasons(metrics: _RunMetrics, lake: ReadOnlyLake, row: Mapping[str, Any]) -> None:
    is_new = f"log_position BETWEEN {row['after_position'] + 1} AND {row['log_position']}"
    rejects = Counter[str]()
    sql = f"SELECT reason, count(*) AS n FROM quarantine WHERE {is_new} GROUP BY reason ORDER BY n DESC"
    for each in lake.scan("quarantine", sql):
        rejects[each["reason"] if len(rejects) < _MOST_REASONS else "other"] += each["n"]
    metrics.add_by(("reason",), "rejects", "Messages and rows quarantined since the run before", rejects)
    sql = (
        f"SELECT chart, reason, count(*) AS n FROM exclusions WHERE {is_new} AND chart IS NOT NULL "
        f"AND definition = {sql_text(row['definition'])} GROUP BY chart, reason"
    )
    failures = {(each["chart"], each["reason"]): each["n"] for each in lake.scan("exclusions", sql)}
    metrics.add_by(("chart", "reason"), "failed_expressions", "New events on which the SQL failed", failures)
