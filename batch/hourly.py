"""The hourly run computes exact boards as of one instant, from the last standings and the events since.

It gates, recomputes, gates again, stores the snapshot, records the run, publishes, and reconciles. Stopped
before the record, it has changed nothing that another job reads. Stopped after, it has left a boundary, and
the next tick or run publishes from it. The nightly run is this with an audit.

A gate judges new events, so it must not hold up corrections. If it blocks a run that had any, a second run
applies them at the last run's time and position.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.batch.accounting import account_for
from hitparade.batch.audit import audit
from hitparade.batch.backfill import backfill
from hitparade.batch.changes import LogChange, as_changes
from hitparade.batch.closings import Closer, due_periods
from hitparade.batch.corrections.withdrawal import applying_withdrawals
from hitparade.batch.finals import Finals
from hitparade.batch.gates.gatekeeper import Gatekeeper
from hitparade.batch.job import Job
from hitparade.batch.leaderboards import LeaderboardBuilder
from hitparade.batch.live_error import measure_live_error
from hitparade.batch.reinstatement import reinstate
from hitparade.batch.totals import correct_totals, write_totals
from hitparade.core.clock import Duration, Instant, format_instant, now, this_second
from hitparade.core.console import note, warn
from hitparade.core.errors import BlockedError
from hitparade.core.home import Home
from hitparade.lake.arrivals import remembered_from
from hitparade.lake.catalog import current_revision
from hitparade.lake.definitions import claim_generation, propose_generation, require_not_superseded
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reconciliations import Account, Reconciliation, record_reconciliation
from hitparade.lake.revisions import revised_events
from hitparade.lake.runs import (
    Run,
    find_boundary,
    is_backfill,
    latest_full_run,
    next_run_number,
    read_runs,
    record_run,
)
from hitparade.lake.seals import read_seal
from hitparade.lake.standings import (
    read_standings,
    read_standings_rows,
    write_exclusions,
    write_findings,
    write_standings,
)
from hitparade.lake.tables import Lake
from hitparade.lake.withdrawals import replacing_decisions
from hitparade.ranking.aggregate import failures
from hitparade.ranking.duplicates import without
from hitparade.ranking.pinning import Pins
from hitparade.ranking.rank import rank
from hitparade.ranking.standings import Advance, advance
from hitparade.schemas.marks import Revision
from hitparade.serving.amendments import publish_amendments
from hitparade.serving.board import Stamp
from hitparade.serving.connection import connect
from hitparade.serving.keys import Keys
from hitparade.serving.movement import publish_snapshots
from hitparade.serving.owner import Owner, claim_redis, require_clock
from hitparade.serving.sample import LiveSample, sample_live_boards
from hitparade.serving.writer import Published, publish

Audited: TypeAlias = Literal["changed days", "every day"]


@dataclass(frozen=True)
class HourlyResult:
    run: Run
    published: Published | None
    """A backfill publishes nothing."""
    reconciliation: Reconciliation


def run_hourly(
    spark: SparkSession, lake: Lake, home: Home, as_of: Instant | None, report: Callable[[str], None]
) -> HourlyResult:
    """With no `as_of`, it runs for the moment when its turn comes."""
    job = Job(spark, lake, report)
    with job.turn():
        return run_in_turn(job, home, this_second() if as_of is None else as_of)


def run_in_turn(
    job: Job, home: Home, as_of: Instant, audited: Audited | None = None, *, must_correct: bool = False
) -> HourlyResult:
    """Runs under the batch lock, which the caller holds. A backfill is a recount already, and gets no audit.

    With `must_correct`, a blocked run is no error, and the result is that of the run that corrects.
    """
    lake = job.lake
    runs = read_runs(job.lake)
    require_not_superseded(lake)  # The definition may have changed while the caller waited for its turn.
    if is_backfill(runs, as_of):
        ((run, reconciliation),) = backfill(job, [as_of])
        return HourlyResult(run, None, reconciliation)
    with connect(home.redis_url) as client:
        require_clock(client)
        claim_redis(client, Keys(lake.deployment.name), Owner(lake.id, lake.location))
    try:
        return _run(job, home, as_of, audited)
    except BlockedError as blocked:
        last = latest_full_run(runs)
        boundary = find_boundary(runs, lake.deployment.definition)
        if not (must_correct or (boundary and _awaits_corrections(lake, boundary.revision))):
            raise
        # Before a first run, there are no exact boards for the gate to protect.
        result = (
            _run(job, home, last.mark.as_of, stays_at=last)
            if last
            else _run(replace(job, force=True), home, as_of)
        )
        applied = f"The corrections are applied as of {format_instant(result.run.mark.as_of)}."
        if not must_correct:
            raise BlockedError(f"{blocked} {applied}") from None
        warn(f"{blocked} {applied}")
        return result


def _awaits_corrections(lake: Lake, applied: Revision) -> bool:
    """A replacement is new events, so it waits for the gate, and what it replaces stays until then."""
    since = {d.decision for d in read_moderation(lake).decisions if d.field != "item_id"}
    since = {number for number in since if number > applied.voids} - replacing_decisions(lake)
    return bool(since) or applied.catalog != current_revision(lake).catalog


def _run(
    job: Job, home: Home, as_of: Instant, audited: Audited | None = None, stays_at: Run | None = None
) -> HourlyResult:
    # This lock tells the stream that a new boundary is coming.
    with applying_withdrawals(job), job.lake.lock("seam"), Pins() as pins:
        return _FullRun(job, as_of, audited, stays_at, pins).complete(home.redis_url)


class _FullRun:
    """Holds one run's state. If it `stays_at` an earlier run, it takes no event which that run lacked."""

    def __init__(
        self, job: Job, as_of: Instant, audited: Audited | None, stays_at: Run | None, pins: Pins
    ) -> None:
        self._job = job
        self._audited = audited
        self._pins = pins
        lake = job.lake
        self._runs = read_runs(lake)
        self._generation = propose_generation(lake)
        self._boundary = find_boundary(self._runs, job.deployment.definition)
        self._after = self._boundary.mark.position if self._boundary else 0
        self._old = read_standings(job.spark, lake, self._boundary) if self._boundary else None
        self._revision = current_revision(lake)
        self._previous = latest_full_run(self._runs)
        self._applied = self._previous.revision if self._previous else self._revision
        if not self._boundary:
            # A recount reads every attribute anew, but closed periods still lack the voids.
            self._applied = replace(self._applied, catalog=self._revision.catalog)
        self._is_revised = self._applied != self._revision
        self._only_corrects = stays_at is not None
        # Exclusions are known by the position that found them, so an audit or a correction needs its own.
        is_taken = audited or self._is_revised or stays_at or (self._boundary and self._boundary.corrected_at)
        head = job.log.new_position() if is_taken else job.log.head()
        self._mark = stays_at.mark if stays_at else head.at(as_of)
        self._found_at = head.position
        self._events = job.events(self._revision).where(F.col("log_position") <= self._mark.position)
        self._judged = self._previous.mark.position if self._previous else 0
        self._record = Reconciliation(
            "correction" if stays_at else "nightly" if audited else "hourly", self._mark
        )
        self._gates = Gatekeeper(job, self._record, self._runs)
        self._revised: DataFrame | None = None
        self._reinstated: DataFrame | None = None
        self._changes: list[LogChange] = []
        self._version = 0

    def complete(self, redis_url: str) -> HourlyResult:
        job = self._job
        lake = self._job.lake
        deployment = self._job.deployment
        record = self._record
        if self._previous and not self._boundary:
            cause = "The charts are defined otherwise than in the last run, so they"
            note(f"{'The charts' if self._previous.is_spent else cause} are recounted from the log.")
            if (seal := read_seal(lake)) and (new := sorted(deployment.charts.keys() - seal.charts.keys())):
                warn(f"{', '.join(new)} will lack the events that retention has removed")
        job.report("counting")
        step = self._count()
        if self._audited:
            job.report("auditing")
            step = self._audit(step)

        job.report("ranking")
        hidden = (moderation := read_moderation(lake)).hidden
        rules = job.rules(self._revision, self._mark.as_of)
        boards = self._pins.add(rank(step.standings.rows, deployment, hidden=hidden, rules=rules))
        # A correction is meant to change the leaders.
        self._gates.check_output(boards, self._boundary if self._revised is None else None, hidden)
        self._gates.let_through()

        job.report("storing")
        self._store(step, boards)
        has_repairs = bool(record.drift and record.drift.repaired_items)
        run = Run(next_run_number(lake), self._mark, deployment.definition, self._version, None, has_repairs)
        leaderboards = LeaderboardBuilder(job, self._generation, redis_url, step, self._events, moderation)
        leaderboards.build(run, self._boundary, is_corrected=has_repairs or self._is_revised)
        generation = claim_generation(lake, self._generation)
        # The sample is taken first, since the stream adopts the boundary as soon as the run is recorded.
        sample = sample_live_boards(redis_url, deployment, generation)
        corrected_at = self._found_at if self._only_corrects else None
        run = replace(
            run, revision=self._revision, corrected_at=corrected_at, redefines_finals=job.redefines_finals
        )
        record_run(lake, run)
        if self._reinstated is not None:
            reinstate(job, self._reinstated)
        record.run = run.number
        record_reconciliation(lake, record)

        job.report("publishing")
        lake.require_turn()
        publish_amendments(lake, redis_url)
        stamp = Stamp.new("exact", generation, self._mark, run.number, self._fresh_for())
        leaderboards.publish(stamp)
        published = publish(boards, deployment, stamp, redis_url, hidden=hidden)
        publish_snapshots(job.spark, lake, redis_url, boards)
        if sample and self._is_comparable(sample):
            job.report("reconciling")
            record.live = measure_live_error(job, sample, self._old, step, self._revision)
        if record.live:
            record_reconciliation(lake, record)
        return HourlyResult(run, published, record)

    def _is_comparable(self, sample: LiveSample) -> bool:
        """Tells whether the tick read the log under the same corrections as this run."""
        # Ticks follow a void or an approval at once, even one that came during this run or was taken back.
        if read_moderation(self._job.lake).last_void > self._applied.voids:
            return False
        if self._boundary is None:
            return not sample.boundary and self._revision == Revision()
        return sample.boundary == self._boundary.number and self._revised is None

    def _count(self) -> Advance:
        job = self._job
        mark = replace(self._mark, position=self._found_at)
        if self._is_revised:
            self._revised = self._pins.add(revised_events(job.spark, job.lake, self._applied, self._revision))
            self._revised = None if self._revised.isEmpty() else self._revised
        sealed = job.sealed(mark.as_of)
        step = advance(
            self._old,
            self._events,
            mark,
            job.deployment,
            remembered_from=remembered_from(job.lake, self._old.mark if self._old else None),
            sealed=sealed,
            revised=self._revised,
        )
        self._pins.callback(step.release)
        if not self._only_corrects:
            self._gates.check_input(self._events_after(self._judged), self._account(step.found))
        return self._stored(replace(step, standings=replace(step.standings, mark=self._mark)))

    def _events_after(self, position: int) -> DataFrame:
        return self._events.where(F.col("log_position") > position)

    def _account(self, found: DataFrame | None) -> Account:
        """A recount under a new definition finds the old duplicates again, and they are accounted for."""
        if found is not None and not self._boundary:
            found = found.where(F.col("log_position") > self._judged)
        self._record.account = account_for(self._events, found, self._job.lake, self._judged, self._mark)
        return self._record.account

    def _audit(self, step: Advance) -> Advance:
        is_full = self._audited == "every day"
        result = audit(self._job, step, self._events, self._revision, self._pins, full=is_full)
        self._changes = result.changes
        self._record.drift = result.drift
        self._reinstated = result.reinstated
        if not result.drift.repaired_items:
            return result.step
        self._account(result.step.found)
        return self._stored(result.step)

    def _fresh_for(self) -> Duration:
        """An audit or a correction of the last run's boards makes them no younger."""
        is_repeat = self._audited or self._only_corrects
        same = [run.finished_at for run in self._runs if is_repeat and run.mark.as_of == self._mark.as_of]
        return self._job.deployment.batch.fresh_for - (now() - min(same) if same else 0)

    def _stored(self, step: Advance) -> Advance:
        self._version = write_standings(step.standings.rows, self._job.lake)
        rows = read_standings_rows(self._job.spark, self._job.lake, self._version)
        return replace(step, standings=replace(step.standings, rows=rows))

    def _store(self, step: Advance, boards: DataFrame) -> None:
        job = self._job
        mark = self._mark
        revised = self._revised
        found_before = self._boundary.found_at if self._boundary else 0
        if step.found is not None:
            failed = failures(without(self._events_after(self._after), step.found), job.deployment)
            write_exclusions(step.found, failed, job.lake, found_before, self._found_at)
        if step.verdicts is not None:
            write_findings(step.verdicts, job.lake, "limited", found_before, self._found_at)
        if revised is not None:
            voided = revised.where("is_moderated").withColumn("log_position", F.lit(self._found_at))
            self._changes += as_changes(voided, mark)
        old = None if self._audited or self._is_revised else self._old
        closer = Closer(job, Finals(job.lake, self._runs), self._events, self._revision)
        for period in due_periods(job, self._runs, mark.as_of, self._changes):
            closer.close(period, old, step.standings)
        closer.store_snapshot(boards, step.standings)
        if self._audited:
            write_totals(job, mark)
        elif revised is not None:
            items = revised.select("item_id")
            if step.verdicts is not None:
                items = items.union(
                    step.verdicts.where(F.col("log_position") <= self._after).select("item_id")
                )
            correct_totals(job, step.standings, items, self._events)
