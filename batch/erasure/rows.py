"""Deletes an erased person's rows. Each step can be repeated."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from delta import DeltaTable
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from hitparade.batch.job import Job
from hitparade.batch.upkeep.chunks import packed, pieces, rewrite, table_files
from hitparade.charts.columns import id_table
from hitparade.charts.duplicates import DELIVERY
from hitparade.charts.pinning import Pins
from hitparade.clock import Instant
from hitparade.console import warn
from hitparade.lake.erased import IS_ERASED, flag_erased, has_hash, names_erased
from hitparade.lake.frames import sql_time
from hitparade.lake.moderation import ERASE, Moderation, id_hashes, read_moderation, record_erasure
from hitparade.lake.runs import Run
from hitparade.lake.seals import read_seal, record_seal
from hitparade.lake.standings import read_duplicates

LISTING_TABLES = ("snapshots", "restatements", "totals", "day_totals")


def delete_events(job: Job, run: Run, erasing: Mapping[str, Mapping[str, Instant]], who: str) -> int:
    """With the copies that lost to them, which would count in their place. Returns how many."""
    log = job.log.read()
    with Pins() as pins:
        own = pins.add(flag_erased(log, erasing).where(IS_ERASED).select("event_id", *DELIVERY))
        duplicates = read_duplicates(job.spark, job.lake, run)
        firsts = own.join(duplicates, DELIVERY, "left_anti").select("event_id")
        copies = log.join(firsts, "event_id", "left_semi").join(own, DELIVERY, "left_anti")
        others = copies.join(duplicates, DELIVERY, "left_semi").select(*DELIVERY, "event_id").collect()
        # Those lack the person's id, so only their own can keep a replay from bringing them back.
        record_erasure(job.lake, ERASE, "event_id", id_hashes(row["event_id"] for row in others), who)
        counts = own.groupBy("log_position").count().collect()
        _forget_decisions(job, own, erasing)

        theirs = [
            f"({has_hash(field, [h for h in until if until[h] == time])} AND ts <= {sql_time(time)})"
            for field, until in erasing.items()
            for time in set(until.values())
        ]
        if others:
            keys = ", ".join(f"'{position}:{sequence}'" for position, sequence, _ in others)
            theirs.append(f"concat(log_position, ':', log_sequence) IN ({keys})")
        positions = {row["log_position"] for row in (*counts, *others)}
        files = pieces("events", table_files(job, "events"))
        for chunk in packed(each for each in files if any(each.start <= p < each.end for p in positions)):
            rewrite(job, "events", f"{chunk.condition} AND ({' OR '.join(theirs)})", into_files=0)
        for table in ("exclusions", "limited"):
            gone = job.read(table).join(job.log.read(), DELIVERY, "left_anti").select(DELIVERY).distinct()
            if not (gone := pins.add(gone)).isEmpty():
                is_same = " AND ".join(f"stored.{name} = gone.{name}" for name in DELIVERY)
                merge = _table(job, table).alias("stored").merge(gone.alias("gone"), is_same)
                merge.whenMatchedDelete().execute()
    return len(others) + sum(int(row["count"]) for row in counts)


def delete_rejects(job: Job, moderation: Moderation) -> int:
    with job.lake.lock("log"):
        stored = job.spark.read.format("delta").load(job.lake.path("quarantine"))
        if count := stored.where(theirs := names_erased(stored, moderation, job.deployment)).count():
            _table(job, "quarantine").delete(theirs)
    return count


def delete_sealed(job: Job, hashes: Collection[str]) -> None:
    if seal := read_seal(job.lake):
        rows = (
            job.spark.read.format("delta").option("versionAsOf", seal.version).load(job.lake.path("sealed"))
        )
        writer = rows.where(f"NOT {has_hash('item_id', hashes)}").write.format("delta").mode("overwrite")
        writer.option("overwriteSchema", True).save(job.lake.path("sealed"))
        record_seal(job.lake, replace(seal, version=job.lake.open("sealed").version()))


def delete_listed(job: Job, table: str, column: str, hashes: Collection[str]) -> bool:
    """False if the table can never have had such a row."""
    has_column = any(field.name == column for field in job.lake.open(table).schema().fields)
    if is_used := has_column and bool(job.lake.identity(table)):
        _table(job, table).delete(has_hash(column, hashes))
    return is_used


def _forget_decisions(job: Job, events: DataFrame, erasing: Mapping[str, Collection[str]]) -> None:
    """Those on the person or their events keep their numbers, and lose the id and the reason."""
    lake = job.lake
    decided = {each.id for each in read_moderation(lake).decisions if each.field == "event_id"}
    found = events.join(id_table(job.spark, "event_id", decided), "event_id", "left_semi")
    event_ids = {name for (name,) in found.select(F.col("event_id")).collect()} if decided else set()
    with lake.lock("moderation"):
        rows = lake.rows("moderation")
        theirs = [
            row
            for row in rows
            if (row["field"] == "event_id" and row["id"] in event_ids)
            or (row["field"] in erasing and id_hashes([row["id"]])[0] in erasing[row["field"]])
        ]
        if any(row["id"] in read_moderation(lake).barred(row["field"]) for row in theirs):
            warn("the erasure ends a hide or a void of this person: what they send later will count")
        for row in theirs:
            row |= {"id": id_hashes([row["id"]])[0], "why": "erased"}
        if theirs:
            lake.add_rows("moderation", rows, replacing="decision > 0")


def _table(job: Job, table: str) -> DeltaTable:
    return DeltaTable.forPath(job.spark, job.lake.path(table))
