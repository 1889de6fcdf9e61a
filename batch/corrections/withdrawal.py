"""Takes deliveries back, and puts others in their place. See lake/withdrawals.py for how that is recorded.

The next batch run recomputes their items from the log, as it does after a void. Only rows that no longer
count are deleted, so a job that dies at any step leaves the boards right, and any later run finishes it.
"""

import getpass
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.deleting import delete_matching
from hitparade.batch.job import Job
from hitparade.batch.upkeep.chunks import table_files
from hitparade.core.clock import format_instant
from hitparade.core.console import counted
from hitparade.core.errors import InputError
from hitparade.lake.deliveries import Deliveries
from hitparade.lake.frames import save, table_writer
from hitparade.lake.head import last_position
from hitparade.lake.loads import Load, delete_withdrawn_loads
from hitparade.lake.pieces import packed, pieces
from hitparade.lake.quarantine import waiting
from hitparade.lake.revisions import in_effect, withdrawn_by
from hitparade.lake.runs import latest_full_run, read_runs
from hitparade.lake.seals import ORPHANS, read_seal
from hitparade.lake.withdrawals import ORIGIN, close_withdrawals, decide_withdrawal, read_withdrawals
from hitparade.ranking.duplicates import DELIVERY, is_beaten, without
from hitparade.ranking.pinning import Pins
from hitparade.ranking.terms import covered_by


def stored_deliveries(job: Job) -> tuple[DataFrame, DataFrame]:
    """Returns the events and the rejects that can be taken back."""
    rejects = job.read("quarantine").where(waiting(job.lake))
    return in_effect(job.log.read(), job.lake), in_effect(rejects, job.lake)


def withdraw(
    job: Job,
    events: DataFrame,
    rejects: DataFrame,
    replacement: Deliveries | None,
    *,
    why: str,
    loads: Collection[Load] = (),
    on_append: Callable[[int], None] | None = None,
) -> str:
    """Records a withdrawal, and returns in words how much it took back.

    The caller holds the locks of batch runs and replays. `on_append` gets the position of the replacement,
    before that takes effect.
    """
    lake = job.lake
    with Pins() as pins:
        events = pins.add(events.select("ts", "log_sequence", *ORIGIN))
        rejects = pins.add(rejects.select(ORIGIN))
        _require_unsealed(job, events)
        position = job.log.append_replacement(replacement)
        if on_append:
            on_append(position)
        rows = events.select(ORIGIN).union(rejects).withColumn("withdrawal", F.lit(position).cast("long"))
        save(table_writer(rows, lake, "withdrawals").mode("append"), lake, "withdrawals")
        taken = f"{counted(events.count(), 'event')} and {counted(rejects.count(), 'reject')}"
    if files := [{"log_position": x.log_position, "log_source": x.log_source} for x in loads]:
        lake.add_rows("withdrawals", [{"withdrawal": position, **each} for each in files])
    decide_withdrawal(lake, position, getpass.getuser(), why)
    return taken


@contextmanager
def applying_withdrawals(job: Job) -> Iterator[None]:
    """Frees the copies of withdrawn deliveries before a run, and deletes those deliveries after it."""
    withdrawals = read_withdrawals(job.lake)
    last = latest_full_run(read_runs(job.lake))
    if last and (new := set(withdrawals.made()) - set(withdrawals.made(last.revision.voids))):
        _free_copies(job, new)
    yield
    if withdrawals.decisions:
        job.report("deleting")
        _delete_withdrawn(job)


def _require_unsealed(job: Job, events: DataFrame) -> None:
    """Only the log's mark on the copy of a sealed event keeps that copy from counting."""
    if seal := read_seal(job.lake):
        copies = events.join(_orphans(job), DELIVERY, "left_semi")
        if not (events.where(covered_by(seal.mark)).isEmpty() and copies.isEmpty()):
            raise InputError(
                f"Retention has sealed the events before {format_instant(seal.mark.as_of)}. "
                "Some of these are among them, or repeat them, so they cannot be taken back."
            )


def _orphans(job: Job) -> DataFrame:
    return job.read("exclusions").where(F.col("definition") == ORPHANS).select(DELIVERY)


def _free_copies(job: Job, positions: Collection[int]) -> None:
    """A copy that had lost to a withdrawn delivery is no duplicate any more, unless another beats it."""
    log = job.log.read()
    ids = log.join(withdrawn_by(job.spark, job.lake, positions), ORIGIN, "left_semi").select("event_id")
    copies = in_effect(log, job.lake).join(ids, "event_id", "left_semi")
    firsts = (
        copies.withColumn("_is_beaten", is_beaten(copies, job.deployment.duplicates))
        .where("NOT _is_beaten")
        .select(DELIVERY)
    )
    delete_matching(job, "exclusions", without(firsts, _orphans(job)), "stored.chart IS NULL")


def _delete_withdrawn(job: Job) -> None:
    """Deletes the withdrawn deliveries, and the appends of commands that died before their decision."""
    spark = job.spark
    lake = job.lake
    with lake.lock("log"):  # The next append takes any position beyond the end.
        withdrawals = read_withdrawals(lake)
        end = last_position(lake)
    made = withdrawals.made()
    abandoned = [position for position in withdrawals.unmade() if position <= end]
    listed = withdrawn_by(spark, lake, made)

    def gone(table: str, key: list[str]) -> DataFrame:
        stored = job.read(table)
        named = stored.join(listed, key, "left_semi")
        return named.union(stored.where(F.col("log_position").isin(abandoned)).select(named.columns))

    with Pins() as pins:
        deliveries = pins.add(gone("events", ORIGIN).select(DELIVERY))
        for table in ("exclusions", "limited") if lake.size("limited") else ("exclusions",):
            delete_matching(job, table, deliveries)
        positions = {position for (position,) in deliveries.select("log_position").distinct().collect()}
        files = pieces("events", table_files(job, "events"))
        # A few files at a time, so that the stream never waits long for its turn to append.
        for chunk in packed(each for each in files if any(each.start <= p < each.end for p in positions)):
            with lake.lock("log"):
                span = f"stored.log_position >= {chunk.start} AND stored.log_position < {chunk.end}"
                delete_matching(job, "events", deliveries, span)
    with lake.lock("log"):
        delete_matching(job, "quarantine", gone("quarantine", ORIGIN).select(ORIGIN))
    with lake.lock("load"):
        delete_withdrawn_loads(lake)
    close_withdrawals(lake, [*made, *abandoned])
