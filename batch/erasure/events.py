"""Takes erased people out of the log and the quarantine. Each step can be repeated."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.deleting import delete_matching
from hitparade.batch.job import Job
from hitparade.batch.upkeep.chunks import rewrite, table_files
from hitparade.lake.erased import IS_ERASED, flag_erased, reached_events
from hitparade.lake.erased_rejects import names_erased
from hitparade.lake.file_rows import forget_rows
from hitparade.lake.frames import changing, read_stored
from hitparade.lake.mentions import with_stand_ins
from hitparade.lake.moderation import ERASE, read_moderation, record_erasure
from hitparade.lake.people import Erased, id_hashes
from hitparade.lake.pieces import CHUNK_BYTES, packed, pieces
from hitparade.lake.runs import Run
from hitparade.lake.standings import read_duplicates
from hitparade.ranking.duplicates import DELIVERY, without
from hitparade.ranking.pinning import Pins


def erase_events(job: Job, run: Run, erasing: Erased, who: str) -> tuple[int, int]:
    """Returns how many deliveries were deleted, and how many others got a stand-in."""
    log = job.log.read()
    with Pins() as pins:
        reached = reached_events(log, erasing, job.lake)
        reached = pins.add(reached.select("event_id", "ts", *DELIVERY, IS_ERASED))
        own = reached.where(IS_ERASED)
        copies = pins.add(_losing_copies(job, run, with_stand_ins(log, erasing, job.lake), own))
        # Those lack the person's id, so only their own can keep a replay from bringing them back.
        copied = [event_id for (event_id,) in copies.select("event_id").distinct().collect()]
        record_erasure(job.lake, ERASE, {"event_id": id_hashes(copied)}, who)
        of_files = own.where(F.col("event_id").startswith("file:")).select("event_id")
        forget_rows(job.lake, [event_id for (event_id,) in of_files.collect()])

        def changed(rows: DataFrame) -> DataFrame:
            flagged = flag_erased(with_stand_ins(without(rows, copies), erasing, job.lake), erasing)
            return flagged.where(~F.col(IS_ERASED)).select(rows.columns)

        touched = reached.select("log_position").union(copies.select("log_position")).distinct()
        positions = [position for (position,) in touched.collect()]
        files = pieces("events", table_files(job, "events"))
        for chunk in packed(each for each in files if any(each.start <= p < each.end for p in positions)):
            rewrite(job, "events", chunk.condition, into_files=chunk.size // CHUNK_BYTES + 1, change=changed)
        for table in ("exclusions", "limited"):
            gone = job.read(table).join(job.log.read(), DELIVERY, "left_anti").select(DELIVERY).distinct()
            if not (gone := pins.add(gone)).isEmpty():
                delete_matching(job, table, gone)
        return own.count() + copies.count(), without(reached.where(~F.col(IS_ERASED)), copies).count()


def erase_rejects(job: Job) -> int:
    with job.lake.lock("log"):
        stored = read_stored(job.spark, job.lake, "quarantine")
        theirs = names_erased(stored, read_moderation(job.lake), job.deployment)
        if count := stored.where(theirs).count():
            with changing(job.spark, job.lake, "quarantine") as quarantine:
                quarantine.delete(theirs)
    return count


def _losing_copies(job: Job, run: Run, log: DataFrame, own: DataFrame) -> DataFrame:
    """Returns the copies that lost to the person's events, and would count in their place.

    One that the run has counted must stay. It has judged none that lie beyond its position.
    """
    duplicates = read_duplicates(job.spark, job.lake, run)
    order = F.struct("ts", *DELIVERY)
    best = F.max if job.deployment.duplicates == "latest" else F.min
    firsts = without(own, duplicates).groupBy("event_id").agg(best(order).alias("_first"))
    copies = without(log.join(firsts, "event_id"), own)
    known = copies.join(duplicates, DELIVERY, "left_semi")
    loses = order < F.col("_first") if job.deployment.duplicates == "latest" else order > F.col("_first")
    unjudged = copies.where((F.col("log_position") > run.mark.position) & loses)
    return known.unionByName(unjudged).select("event_id", *DELIVERY)
