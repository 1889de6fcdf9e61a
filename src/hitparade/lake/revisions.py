"""Reads the log as the charts see it: with the catalog's attributes, and void and held events marked."""

from collections.abc import Collection

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from hitparade.config.catalog import event_attributes
from hitparade.config.model import Deployment
from hitparade.core.clock import Instant
from hitparade.lake.catalog_history import changed_items
from hitparade.lake.erased import IS_ERASED, flag_erased, reached_events, reached_standings
from hitparade.lake.frames import read_stored, read_table
from hitparade.lake.mentions import with_stand_ins
from hitparade.lake.moderation import read_moderation
from hitparade.lake.reading import ReadableLake
from hitparade.lake.seals import read_seal
from hitparade.lake.withdrawals import ORIGIN, read_withdrawals
from hitparade.ranking.catalog import charted_attributes, with_catalog
from hitparade.ranking.columns import any_of, at, id_table
from hitparade.ranking.expressions import IS_VOID
from hitparade.ranking.item_rules import ItemRules, judge_items
from hitparade.schemas.events import HELD
from hitparade.schemas.marks import Revision


def read_log(
    spark: SparkSession, lake: ReadableLake, revision: Revision, boundary: Revision | None = None
) -> DataFrame:
    """Reads the log under the catalog and the decisions of that revision.

    A reader that is ahead of the batch `boundary` names it, since a withdrawal waits for a batch run.
    """
    log = in_effect(read_table(spark, lake, "events"), lake, (boundary or revision).voids)
    if erasing := read_moderation(lake).erasing(revision.voids):
        log = with_stand_ins(log, erasing, lake)
    if revision.catalog:
        log = with_catalog(log, catalog_at(spark, lake, revision), lake.deployment)
    if not revision.voids:
        return log
    moderation = read_moderation(lake)
    flags = []
    if HELD in log.columns and (times := moderation.approved(revision.voids)):
        approved = spark.createDataFrame(pa.table({"event_id": list(times), "_at": list(times.values())}))
        is_approved = F.coalesce(F.unix_micros("arrived_at") <= F.col("_at"), F.lit(False))
        log = log.join(F.broadcast(approved), "event_id", "left")
        log = log.withColumn(HELD, F.col(HELD) & ~is_approved).drop("_at")
    for field, ids in moderation.voided(revision.voids).items():
        if ids:
            flag = f"_void_{field}"
            flags.append(flag)
            log = log.join(id_table(spark, field, ids).withColumn(flag, F.lit(True)), field, "left")
    if erasing:
        flags.append(IS_ERASED)
        log = flag_erased(log, erasing).withColumn(IS_ERASED, F.when(F.col(IS_ERASED), True))
    return log.withColumn(IS_VOID, any_of(F.col(flag).isNotNull() for flag in flags)).drop(*flags)


def in_effect(rows: DataFrame, lake: ReadableLake, up_to: int | None = None) -> DataFrame:
    """Drops the events or rejects that withdrawals leave out, at present or just after decision `up_to`."""
    withdrawals = read_withdrawals(lake)
    if unmade := withdrawals.unmade(up_to):
        rows = rows.where(~F.col("log_position").isin(unmade))
    if made := withdrawals.made(up_to):
        withdrawn = withdrawn_by(rows.sparkSession, lake, made)
        rows = rows.join(withdrawn, ORIGIN, "left_anti").select(rows.columns)
    return rows


def withdrawn_by(spark: SparkSession, lake: ReadableLake, positions: Collection[int]) -> DataFrame:
    listed = read_table(spark, lake, "withdrawals")
    return listed.where(F.col("withdrawal").isin(list(positions))).select(ORIGIN)


def revised_events(spark: SparkSession, lake: ReadableLake, old: Revision, new: Revision) -> DataFrame:
    """Returns the deliveries that the revisions may read differently.

    `is_moderated` tells a moderator's decision from a changed attribute.
    """
    log = read_table(spark, lake, "events")
    moderation = read_moderation(lake)

    def among(keys: DataFrame, *, is_moderated: bool) -> DataFrame:
        events = log.join(keys, keys.columns, "left_semi")
        return events.select("ts", "item_id", "log_position", F.lit(is_moderated).alias("is_moderated"))

    found = among(log.select("item_id").limit(0), is_moderated=False)
    was_void = moderation.voided(old.voids)
    for field, void in moderation.voided(new.voids).items():
        if ids := void ^ was_void[field]:
            found = found.union(among(id_table(spark, field, ids), is_moderated=True))
    approvals = moderation.approved(old.voids).items() ^ moderation.approved(new.voids).items()
    if approved := {event_id for event_id, _ in approvals}:
        found = found.union(among(id_table(spark, "event_id", approved), is_moderated=True))
    withdrawals = read_withdrawals(lake)
    if made := set(withdrawals.made(new.voids)) - set(withdrawals.made(old.voids)):
        # All other copies are included, since one of those may count in their place.
        taken = log.join(withdrawn_by(spark, lake, made), ORIGIN, "left_semi").select("event_id")
        replacements = log.where(F.col("log_position").isin(list(made))).select("event_id")
        found = found.union(among(taken.union(replacements), is_moderated=True))
    if erasing := moderation.erasing(new.voids):
        reached = reached_events(log, erasing, lake)
        found = found.union(reached.select("ts", "item_id", "log_position", IS_ERASED))
    if erasing and (seal := read_seal(lake)):  # An item may have only sealed events.
        sealed = read_stored(spark, lake, "sealed", seal.version)
        items = reached_standings(sealed, erasing, lake)
        found = found.union(
            items.select(at(seal.mark.as_of), "item_id", F.lit(seal.mark.position).cast("long"), F.lit(False))
        )
    if old.catalog != new.catalog and (names := event_attributes(lake.deployment)):
        before, after = (
            charted_attributes(catalog_at(spark, lake, x), lake.deployment).select("item_id", *names)
            for x in (old, new)
        )
        found = found.union(among(changed_items(before, after), is_moderated=False))
    return found


def rules_at(
    spark: SparkSession,
    lake: ReadableLake,
    revision: Revision,
    as_of: Instant,
    deployment: Deployment | None = None,
) -> ItemRules | None:
    """Judges the items of the revision's catalog at that time, for these charts or for all."""
    deployment = deployment or lake.deployment
    return judge_items(catalog_at(spark, lake, revision), as_of, deployment) if deployment.has_rules else None


def catalog_at(spark: SparkSession, lake: ReadableLake, revision: Revision) -> DataFrame:
    if not revision.catalog:
        return id_table(spark, "item_id", [])
    return read_table(spark, lake, "catalog", revision.catalog)
