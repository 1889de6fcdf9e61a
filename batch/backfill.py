"""Makes snapshots of past times from the log. They change neither the batch boundary nor Redis."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from hitparade.batch.closings import Closer
from hitparade.batch.finals import Finals
from hitparade.batch.gates.gatekeeper import Gatekeeper
from hitparade.batch.job import Job
from hitparade.core.clock import Instant, format_instant
from hitparade.lake.catalog import current_revision
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reconciliations import Reconciliation, record_reconciliation
from hitparade.lake.runs import Run, next_run_number, read_runs, record_run
from hitparade.ranking.pinning import Pins, pin
from hitparade.ranking.rank import rank
from hitparade.ranking.standings import Standings, advance


def backfill(job: Job, times: Sequence[Instant]) -> Generator[tuple[Run, Reconciliation], None, None]:
    """Stores a snapshot for each of the `times`, which are in order.

    Only the first is recounted from the log. Each later one continues the one before.
    """
    lake = job.lake
    deployment = job.deployment
    head = job.log.head()
    revision = current_revision(job.lake)
    events = job.events(revision)
    hidden = read_moderation(lake).hidden
    standings: Standings | None = None
    with Pins() as lasting, Pins() as carried:
        for as_of in times:
            job.report(format_instant(as_of))
            mark = head.at(as_of)
            step = advance(standings, events, mark, deployment, remembered_from=0, sealed=job.sealed(as_of))
            lasting.callback(step.release)
            standings = replace(step.standings, rows=pin(step.standings.rows))
            carried.close()
            carried.adopt(standings.rows)
            record = Reconciliation("backfill", mark)
            with Pins() as pins:
                boards = pins.add(
                    rank(standings.rows, deployment, hidden=hidden, rules=job.rules(revision, as_of))
                )
                gates = Gatekeeper(job, record, [])
                gates.check_output(boards, None)
                gates.let_through()
                Closer(job, Finals(lake, read_runs(lake)), events, revision).store_snapshot(boards, standings)
            run = Run(next_run_number(lake), mark, deployment.definition, None, revision=revision)
            record_run(lake, run := replace(run, redefines_finals=job.redefines_finals))
            record.run = run.number
            record_reconciliation(lake, record)
            yield run, record
